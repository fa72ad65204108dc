/* Makes, at a launch, what a run has of a workspace in place of the real one. */
#pragma once

#include "paddock/model/run.h"

/*
 * Makes what the mode needs in the run's folder, and returns 1 if that was there already. Appends
 * to `notices` what the user should be told.
 */
int workspace_create(const struct run *run, int run_dir, struct strv *notices, struct error *err);

/* Before that: gives a run copies of the changes that the run in `from` keeps. Both are folders. */
int workspace_copy(const char *from, const char *to, struct error *err);
