/* Brings the new commits of the user's branch into a worktree run. */
#pragma once

#include "paddock/model/landing.h"
#include "paddock/model/run.h"

/* On the terms of rewind_run(), whose way it also has of being finished or undone. */
int sync_run(const struct run *run, int run_dir, int root, struct sync_result *result,
	     struct error *err);
