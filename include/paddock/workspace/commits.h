/* A run's commits, and their way into the user's repository. */
#pragma once

#include "paddock/workspace/changes.h"

#define BRANCH_FOLDER "paddock"

/*
 * Each result is the caller's. The first two give commits by the names of the branches that they
 * become, below BRANCH_FOLDER: ID for what the run had checked out, and ID-NAME for its others.
 */
json_object *commits_find(const struct workspace *workspace);
json_object *commits_find_pending(const struct changes *changes);

/* The latest that the run has made, as `diff --json` prints them; NULL if git fails. */
json_object *commits_list(const struct workspace *workspace, struct error *err);

/* Checks their objects, and adds them to the user's. */
int commits_bring(const struct workspace *workspace, json_object *branches, struct error *err);

/* Moves a branch of `common` from one commit to another; NULL is none. One that is elsewhere is an
 * error. */
int commits_move_branch(const char *common, const char *name, const char *from, const char *to,
			struct error *err);

/* Only checks that. */
int commits_check_branch(const char *common, const char *name, const char *from, const char *to,
			 struct error *err);
