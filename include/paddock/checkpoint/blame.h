/* Finds the call behind each line that a run has written. */
#pragma once

#include "paddock/model/review.h"
#include "paddock/model/run.h"

/* `earlier` has the ids of the runs whose work it has taken over, the oldest first. */
int history_blame(const struct run *run, int run_dir, const struct strv *earlier, const char *path,
		  struct blame *blame, struct error *err);
