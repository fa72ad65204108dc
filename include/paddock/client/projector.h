/*
 * Pictures of a run's screen, made by a confined helper, so that no output can crash or stall a
 * front end. All zeros is a closed projector.
 */
#pragma once

#include "paddock/base/loop.h"
#include "paddock/store/recording.h"
#include "paddock/term/picture.h"

#include <sys/types.h>

struct shot {
	int64_t position;
	struct window window; /* to play a run without a pty in; else zeros */
	bool has_history;
	int fold; /* a width at which to break longer lines, unless on the alternate screen; or 0 */
};

struct projector {
	struct loop *loop;
	int dir;
	struct watch socket;
	pid_t helper;
	struct shot wanted, ordered;
	bool is_busy, has_ordered;
	struct picture picture; /* the latest */
	struct shot shown;
	bool has_failed; /* to make the last that was ordered */
	loop_fn *arrived;
	void *context;
};

/* Takes over `dir`, a run's folder. */
void projector_open(struct projector *projector, struct loop *loop, int dir, loop_fn *arrived,
		    void *context);

/* Has the picture replaced, now or after the one that is being made. Waits a moment for a first. */
void projector_want(struct projector *projector, struct shot shot);
void projector_close(struct projector *projector);

/* Appends what brings a terminal of that size to where a pty stood; nothing if that takes long. */
void projector_spell(int dir, int64_t position, struct window window, struct buf *codes);

/* Likewise waits, for one picture. */
void projector_take(int dir, struct shot shot, struct picture *picture);
