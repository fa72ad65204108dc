/* A descriptor that is written without waiting: what it will not take yet is kept for later. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/base/loop.h"

struct outlet {
	struct watch watch;
	struct buf backlog;
	bool is_socket;
	int failure; /* the errno that closed it, unless that was only its reader leaving */
	loop_fn *progress;
	void *context;
};

/*
 * Takes over `fd`, which must be non-blocking, a socket or a plain file. `progress` is called from
 * the loop whenever the backlog has shrunk or the outlet has closed because its reader is gone.
 */
void outlet_open(struct outlet *outlet, struct loop *loop, int fd, loop_fn *progress,
		 void *context);

/* The caller bounds the backlog. A failed write closes the outlet, with no call to `progress`. */
void outlet_write(struct outlet *outlet, const void *bytes, size_t length);
void outlet_close(struct outlet *outlet);

static inline bool outlet_is_open(const struct outlet *outlet)
{
	return watch_is_open(&outlet->watch);
}

static inline bool outlet_is_behind(const struct outlet *outlet)
{
	return outlet->backlog.length > 0;
}
