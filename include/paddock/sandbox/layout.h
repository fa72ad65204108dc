/* What a run sees of the file system, as a list of operations that its init carries out. */
#pragma once

#include "paddock/base/json.h"
#include "paddock/git/placeholder.h"
#include "paddock/model/mount.h"

enum mount_kind {
	MOUNT_SHARE,   /* the host's `source`; with a `lower`, that folder's files too */
	MOUNT_PRIVATE, /* likewise, but it is Paddock's own, so mount points may be made in it */
	MOUNT_TMPFS,   /* memory, of `size` bytes */
	MOUNT_MEMORY,  /* a folder in INSIDE_MEMORY, which starts as a copy of any `source` */
	MOUNT_OVERLAY, /* the host's `lower`, or else `path`, with its changes going to `source` */
	MOUNT_DEVICE,
	MOUNT_DEV,
	MOUNT_PROC,
	MOUNT_SYS,
	MOUNT_LINK,	/* a symlink to `source` */
	MOUNT_TEXT,	/* a file that holds `source`; a second adds to it */
	MOUNT_PIN,	/* what is already there, so that it cannot be renamed or removed */
	MOUNT_HOLD,	/* likewise, in a private folder */
	MOUNT_MASK,	/* something empty, over what is already there */
	MOUNT_COVER,	/* a file that holds `source`, over what is already there */
	MOUNT_STAND_IN, /* what the run has at `source`, over what is already there */
	MOUNT_KIND_COUNT
};

struct mount_op {
	enum mount_kind kind;
	const char *path; /* inside, with no symlink in it */
	const char *source;
	int64_t size;
	bool writable;
	enum mount_reason reason; /* if left out, the layout's */
	bool creates; /* set by layout_finish(): the path lies in something of Paddock's own */

	/* Of an overlay, as overlay_mount() takes them. Its scratch folder is made if need be. */
	const char *lower, *between, *scratch;
};

/* Whether it lies on a file of the host's, and so is lost when that is replaced. */
static inline bool mount_op_guards(const struct mount_op *op)
{
	return op->kind == MOUNT_PIN || op->kind == MOUNT_MASK || op->kind == MOUNT_COVER ||
	       op->kind == MOUNT_STAND_IN;
}

/* Whether Landlock lets the run write there and below, as far as the mounts do. */
static inline bool mount_op_opens_landlock(const struct mount_op *op)
{
	return op->writable && op->kind != MOUNT_PIN && op->kind != MOUNT_HOLD;
}

struct layout {
	struct mount_op *ops;
	size_t count, finished;
	enum mount_reason reason; /* for what is added next */
	struct strv strings;	  /* owns those of the operations */
	struct strv notices;	  /* what the user should be told */
	struct strv copies; /* the user's settings in the private home, by their paths there */
	struct strv
		authorities; /* the host's files of certificates that the user's settings name */
	struct git_placeholders *placeholders; /* borrowed; gets those that pins need */
};

#define scoped_layout SCOPED(layout_free)

/* Copies the strings. Of two operations on one path, the later lies on top. */
void layout_add(struct layout *layout, struct mount_op op);

/* The same for one that is read-only, and has the layout's reason. */
void layout_put(struct layout *layout, enum mount_kind kind, const char *path, const char *source);

/* A copy of the text, which may be NULL, that lasts as long as the layout. */
const char *layout_keep(struct layout *layout, const char *text);

/* Shows a host's path, which has no symlink in it, in the same place inside. */
void layout_share(struct layout *layout, const char *path, bool writable);

/* Adds the host's symlinks that lie on the way to `path`. */
void layout_add_links(struct layout *layout, const char *path);

/* Both: shares what `path` leads to, if it exists, and lets it be reached by that name. */
void layout_share_as_named(struct layout *layout, const char *path, bool writable);

/* Pins `name` in `folder`, if it exists. */
void layout_pin(struct layout *layout, const char *folder, const char *name, bool writable);

/* Keeps the folders above `path` from being renamed. */
void layout_pin_ancestors(struct layout *layout, const char *path);

/* The operation that decides what is at `path`, or NULL. Valid until the next is added. */
const struct mount_op *layout_find(const struct layout *layout, const char *path);

/* Whether the run sees the host's own `path`, and whether it can write there. */
bool layout_shows(const struct layout *layout, const char *path);
bool layout_can_write(const struct layout *layout, const char *path);

/*
 * Puts folders before what lies in them, and drops what would have no effect. Pins may still be
 * added afterwards, and finished in their turn.
 */
void layout_finish(struct layout *layout);

void layout_free(struct layout *layout);
