/* Takes back what a run has done to its workspace. */
#pragma once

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
