/*
 * The commits that are to land. They are first drafted by a confined git, and then made again by
 * the user's own, with their identity, hooks and signature.
 */
#pragma once

#include "paddock/model/landing.h"
#include "work.h"

/* What to draft. It borrows all. */
struct series_plan {
	const char *onto;   /* the commit that they follow */
	const char *tree;   /* that the last is to have */
	const char *joined; /* a commit to merge first, and the tree that this gives; or NULL */
	const char *joined_tree;
	const char *landed; /* a commit of the run's whose history has landed before; or NULL */
	const struct landing_order *order;
};

/*
 * Drafts the run's commits one by one, and then what is loose. One that would conflict joins the
 * next. Sets the landing's subjects, paths and risky files, and its commit to the last draft.
 */
int series_draft(const struct work *work, const struct series_plan *plan, struct landing *landing,
		 struct error *err);

/* Sends the drafts to the user's repository. */
int series_send(const struct work *work, const char *onto, const struct landing *landing,
		struct error *err);

/* These two need a process that is still the user's own. */

/* Sets whether committing there runs hooks, and signs. */
void series_foresee(const char *top, struct landing *landing);

/* Makes the commits in the repository at `top`, on no branch. Replaces the landing's by the last.
 */
int series_commit(const struct run *run, const char *onto, struct landing *landing,
		  struct error *err);
