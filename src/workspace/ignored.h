/*
 * Gives a worktree what git ignores in the user's workspace: folders as copy-on-write views, and
 * settings files as copies, with stand-ins for any secrets.
 */
#pragma once

#include "paddock/wire/chore.h"
#include "paddock/workspace/workspace.h"

/* The search takes as long as a large checkout's start, so it is done meanwhile. */
int ignored_start_search(struct awaited_chore *search, const struct workspace *workspace,
			 struct error *err);

/* Waits for that. `top` is the checkout, to be written to. */
int ignored_bring(struct awaited_chore *search, const struct workspace *workspace, int top,
		  struct strv *notices, struct error *err);

/* Whether an overlay can be laid on that folder. The process must have mounts of its own. */
bool ignored_can_view(const struct workspace *workspace, const char *folder);
