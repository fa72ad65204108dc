/* What stands at one path of a tree. No link is ever followed, and nothing special opened. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "paddock/base/buf.h"

/* In this order they are stored. */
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

/* All zeros is an absent one. */
struct node {
	enum node_type type;
	mode_t mode; /* its permissions */
	int64_t size, changed_ns, modified_ns;
	bool is_cut_off; /* it is absent since something on the way is no folder */
	int root;	 /* borrowed, like the next */
	const char *name;
};

struct node node_at(int root, const char *name);

static inline bool node_has_content(const struct node *node)
{
	return node->type == NODE_FILE || node->type == NODE_LINK;
}

/* Opens a file, for the caller to own. Sets errno. */
int node_open(const struct node *node);

/* Appends a file's bytes, or a link's target. Sets errno, to EFBIG past `limit`. */
int node_read(const struct node *node, struct buf *out, size_t limit);

/* In type and content, whatever their modes. What cannot be read is like nothing else. */
bool node_is_like(const struct node *one, const struct node *other);

/* Makes a new file, link or empty folder like it. Sets errno. */
int node_copy(const struct node *node, int dir, const char *name);

/* Opens the folder that holds `path`, if that is a real one all the way. Sets errno. */
int node_open_parent(int root, const char *path);

/* For qsort() on strings: each folder comes just before all that it holds. */
int node_path_order(const void *one, const void *other);
