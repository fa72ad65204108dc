/*
 * Lands a worktree run's work as commits. These leave the process that calls them as it is, and it
 * must still be the user's own. The caller holds `lock`, the one on the run's work.
 */
#pragma once

#include "paddock/model/landing.h"
#include "paddock/model/run.h"

/* On the user's branch: whole or not at all, even if the caller is killed. */
int merge_run(const struct run *run, int run_dir, int lock, const struct landing_order *order,
	      struct landing *landing, struct error *err);

/* On a branch of a remote, with a pull request for that. It never forces a push. */
int publish_run(const struct run *run, int run_dir, int lock, const struct landing_order *order,
		struct landing *landing, struct error *err);

/* Asks the forge how the pull request stands, and adds its new comments to the run's review. */
int publish_follow(const struct run *run, int run_dir, struct error *err);

/* In neither place: it packs the work, unless that no longer has the `fingerprint`, which may be
 * NULL. This one changes the process. */
int pack_run(const struct run *run, int run_dir, const char *fingerprint,
	     struct packed_work *packed, struct error *err);
