/* Carries a run's changes into the real workspace, and back out. The caller holds the run's lock.
 */
#pragma once

#include "paddock/workspace/changes.h"

/* Applies the selected changes, all or none; a live run's as of its latest checkpoint. It first
 * calls the next function. */
int apply_changes(const struct workspace *workspace, const struct selection *selection,
		  struct outcome *outcome, struct error *err);

/* Finishes an apply or a merge that was interrupted, if there is one. */
int apply_finish(const struct workspace *workspace, struct outcome *outcome, struct error *err);

/* Carries out a merge: the changes are those that it makes, and the ledger's draft says the rest.
 */
int apply_merge(struct changes *changes, struct outcome *outcome, struct error *err);

/* Takes back the last apply or merge, whole or interrupted, even of changes that have been
 * discarded. */
int apply_undo(const struct run *run, int run_dir, struct outcome *outcome, struct error *err);

/* Whether an apply or an undo has been left half done. */
bool apply_is_interrupted(int run_dir);

/* Whether there is an apply to undo. */
bool apply_has_been_done(int run_dir);
