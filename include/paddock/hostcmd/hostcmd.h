/* A keeper's hold on one host command, from the moment that it is asked for. */
#pragma once

#include "paddock/cgroup/cgroup.h"
#include "paddock/model/run.h"
#include "paddock/wire/peer.h"

/* Each may close and free the host command. After `failed` or `ended` nothing more comes. */
struct hostcmd_handlers {
	void (*reviewed)(void *context, const char *program, const struct strv *flags);
	void (*checked)(void *context);
	void (*failed)(void *context, const struct error *err); /* before hostcmd_start() */
	void (*ended)(void *context, enum end_reason reason, int exit_code, const char *problem);
};

struct hostcmd {
	struct peer warden;
	pid_t warden_pid;
	struct watch warden_process; /* a pidfd, held so as never to signal a stranger */
	const struct hostcmd_handlers *handlers;
	void *context;
	struct cgroup *cgroup; /* once started */
	int64_t started_ms;
	struct usage rated;	     /* from which its rate of CPU is next worked out */
	enum end_reason ordered_end; /* END_EXIT while nobody has asked it to end */
	struct timer grace;
};

/* Has a warden find the program and hold the folder; `reviewed` or `failed` follows. */
int hostcmd_open(struct hostcmd *command, struct loop *loop, const struct run *run,
		 const struct strv *argv, const char *cwd, const struct hostcmd_handlers *handlers,
		 void *context, struct error *err);

/* Has it make sure that nothing has changed; `checked` or `failed` follows. */
void hostcmd_check(struct hostcmd *command);

/* Has it sync `journal` and start the command. Takes over `cgroup`, and borrows the descriptors. */
void hostcmd_start(struct hostcmd *command, struct cgroup *cgroup, int journal, const int stdio[3]);

void hostcmd_measure(struct hostcmd *command, struct usage *usage);

/* KILL, or TERM and then KILL after a grace. */
void hostcmd_stop(struct hostcmd *command, bool force);

void hostcmd_close(struct hostcmd *command);
