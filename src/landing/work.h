/* A worktree run's work as git sees it: one tree, the commit that it builds on, and the user's
 * branch. */
#pragma once

#include "paddock/model/landing.h"
#include "paddock/workspace/changes.h"

/* Within synced/: for each file that a sync has left in conflict, the digest of what it wrote
 * there. */
#define CHANGES_CONFLICTS "synced/conflicts.json"

/* The user's branch: the one that the run was started from, or if that is gone the one they are on.
 */
struct target {
	char *branch; /* by its whole name */
	char *tip;
	bool is_checked_out;
	bool is_stand_in; /* for the first */
};

#define scoped_target SCOPED(target_free)

int target_read(struct target *target, const struct workspace *workspace, struct error *err);
void target_free(struct target *target);

static inline const char *target_name(const struct target *target)
{
	return target->branch + strlen("refs/heads/");
}

/* All zeros is a closed one. It must stay where it is. */
struct work {
	struct workspace workspace;
	struct changes changes;
	char fingerprint[FINGERPRINT_SIZE];

	/* Set by work_read_git(). */
	struct plumbing plumbing;
	struct target target;
	char *head, *head_branch; /* the run's; the second may be NULL */
	bool has_last_merge;	  /* the user's branch has */
	bool builds_on_merge;	  /* and no sync has come since */

	/* Set by work_snapshot(). */
	char *tree;
	bool is_partial;      /* hunks have been left out of that */
	struct strv moved;    /* submodules whose files it has changed, and put at another commit */
	struct strv left_out; /* repositories within it whose changes are in no commit of its own */
};

#define scoped_work SCOPED(work_close)

/* Loads the changes of a run in any mode that has a workspace. `is_exact` is as in struct span. */
int work_open(struct work *work, const struct run *run, int run_dir, bool is_exact,
	      struct error *err);
void work_close(struct work *work);

/* Of the names and times of what has changed; and of the contents, which takes longer. */
void work_stamp(const struct work *work, char stamp[FINGERPRINT_SIZE]);
void work_take_fingerprint(struct work *work);

/* The rest is for a worktree alone. */
int work_read_git(struct work *work, struct error *err);

/* Borrowed: what the run and the user's branch last had in common. */
const char *work_anchor(const struct work *work);

/* How many commits of the user's branch it lacks. */
int64_t work_count_behind(const struct work *work);

/* Appends the files in which a sync's conflicts still stand. */
void work_list_unresolved(const struct work *work, struct strv *paths);

/* For CHANGES_CONFLICTS; "" for what is absent. */
void node_digest(const struct node *node, char hex[DIGEST_TEXT_SIZE]);

/* Makes a tree of all that it has, committed or not, but for what git ignores. */
int work_snapshot(struct work *work, struct error *err);

/* All of those. For a `landing`, which may be NULL, without the hunks that the user has left out.
 */
int work_load(struct work *work, const struct run *run, int run_dir, struct landing *landing,
	      struct error *err);

/* The message for a commit of what is loose. The caller owns it. */
char *work_message(const struct run *run) ALLOCATES;

/* Fails if the work cannot land as it is, or is not that which the order expects. */
int work_check_whole(const struct work *work, const struct landing_order *order,
		     struct landing *landing, struct error *err);
