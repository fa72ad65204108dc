/* One change of a run's to its workspace, and a list of them. changes.h loads the list. */
#pragma once

#include "paddock/checkpoint/history.h"
#include "paddock/model/apply.h"
#include "paddock/workspace/ledger.h"
#include "paddock/workspace/upstream.h"
#include "paddock/workspace/workspace.h"

#define SKIPPED_MAX 20

struct change {
	char *path; /* first, for node_path_order() */
	struct node before, after;
	struct node last; /* as it was when last applied; else as before */
	const struct node
		*runs;		/* what the run has, where a merge brings something else; or NULL */
	struct change *partner; /* the other half of a rename */
	bool is_implied;	/* by the removal of a folder that held it */
	bool is_ignored;	/* by git, going by the user's patterns and not the run's */
	bool is_chosen;
	bool differs;	 /* from `before` */
	bool is_pending; /* it differs from `last` */
	bool has_changes_below;
};

/* All zeros is an empty list. */
struct changes {
	const struct workspace *workspace; /* borrowed */
	struct change *items;		   /* in node_path_order() */
	size_t count;
	struct strv skipped; /* what cannot be carried over, and why */
	/* Those that the run has made or written to, but for the workspace's own. */
	struct strv git_folders;
	struct ledger ledger;
	struct synced_commit upstream;
	struct history *history; /* that its nodes lead to; or NULL */

	bool is_of_checkpoint; /* its owner sets this, for a live run's latest in place of its files
				*/
	bool is_span;	       /* of checkpoints, and so nothing that could be applied */
	bool is_paired;
	struct strv notes;
	struct strv texts;	       /* that some nodes have as their contents */
	char *from_commit, *to_commit; /* of a run in live mode; or NULL */
};

#define scoped_changes SCOPED(changes_free)

/* Borrowed: the commit from which a worktree's changes count. */
static inline const char *changes_base(const struct changes *changes)
{
	return changes->upstream.commit ? changes->upstream.commit : changes->workspace->commit;
}

/* Appends one, which is valid until the next is added. */
struct change *changes_add(struct changes *changes, const char *path);

/* Pairs the removals and additions that only move a file. */
void changes_pair(struct changes *changes);

/* Keeps chosen those that are selected, and what they need. */
int changes_choose(struct changes *changes, const struct selection *selection, struct error *err);
/* The change at a path; or NULL. */
struct change *changes_find(const struct changes *changes, const char *path);

/* The change to the folder that holds another; or NULL. */
struct change *changes_parent(const struct changes *changes, const struct change *change);

/* Whether a person is shown it. A folder goes without saying if something in it changed, and a
 * rename is shown once. */
bool change_is_listed(const struct change *change);

/* Why to look twice at it, or NULL. */
const char *change_risk(const struct change *change);

void changes_free(struct changes *changes);
