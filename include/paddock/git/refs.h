/* Reads git's branches from its folder, following no link. A reftable reads as having none. */
#pragma once

#include "paddock/base/json.h"

bool git_is_object_id(const char *text);

/* Adds each branch of the open folder to `branches`, by its name, with its commit. */
void git_branches_load(int dir, json_object *branches);

/* What a ref such as "refs/stash" points at, for the caller to own; or NULL. */
char *git_ref_read(int dir, const char *ref);

/* The commit that the work tree at `top` has checked out, for the caller to own; or NULL. */
char *git_head_commit(const char *top);
