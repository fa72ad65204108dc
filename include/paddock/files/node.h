/*
 * What stands at one path of a tree: on disk, in memory or in a store. No link is ever followed,
 * and nothing special opened.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "paddock/base/buf.h"
#include "paddock/base/clock.h"
#include "paddock/base/strv.h"

/* Their numbers are stored, so the order must stay. */
enum node_type {
	NODE_ABSENT,
	NODE_FILE,
	NODE_LINK,
	NODE_FOLDER,
	NODE_SPECIAL,
	NODE_UNKNOWN,
	NODE_TYPE_COUNT
};
extern const char *const node_type_names[NODE_TYPE_COUNT];

/* Takes the next piece of some content. Returns -1, with errno set, to have no more. */
typedef int content_fn(void *context, const char *bytes, size_t length);

/* Holds contents by number. Two that are equal have the same number. */
struct content_store {
	int (*read)(struct content_store *store, int64_t number, content_fn *take, void *context);
};

/* It borrows all that it points to. All zeros is an absent one. */
struct node {
	enum node_type type;
	mode_t mode; /* its permissions */
	int64_t size, changed_ns, modified_ns;
	bool is_cut_off; /* it is absent since something on the way is no folder */

	/* Its content is in a store, else in memory, else on disk. */
	struct content_store *store;
	int64_t number;
	const char *bytes;
	int root;
	const char *name;
	bool is_large; /* so another name for it on disk will do in place of a copy */
};

struct node node_at(int root, const char *name);
struct node node_of_stat(int root, const char *name, const struct stat *info);

/* By a mode as stat() gives it; 0 is absent. */
enum node_type node_type_of(mode_t mode);

/* A file like `model`, but with that content. */
struct node node_in_memory(const struct node *model, const char *bytes, size_t length);

static inline bool node_has_content(const struct node *node)
{
	return node->type == NODE_FILE || node->type == NODE_LINK;
}

/* Opens a file that is on disk, for the caller to own. Sets errno. */
int node_open(const struct node *node);

/* Appends a file's bytes, or a link's target. Sets errno, to EFBIG for a file past `limit`. */
int node_read(const struct node *node, struct buf *out, size_t limit);

/* Whether two have the same type and content. What cannot be read is like nothing else. */
bool node_is_like(const struct node *one, const struct node *other);

/* Makes a new file, link or empty folder like it. Sets errno. */
int node_copy(const struct node *node, int dir, const char *name);

/* Opens the folder at `path`, if that is a real one all the way. Sets errno. */
int node_open_folder(int root, const char *path);
/* Appends the names in such a folder, in no order. Sets errno. */
int node_list(int root, const char *path, struct strv *names);
/* Opens the folder that holds `path`, if that is a real one all the way. Sets errno. */
int node_open_parent(int root, const char *path);

/* The path of `name` in the folder at `path`, which is "" for the top. The caller owns it. */
char *node_path_below(const char *path, const char *name) ALLOCATES;

/* For qsort() on strings: each folder comes just before all that it holds. */
int node_path_order(const void *one, const void *other);

/* The bytes that are free on the disk of an open folder; `fallback` if that cannot be told. */
int64_t node_free_bytes(int dir, int64_t fallback);

/* For good, lets this process past the modes of the user's own files, which a run may set to 0. */
void node_override_modes(void);
