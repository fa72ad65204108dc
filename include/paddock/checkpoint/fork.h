/* Gives a new worktree the files that another run of its workspace had at a checkpoint. */
#pragma once

#include "paddock/model/run.h"

/*
 * Before its first checkpoint, in a chore. If it `is_copy` of a worktree, its repository goes back
 * too. Else it is a fresh checkout, and gets neither git's folders nor untracked secrets.
 */
int checkpoints_fork(const struct run *run, int run_dir, bool is_copy, struct error *err);

/* The commit that a run in live mode had checked out then, for the caller to own; or NULL. */
char *checkpoint_commit(const struct run *run, int run_dir, int64_t n);
