/* A run's environment, rebuilt from an allow list. */
#pragma once

#include "paddock/model/run.h"

/* Adds to a list of NAME=VALUE. `home` is where the run finds its private home. */
void environment_build(struct strv *environment, const struct plan *plan, const char *run_id,
		       const char *home);

/* For a run without walls: all of the user's, and the way to its gate. */
int environment_inherit(struct strv *environment, const struct run *run, const char *cwd,
			struct error *err);

/* Adds NAME=VALUE, in place of any other value. */
void environment_put(struct strv *environment, const char *assignment);

/* The PATH that the user has, or gave the run. The caller owns it. */
char *environment_search_path(const struct plan *plan) ALLOCATES;
