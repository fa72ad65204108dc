/*
 * What a run has of a workspace in place of the real one. It is kept in FOLDER_CHANGES:
 *
 *   start.json  when it began, and on which commit
 *   upper/      review: the overlay's changes; overlay/ is the kernel's
 *   repo/       the run's git folder; or the changes to it, for a review of a linked worktree
 *   base/       what paths that it changed held at the start, where no checkpoint says; see base.h
 *   git/        a git folder of Paddock's own, with the index as it was at the start
 *   applied/    see ledger.h
 *   pending     the paths of the repository and its unapplied changes, each ending in a NUL
 *
 * For a live run a temporary folder stands in. A worktree's checkout is the run's work/, and it has
 * these too:
 *
 *   brought     the user's ignored files and folders that it was given
 *   views/      at the path of each such folder, what the run has changed in it
 *   lenders     the user's git folders whose objects its submodules borrow
 *   synced/     see upstream.h
 *   landed/     see plumbing.h
 *   shared      a link to a checkout, as shared.h has it, of which work/ is an upper layer
 *   between/    a layer between those two, which brings the shared one to the run's commit
 */
#pragma once

#include "paddock/base/tool.h"
#include "paddock/files/node.h"
#include "paddock/git/tree.h"
#include "paddock/model/run.h"

#define CHANGES_START "start.json"
#define CHANGES_PENDING "pending"

/* A reader may be killed at any moment, so whatever is for base/ is first made whole here. */
#define BASE_DRAFT "base.draft"

/* Below it lie the branches ID, for what the run had checked out, and ID-NAME for its others. */
#define BRANCH_FOLDER "paddock"

struct workspace {
	const struct run *run; /* borrowed */
	char *path;
	int dir;
	int host; /* the real one; -1 if it has gone */
	int tree; /* what the run wrote to */
	char *tree_path;
	int between, shared; /* the layers below that, if it has any; else -1 */
	int views;
	struct strv brought, viewed; /* as store/worktree.h lists them */
	struct strv submodules;	     /* the paths of those that were checked out for it */
	struct strv lenders;
	int base;
	int64_t since_ns;
	char *commit, *head;	/* at the start; each may be NULL */
	struct git_folders git; /* the user's; NULL outside a repository */
	char *runs_git; /* below `dir`: the run's git folder, or the changes to it; or NULL */
	int run_dir;	/* borrowed */
	bool is_temporary;
};

#define WORKSPACE_INIT                                                                             \
	((struct workspace){ .dir = -1,                                                            \
			     .host = -1,                                                           \
			     .tree = -1,                                                           \
			     .between = -1,                                                        \
			     .shared = -1,                                                         \
			     .views = -1,                                                          \
			     .base = -1 })
#define scoped_workspace SCOPED(workspace_close)

/* The error's code is ENOENT if the run keeps none. */
int workspace_open(struct workspace *workspace, const struct run *run, int run_dir,
		   struct error *err);
void workspace_close(struct workspace *workspace);

/* What the run has at a path, which it borrows. In review mode, only if the run has changed it. */
struct node workspace_find(const struct workspace *workspace, const char *path);

/* For one that is being made: notes how things stand, and makes its first folders. */
int workspace_begin(struct workspace *workspace, struct error *err);

/* Once that is whole: writes CHANGES_START. */
int workspace_save_start(const struct workspace *workspace, struct error *err);

/* Gives a git folder of ours second names for the index in `path`, and for a split one's parts. */
void workspace_keep_index(const char *path, int git);

/* Removes the run's changes. What was applied can still be undone. */
int workspace_discard(int run_dir, struct error *err);

/* Fills git/ with what git needs. The next function does so too, if it has not been done. */
int workspace_make_git_folder(const struct workspace *workspace, struct error *err);

/*
 * Sets up git, with the words that are between spaces, in Paddock's own git folder. It reads no
 * settings that anybody else wrote, and so starts no hook or filter.
 */
void workspace_git(const struct workspace *workspace, const char *tree, const char *words,
		   struct tool *tool);

/*
 * Lets such a git, as it checks files out, run the user's filters: Git LFS, for one, with the
 * content that the git folder `common` has.
 */
void workspace_git_filters(const struct workspace *workspace, const char *common,
			   struct tool *tool);
