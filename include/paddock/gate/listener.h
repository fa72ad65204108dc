/* Hears of the system calls that the filter holds: refuses and reports most, and hands on renames.
 */
#pragma once

#include "paddock/base/loop.h"
#include "paddock/model/request.h"

#include <sys/types.h>

/* A call that waits for its answer. */
struct held_call {
	uint64_t id;
	pid_t pid;
};

struct listener_handlers {
	/* The request lacks its id, and is freed when the call returns. */
	void (*refused)(void *context, struct request *request, const char *reason);

	/* Git would replace a config. Says whether it will answer; if not, the kernel goes on. */
	bool (*config_renamed)(void *context, struct held_call call, const char *path);
};

struct listener {
	struct watch watch;
	const struct listener_handlers *handlers;
	void *context;
};

/* Takes over `fd`, a seccomp notification descriptor. */
void listener_open(struct listener *listener, struct loop *loop, int fd,
		   const struct listener_handlers *handlers, void *context);

/* While it is held, a process that makes such a call waits for its answer. */
void listener_hold(struct listener *listener, bool held);

bool listener_is_awaited(const struct listener *listener, struct held_call call);

/* The call returns 0, or fails with `code`. */
void listener_answer(const struct listener *listener, struct held_call call, int code);

void listener_close(struct listener *listener);
