/*
 * Does a run's rename or hard link that its mounts alone are in the way of: one between two places
 * that it can write, or of a folder that an overlay has from below. It also removes an empty view
 * of one of the user's ignored folders, which is asked for as a rename to itself.
 */
#pragma once

#include "paddock/model/move.h"
#include "paddock/sandbox/layout.h"

/* It borrows all. */
struct mover {
	const struct layout *sources; /* the run's writable mounts, with where each comes from */
	const int *handles;	      /* of its sandbox */
	bool may_copy; /* a file that nobody has open, if the two lie on different disks */
};

/* For a chore, which it moves into the sandbox. Returns 0, or the errno for the call. */
int move_carry_out(const struct mover *mover, const struct move *move);
