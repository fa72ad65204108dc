/* A change as a patch in git's format. */
#pragma once

#include "paddock/workspace/changes.h"

struct patch_count {
	int64_t added, removed; /* lines */
	bool is_binary;
};

/*
 * Appends nothing for what that format cannot say: folders, and modes other than the executable
 * bit. A binary file's content comes only if the patch is to be `whole`.
 */
int patch_append(struct buf *out, const struct changes *changes, const struct change *change,
		 bool whole, struct patch_count *count, struct error *err);

/*
 * What a change starts from: for a rename its other half, what was applied if the run has taken
 * that back, and the user's file if nothing else is known.
 */
struct node patch_before(const struct changes *changes, const struct change *change);
