/* Makes a worktree: its files, its repositories, and what it gets of the user's ignored files. */
#pragma once

#include "paddock/workspace/workspace.h"

/* For a workspace that has only begun. It gives the process that does it mounts of its own. */
int checkout_make(struct workspace *workspace, struct strv *notices, struct error *err);
