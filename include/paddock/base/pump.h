/* Copies one descriptor to another on the loop, at the pace of the slower. */
#pragma once

#include "paddock/base/outlet.h"

struct pump;

/* Sees each chunk before it is written, and returns how much of it to pass on. */
typedef size_t pump_tap_fn(void *context, const char *bytes, size_t length);

struct pump {
	struct watch from;
	struct outlet to;
	bool discards;
	pump_tap_fn *tap; /* may be set after pump_open() */
	loop_fn *done;
	void *context;
};

/*
 * Takes over both descriptors; with `to` at -1, only the tap sees the bytes. When `from` ends or
 * `to` loses its reader, both are closed, which passes the news on, and `done` is called.
 */
void pump_open(struct pump *pump, struct loop *loop, int from, int to, loop_fn *done,
	       void *context);

/* Takes what a non-blocking `from` holds now, and ends once that has been passed on. */
void pump_drain(struct pump *pump);
void pump_close(struct pump *pump);

/* Fails if either pump lost bytes for any reason but its reader leaving. */
int pumps_check(const struct pump *out, const struct pump *errors, struct error *err);

static inline bool pump_is_open(const struct pump *pump)
{
	return watch_is_open(&pump->from) || outlet_is_open(&pump->to);
}
