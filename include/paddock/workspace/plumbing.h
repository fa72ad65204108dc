/*
 * Git's plumbing, confined, over the objects of both the user and a worktree run. What it makes
 * lies in a temporary folder until it is sent to a repository. Each id that is returned is the
 * caller's, and is NULL on failure.
 */
#pragma once

#include "paddock/git/stub.h"
#include "paddock/workspace/workspace.h"

/* Below the run's changes: a git folder with the objects of what was last merged or published. */
#define CHANGES_LANDED "landed"

/* All zeros is a closed one. */
struct plumbing {
	const struct workspace *workspace; /* borrowed */
	struct git_stub stub;
	struct git_folders runs;
	struct strv identity; /* the user's, as variables */
};

#define scoped_plumbing SCOPED(plumbing_close)

int plumbing_open(struct plumbing *plumbing, const struct workspace *workspace, struct error *err);
void plumbing_close(struct plumbing *plumbing);

/* Sets up git, with `words` that are between spaces and then `more`, in a work tree or with none.
 */
void plumbing_tool(const struct plumbing *plumbing, const char *tree, const char *words,
		   const char *const *more, struct tool *tool);

/* As tool_ask(). */
char *plumbing_ask(const struct plumbing *plumbing, const char *words, const char *const *more,
		   struct error *err);

/* The same, with that input; and the same where only success matters. */
char *plumbing_feed(const struct plumbing *plumbing, const char *words, const struct buf *input,
		    struct error *err);
int plumbing_do(const struct plumbing *plumbing, const char *words, const char *const *more,
		struct error *err);

bool plumbing_is_ancestor(const struct plumbing *plumbing, const char *one, const char *other);
char *plumbing_tree_of(const struct plumbing *plumbing, const char *commit, struct error *err);

/* `date` is the author's, or NULL for now. */
char *plumbing_commit(const struct plumbing *plumbing, const char *tree, const char *const *parents,
		      const char *message, const char *date, struct error *err);

/* One path at which two trees differ. A mode of 0 is an absent side. */
struct tree_change {
	char *path;
	unsigned modes[2];
	char *id; /* of the second */
};

struct tree_changes {
	struct tree_change *items;
	size_t count;
};

#define scoped_tree_changes SCOPED(tree_changes_free)
#define GIT_MODE_FOLDER 0040000U
#define GIT_MODE_SUBMODULE 0160000U

static inline bool git_mode_has_content(unsigned mode)
{
	return mode && mode != GIT_MODE_FOLDER && mode != GIT_MODE_SUBMODULE;
}

/* Lists them in node_path_order(), folders too. */
int plumbing_compare(const struct plumbing *plumbing, const char *one, const char *other,
		     struct tree_changes *changes, struct error *err);
void tree_changes_free(struct tree_changes *changes);

/*
 * Writes what a commit or a tree has at those paths into the new folder at `place`, as a checkout
 * would. Returns that folder, for the caller to own.
 */
int plumbing_write_files(const struct plumbing *plumbing, const char *tree,
			 const struct tree_changes *paths, const char *place, struct error *err);

/* All zeros is an empty one. */
struct merged {
	char *tree;	       /* with markers, where there are conflicts */
	struct strv conflicts; /* their paths */
	struct buf stages;     /* of those, as "update-index -z --index-info" takes them */
};

#define scoped_merged SCOPED(merged_free)

/* Merges the changes from `base` to `runs` and to `users`. Each is a commit or a tree. */
int plumbing_merge(const struct plumbing *plumbing, const char *base, const char *runs,
		   const char *users, struct merged *merged, struct error *err);
void merged_free(struct merged *merged);

/*
 * Checks the objects that `range` names, as "pack-objects --revs" takes it, and copies them into
 * the git folder at `folder`, with any content for Git LFS.
 */
int plumbing_send(const struct plumbing *plumbing, const char *range, const char *folder,
		  struct error *err);
