/*
 * The checkouts that the worktrees of a large repository share, as the lowest layer of their
 * overlays. Each is checkouts/WORKSPACE/RECIPE-COMMIT in the state folder, is never changed, and
 * has:
 *
 *   tree/       the files
 *   index       as Paddock's own git folder has it
 *   runs-index  as the run's has it
 */
#pragma once

#include "paddock/git/object.h"
#include "paddock/workspace/workspace.h"

/* A workspace's folder of them, which is locked for as long as `dir` is open. */
struct shared_place {
	int dir;
	char *state, *key;
	char recipe[17];
	char commit[GIT_ID_SIZE]; /* of the one that has been chosen or added */
};

#define scoped_shared_place SCOPED(shared_close)

/* Waits for the lock. Only those made by the same `recipe`, which is any text, will be chosen. */
int shared_open(struct shared_place *place, const struct workspace *workspace, const char *recipe,
		struct error *err);
void shared_close(struct shared_place *place);

/* Says whether there is one that differs little from the workspace's commit, of so many files. */
bool shared_choose(struct shared_place *place, const struct workspace *workspace, size_t files);

/* Moves a whole one there, and removes the older ones that no run uses. */
int shared_add(struct shared_place *place, const char *draft, const char *commit,
	       struct error *err);

/* Marks the one that has been chosen or added as the run's. */
int shared_use(const struct shared_place *place, const struct workspace *workspace,
	       struct error *err);

/* Removes all that no run uses from that state folder. */
int shared_sweep(const char *state, struct error *err);
