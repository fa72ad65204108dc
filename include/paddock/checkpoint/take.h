/* Takes a run's checkpoints, and thins old ones out to keep the store within bounds. Each call
 * waits for its turn among the runs of the workspace. */
#pragma once

#include "paddock/checkpoint/history.h"
#include "paddock/checkpoint/inspection.h"
#include "paddock/model/checkpoint.h"
#include "paddock/model/run.h"

struct taking {
	/*
	 * The checkpoints to take, with their causes, labels, calls and places in the journal.
	 * One scan serves them all. If there are none, the scan is kept without a number, to
	 * tell who made the changes before and after it.
	 */
	struct checkpoints wanted;
	bool is_acting; /* from here on the run is taken to be the one that changes files */
	bool has_acted; /* it has been at work since its last scan, whatever that recorded */

	/* These are filled in, and are the caller's. */
	int64_t count;	    /* of all that the run has taken */
	struct strv unkept; /* the whole paths of what could not be kept */
	struct inspection found;
};

/*
 * Takes checkpoint 0. A rerun `has_inherited` if it goes on with the changes that the earlier run
 * kept apart.
 */
int checkpoints_begin(const struct run *run, int run_dir, bool has_inherited,
		      struct scan_progress progress, struct taking *taking, struct error *err);

int checkpoints_take(const struct run *run, int run_dir, struct taking *taking, struct error *err);

/*
 * Takes the last, unless that is there, and sets the run's count of checkpoints, its risky changes
 * and the work that it has destroyed.
 */
int checkpoints_end(struct run *run, int run_dir, bool has_acted, struct error *err);

/* If the run has ended without its last checkpoint, takes that now. */
int checkpoints_catch_up(struct history *history, struct error *err);

/* Frees the room of the checkpoints whose runs are gone: in one workspace, or with NULL in all. */
int checkpoints_sweep(const char *state, const char *workspace, struct error *err);
