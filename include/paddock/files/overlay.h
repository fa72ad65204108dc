/* The kernel's overlays, as a user without privileges has them. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "paddock/files/node.h"

/*
 * Returns a mount, not yet attached anywhere, of the folder `lower` with its changes going to
 * `upper`. It is volatile, since unmounting would else sync the whole file system; so `scratch`
 * serves only once. If there is a folder `between`, that lies over `lower`. Sets errno.
 */
int overlay_mount(const char *lower, const char *between, const char *upper, const char *scratch,
		  unsigned attributes);

/* The same for a read-only one of two folders. Of two files with one name, `top`'s shows. */
int overlay_merge(int top, int under, unsigned attributes);

/* In a run, it cannot copy up a file whose owner or group the run does not have. */
bool overlay_cannot_change(const struct stat *info);

/* In the upper layer: whether a file stands for one that was removed. */
static inline bool overlay_is_whiteout(const struct stat *info)
{
	return S_ISCHR(info->st_mode) && info->st_rdev == 0;
}

/* In the upper layer: whether an open folder hides all of the one below it. */
bool overlay_is_opaque(int folder);

/* What an overlay of those open folders, the top one first, would show at a path. It borrows that.
 */
struct node overlay_find(const int *layers, size_t count, const char *path);
