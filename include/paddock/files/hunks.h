/* The hunks of one file's unified diff, as linediff() writes them. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/base/strv.h"

#define HUNK_KEY_SIZE 24

/* In the place of a hunk's key: all of the change to a file. */
#define WHOLE_FILE "all"

struct hunk {
	const char *start, *end; /* borrowed: its lines, after the one with "@@" */
	long old_line, new_line; /* the numbers that its first line has on each side */

	/* It stays for as long as the lines that it removes and adds do, wherever they move. */
	char key[HUNK_KEY_SIZE];
};

/* All zeros is an empty list. */
struct hunks {
	struct hunk *items;
	size_t count;
};

#define scoped_hunks SCOPED(hunks_free)

/* Passes over any header. */
void hunks_parse(struct hunks *hunks, const char *patch);
void hunks_free(struct hunks *hunks);

/*
 * Appends what `new` is without the hunks, of the change from `old`, that have those keys. Returns
 * how many hunks remain; or -1 if a key is that of none.
 */
int hunks_take_back(const struct buf *old, const struct buf *new, const struct strv *keys,
		    struct buf *out);
