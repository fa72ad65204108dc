/*
 * What a worktree has been synced with. Its changes count from the latest such commit that its own
 * history holds, so a sync that is interrupted, aborted or rewound needs no mending. In synced/:
 *
 *   tips     each commit that a sync has set out to bring, the oldest first
 *   COMMIT/  files/ has what that commit has wherever it differs from the launch, and paths.json
 * says where that is. It is made when first needed
 */
#pragma once

#include "paddock/workspace/plumbing.h"

/* All zeros is that of a run which has never been synced. */
struct synced_commit {
	char *commit;
	json_object *types; /* by path: what the commit has there, as the number of a node's type */
	int files;
};

/* The caller holds the lock on base/. */
int upstream_load(struct synced_commit *upstream, const struct workspace *workspace,
		  struct error *err);
void upstream_free(struct synced_commit *upstream);

/* Says whether the commit differs from the launch at that path, and sets `node` to what it has. */
bool upstream_find(const struct synced_commit *upstream, const char *path, struct node *node);

void upstream_list_tips(const struct workspace *workspace, struct strv *tips);
int upstream_add_tip(const struct workspace *workspace, const char *commit, struct error *err);

/* The commit that the run is in the middle of merging, for the caller to own; or NULL. */
char *upstream_being_merged(const struct plumbing *plumbing);
