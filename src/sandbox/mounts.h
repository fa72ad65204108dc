/* Builds a run's root, inside its init. No symlink is followed on either side of a mount. */
#pragma once

#include "paddock/sandbox/layout.h"

struct mounts {
	int root;
	int *to_seal; /* mounts that become read-only once all mount points have been made */
	size_t seal_count;
};

/* The host's files stay in sight until mounts_enter(). */
int mounts_begin(struct mounts *mounts, struct error *err);
int mounts_apply(struct mounts *mounts, const struct mount_op *op, struct error *err);

/* Makes a folder or a file to mount on, and the folders above it. Returns it, for the caller to
 * own; or -1 with errno set. */
int mounts_make_point(const struct mounts *mounts, const char *path, bool is_folder);

int mounts_seal(struct mounts *mounts, struct error *err);

/* Seals, makes the new root the only one, and closes all that `mounts` holds. */
int mounts_enter(struct mounts *mounts, struct error *err);

/* Writes the library that a run's programs preload, and its link. Sets errno. */
int mounts_add_preloaded(int dir);
