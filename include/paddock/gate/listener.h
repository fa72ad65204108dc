/* Hears of the system calls that the filter holds, refuses them, and reports each. */
#pragma once

#include "paddock/base/loop.h"
#include "paddock/model/request.h"

/* The request lacks its id, and is freed when the call returns. */
typedef void refusal_fn(void *context, struct request *request, const char *reason);

struct listener {
	struct watch watch;
	refusal_fn *refused;
	void *context;
};

/* Takes over `fd`, a seccomp notification descriptor. */
void listener_open(struct listener *listener, struct loop *loop, int fd, refusal_fn *refused,
		   void *context);

/* While it is held, a process that makes a refused call waits for its answer. */
void listener_hold(struct listener *listener, bool held);

void listener_close(struct listener *listener);
