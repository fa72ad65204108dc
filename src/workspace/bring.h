/* Carries a run's commits over to the user: objects, Git LFS content and branches. */
#pragma once

#include "repositories.h"

/*
 * Checks the branches' objects, and copies them into the user's repository. Each new file is
 * appended to `added`, for the caller to remove if this or a later step fails.
 */
int bring_objects(const struct repository *repository, json_object *branches, struct strv *added,
		  struct error *err);

/*
 * Makes `stub` a whole git folder with the run's branches, tags and stash, for where the user has
 * none. It has neither the run's settings nor its hooks.
 */
int bring_repository(const struct repository *repository, struct git_stub *stub, struct error *err);

/*
 * Moves a branch below BRANCH_FOLDER in `common` from one commit to another; NULL is none. A branch
 * that is at neither is an error.
 */
int bring_move_branch(const char *common, const char *name, const char *from, const char *to,
		      struct error *err);

/* Fails where moving the branch would, and changes nothing. */
int bring_check_branch(const char *common, const char *name, const char *from, const char *to,
		       struct error *err);
