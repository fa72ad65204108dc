/* Hears of the system calls that the filter holds: refuses and reports some, hands on others. */
#pragma once

#include "paddock/model/move.h"
#include "paddock/net/network.h"
#include <linux/seccomp.h>

/* A call that waits for its answer. */
struct held_call {
	uint64_t id;
	pid_t pid;
	int ear;
	uint64_t first_argument;
};

/* Each says whether it will answer; if not, the kernel goes on. */
struct listener_handlers {
	/* Is asked first, about every call. */
	bool (*calls)(void *context, const struct seccomp_notif *notice, struct held_call call);
	/* May take the paths. */
	bool (*moves)(void *context, struct held_call call, struct move *move);

	/* `input` is borrowed, and as exec_read() fills it. */
	bool (*executes)(void *context, struct held_call call, json_object *input);

	/* May take the descriptors. */
	bool (*connects)(void *context, struct held_call call, struct connect_call *connect);
};

/* The command has a filter of its own, and so has each steward. There is an ear for each. */
struct listener {
	struct loop *loop;
	struct inbox *inbox; /* which journals the calls that are refused */
	int root;	     /* the run's; borrowed */
	const struct listener_handlers *handlers;
	void *context;
	struct ear *ears; /* newest first */
	int ear_count;	  /* ever */
	bool is_held;
};

/*
 * Takes over `fd`, a seccomp notification descriptor. If it `passes_exec`, its first call is
 * Paddock's own exec, and is let through unseen. Whoever opens a listener sets its first five.
 */
void listener_add(struct listener *listener, int fd, bool passes_exec);

/* Deals with one call on the newest, if one waits. The loop does this by itself. */
void listener_serve(struct listener *listener);

/* While it is held, a process that makes such a call waits for its answer. */
void listener_hold(struct listener *listener, bool held);

bool listener_is_awaited(const struct listener *listener, struct held_call call);

/* Only KILL interrupts a call that is held, so Ctrl-C and the like have to be looked for. */
#define LISTENER_LOOK_MS 100
bool listener_is_abandoned(const struct listener *listener, struct held_call call);

/* The call returns 0, or fails with `code`. */
void listener_answer(const struct listener *listener, struct held_call call, int code);

/* The call returns a close-on-exec copy of `fd`. Returns that number, or -1 with errno set. */
int listener_answer_with(const struct listener *listener, struct held_call call, int fd);

/* The same with the flag as it is said; or, given a `place`, only puts it there. */
int listener_give(const struct listener *listener, struct held_call call, int fd, int place,
		  bool closes_on_exec);

/* Borrowed: the descriptor that a chore needs, to answer the call. */
int listener_fd(const struct listener *listener, struct held_call call);

/* The kernel carries the call out, with its arguments as they then are. */
void listener_continue(const struct listener *listener, struct held_call call);

void listener_close(struct listener *listener);

/* The request, for the caller to own, by which a refused call is journalled. */
struct request syscall_request(const char *name, pid_t pid);
