/* What a run in worktree mode sees in the place of its workspace. */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/sandbox/layout.h"

/* In each of these, `kept` is the path of the run's folder that holds the work. */

/* Adds its own repository, the objects which that borrows, and the user's ignored folders. */
void checkout_add_mounts(struct layout *layout, const struct plan *plan, const char *kept);

/* Once the layout is finished: puts the run's own files in the place of the user's. */
void checkout_replace_workspace(struct layout *layout, const struct plan *plan, const char *kept);

/*
 * The host's folder below which lies what the run has at a path of its workspace, for the caller to
 * own. If the run has nothing there, neither has that folder.
 */
char *checkout_find_layer(const struct plan *plan, const char *kept, const char *below) ALLOCATES;
