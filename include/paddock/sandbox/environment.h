/* A run's environment, rebuilt from an allow list. */
#pragma once

#include "paddock/model/plan.h"

/* Adds to a list of NAME=VALUE. `home` is where the run finds its private home. */
void environment_build(struct strv *environment, const struct plan *plan, const char *run_id,
		       const char *home);

/* The value in such a list, or NULL. */
const char *environment_get(const struct strv *environment, const char *name);
