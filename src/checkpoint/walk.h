/*
 * The first half of a scan: looks at every name in a tree, on several threads, and finds the files
 * that have to be read. It reads none, and writes nothing.
 */
#pragma once

#include "tree.h"

/* The number of a file whose content has yet to be kept. */
#define NUMBER_PENDING (-1)

#define GUIDES 2

/* What to walk. It borrows all. A tree that it names may be 0. */
struct walk_options {
	int roots[PART_COUNT];	       /* -1 for one that is absent */
	int64_t previous, previous_ns; /* an earlier scan's tree, and when that scan started */
	bool is_overlay[PART_COUNT];   /* that root is the upper layer of `lower` */
	int64_t lower;
	const struct strv *only;      /* the paths to look at, if not at all */
	bool seeks_only_repositories; /* so that most files need no look */

	/* Whatever their names and tags, folders are kept if... */
	bool keeps_all;
	int64_t guides[GUIDES]; /* one of these trees has kept them, or */
	const char *top;   /* git tracks files in them, in the workspace at this path; or NULL */
	struct stat state; /* of the state folder, which is never kept */
};

struct folder {
	enum part part;
	char *path;
	struct folder *parent; /* or NULL */
	struct entry *entry;   /* its own, in its parent's listing */
	struct entry previous, lower;
	struct listing listing;
	struct strv names;    /* of that, if it had to be read afresh */
	int64_t copied_bytes; /* of its files that are in the store already */
	bool differs;	      /* from `previous` */
	bool has_pending;
	bool has_foreign; /* an entry that an overlay cannot change */

	/* What the scan's guides have in it, once that has been needed. */
	struct listing guided[GUIDES];
	bool is_guided;
};

struct walk {
	struct entry tops[PART_COUNT];
	struct folder **folders; /* each after the one that holds it */
	size_t count;
	bool has_foreign; /* any of them */
};

void walk_tree(struct walk *walk, struct database *db, const struct walk_options *options);
void walk_free(struct walk *walk);

/* Takes over the times and the mode that stat() has given. */
void entry_set_stat(struct entry *entry, const struct stat *info);

/* Sets a folder's own marks, once all that is in it has its own. */
void walk_mark_folder(const struct folder *folder, const struct walk_options *options);

/* Whether a file or a link is to have MARK_SECRET. This alone reads a file. */
bool walk_holds_secrets(int root, enum part part, const char *path, const struct entry *entry);

/*
 * Whether a build or a package manager makes a folder again, so that it is nobody's work: by its
 * name, or with `names` by what it holds.
 */
bool rebuilt_is_folder(const char *path, const struct listing *names);

/* Whether a file looks like a build's output. Those are kept all the same, as looks can mislead. */
bool rebuilt_is_output(const char *path);
