/* From what a user asked for to a plan that a keeper can carry out. */
#pragma once

#include "paddock/model/plan.h"

/*
 * Sets one option of `run` by its long name, from text. An error does not name the option, so that
 * each front end can do that in its own terms.
 */
int plan_set(struct plan *plan, const char *option, const char *value, struct error *err);

/*
 * Finds the workspace, checks every path and makes it absolute, and fills in the defaults. Nothing
 * is created. A workspace that is already set is taken exactly.
 */
int plan_resolve(struct plan *plan, struct error *err);
