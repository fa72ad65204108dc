/* Takes back what a run has done to its workspace. */
#pragma once

#include "paddock/checkpoint/amend.h"
#include "paddock/model/checkpoint.h"
#include "paddock/model/run.h"

/*
 * A live run must be held still, and `root` is its root folder; else that is -1, and the caller
 * holds the lock on the run's work. It changes the process that does it. A conflict is an error,
 * with `result` filled in.
 */
int rewind_run(const struct run *run, int run_dir, int root, const struct rewind_order *order,
	       struct rewind_result *result, struct error *err);

/* Whether a rewind was left half done. The next finishes it first. */
bool rewind_is_interrupted(const struct run *run, int run_dir);

/*
 * Changes a run's files for a person, on the terms of rewind_run() and in its manner: a checkpoint
 * comes first, whose number is returned, and it can be finished or undone as a rewind is. Folders
 * are made as they are needed, and go only if that empties them.
 */
int64_t rewind_amend(const struct run *run, int run_dir, int root, struct amendments *list,
		     struct error *err);
