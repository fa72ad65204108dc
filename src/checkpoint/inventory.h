/* The places in a workspace that a scan has marked, by their whole paths. */
#pragma once

#include "paddock/checkpoint/history.h"
#include "paddock/model/run.h"

/* All zeros is an empty one. Each function below adds to it. */
struct inventory {
	struct strv secrets, shared, git_folders, git_entries, packages;
};

#define scoped_inventory SCOPED(inventory_free)

/* Reads only those folders of a stored tree that lead to a mark. */
void inventory_of_tree(struct inventory *inventory, struct history *history, int64_t tree);

/*
 * For a run with no checkpoints. Without `wants_secrets` it seeks only repositories, and so misses
 * hard links too. Returns whether there is a file that an overlay could not change.
 */
bool inventory_from_disk(struct inventory *inventory, const struct run *run, bool wants_secrets);

/*
 * Of the user's files a worktree has only those that it was brought, and later sees only views.
 * Files that have not changed since `since_ns` are passed over.
 */
void inventory_of_brought(struct inventory *inventory, const struct run *run, int run_dir,
			  bool is_launch, int64_t since_ns);

void inventory_free(struct inventory *inventory);
