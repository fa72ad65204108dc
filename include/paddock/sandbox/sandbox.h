/*
 * A keeper's hold on a sandbox. Its steps are apart so that init builds while the keeper prepares:
 * begin, share, seal, spawn, and sandbox_await() for how all of them went.
 */
#pragma once

#include "paddock/cgroup/cgroup.h"
#include "paddock/sandbox/backend.h"
#include "paddock/sandbox/namespaces.h"
#include "paddock/store/recording.h"

struct sandbox {
	const struct backend *backend;
	pid_t init;
	int socket; /* to init, which sends MSG_EXITED at the end */
	int report;
	char *cwd, *home; /* as the run sees them */
	struct reach reach;

	/* Set by sandbox_await(), for the keeper to take. */
	int handles[HANDLE_COUNT];
	int terminal;
	int listener;
	int net_sockets[NET_SOCKET_COUNT];
};

#define SANDBOX_INIT                                                                               \
	((struct sandbox){ .socket = -1,                                                           \
			   .report = -1,                                                           \
			   .reach.rules = { -1, -1 },                                              \
			   .handles = { -1, -1, -1, -1, -1, -1 },                                  \
			   .terminal = -1,                                                         \
			   .listener = -1,                                                         \
			   .net_sockets = { -1, -1, -1 } })

struct sandbox_command {
	const struct strv *argv;
	const struct strv *environment;
	const char *cwd;
	const char *workspace; /* to look for risky changes in at the end; or NULL */
	const int *stdio;      /* three, borrowed, with -1 for no input; NULL on a pty */
	int filter;	       /* borrowed; or -1 */
	struct cgroup_entry cgroup;
	int64_t process_limit; /* for where no cgroup counts them; or 0 */
	int64_t file_limit;    /* on the size of one; or 0 */
	bool is_steward;       /* so the run does not end with it */
};

int sandbox_begin(struct sandbox *sandbox, const struct plan *plan, struct error *err);

/* Sends the operations from index `first` on. */
void sandbox_share(const struct sandbox *sandbox, const struct layout *layout, size_t first);

/* A window with no columns means no pty. */
void sandbox_seal(const struct sandbox *sandbox, struct window window);
int sandbox_spawn(struct sandbox *sandbox, const struct sandbox_command *command,
		  struct error *err);

/* Returns once the command is about to exec. */
int sandbox_await(struct sandbox *sandbox, struct error *err);

/* Then waits for how that went, which `report` becomes readable to tell. */
int sandbox_await_exec(struct sandbox *sandbox, struct error *err);

/*
 * Like sandbox_spawn(), but returns the socket on which MSG_LISTENER will come, for the caller to
 * own. In a live run it starts a steward: with no `environment`, in the first command's setting.
 */
int sandbox_send_spawn(const struct sandbox *sandbox, const struct sandbox_command *command,
		       struct error *err);

/* Appends the words that start Paddock's own program in a run. */
int sandbox_name_paddock(const struct plan *plan, struct strv *argv, struct error *err);

/* Signals the command's process group, or every process of the run. */
void sandbox_signal(const struct sandbox *sandbox, int number, bool all);

/* Who in the run has made a call, such as "make > sh", for the caller to own; or NULL. */
char *sandbox_describe_caller(const struct sandbox *sandbox, pid_t pid, bool with_itself);

/* After MSG_EXITED: appends the changed files that the host may execute. */
void sandbox_await_findings(const struct sandbox *sandbox, struct strv *paths);

/* Kills whatever is left, and waits until it is gone. */
void sandbox_kill(struct sandbox *sandbox);
void sandbox_close(struct sandbox *sandbox);
