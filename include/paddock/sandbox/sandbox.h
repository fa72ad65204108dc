/*
 * A keeper's hold on a sandbox. Its steps are apart so that init builds while the keeper prepares:
 * sandbox_begin(), sandbox_build(), sandbox_spawn(), and sandbox_await() for how all of them went.
 */
#pragma once

#include "paddock/cgroup/cgroup.h"
#include "paddock/sandbox/layout.h"
#include "paddock/store/recording.h"

struct sandbox {
	pid_t init;
	int socket; /* to init, which sends MSG_EXITED at the end */
	int report;

	/* Set by sandbox_await(), for the keeper to take. */
	int gate;
	int terminal;
	int listener;
};

#define SANDBOX_INIT                                                                               \
	{                                                                                          \
		.socket = -1, .report = -1, .gate = -1, .terminal = -1, .listener = -1             \
	}

struct sandbox_command {
	const struct strv *argv;
	const struct strv *environment;
	const char *cwd;
	const int *stdio; /* three, borrowed, with -1 for no input; NULL on a pty */
	int filter;	  /* borrowed */
	struct cgroup_door door;
	int64_t process_limit; /* for where no cgroup counts them; or 0 */
};

int sandbox_begin(struct sandbox *sandbox, struct error *err);

/* A window with no columns means no pty. */
void sandbox_build(const struct sandbox *sandbox, const struct layout *layout,
		   struct window window);
int sandbox_spawn(struct sandbox *sandbox, const struct sandbox_command *command,
		  struct error *err);

/* Returns once the command's exec has succeeded. */
int sandbox_await(struct sandbox *sandbox, struct error *err);

/* Signals the command's process group, or every process of the run. */
void sandbox_signal(const struct sandbox *sandbox, int number, bool all);

/* Kills whatever is left, and waits until it is gone. */
void sandbox_close(struct sandbox *sandbox);
