/*
 * Where the files of a run in worktree mode lie on the host. `run_dir` is the folder that holds its
 * work, and workspace/workspace.h lists what is in that.
 */
#pragma once

#include "paddock/base/strv.h"

/* Whether its work/ is only the top layer, over a checkout that it shares with other runs. */
bool worktree_is_layered(int run_dir);

/* The shared checkout's files, for the caller to own; or NULL if it has none. */
char *worktree_shared_path(int run_dir);

/* Appends the user's files and folders that it was given, as paths below the workspace. */
void worktree_list_brought(int run_dir, struct strv *paths);

/* Appends those of them that it still has as views of the user's folders. */
void worktree_list_views(int run_dir, struct strv *paths);

/* Appends the git folders from which its submodules borrow, in the order of their numbers. */
void worktree_list_lenders(int run_dir, struct strv *folders);

/* Writes one of those lists, as the file at `name`. */
int worktree_save_list(int run_dir, const char *name, const struct strv *list, struct error *err);
