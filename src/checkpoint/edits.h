/* Who changed what, from one moment to a later one, and how to take the run's part of it back. */
#pragma once

#include "moments.h"
#include "paddock/checkpoint/history.h"
#include "paddock/files/merge.h"

enum author {
	AUTHOR_OTHER, /* the user, or another run */
	AUTHOR_RUN,
	AUTHOR_UNCLEAR, /* it or another run, as both were at work */
};

/* Its entries have no names. */
struct edit {
	char *path; /* first, for node_path_order() */
	size_t order;
	enum author author;
	struct entry before, after;
	int64_t from, to;  /* the trees that they are of */
	const char *rival; /* who else was at work, as a message names them */
	/* It was last changed after the run was lost, so the run may have changed it too. */
	bool is_late;
	/* It is of a ref that others have packed, so an absent entry was looked up there. */
	bool is_unpacked;
};

/* By path, and for each path oldest first. All zeros is an empty list. */
struct edits {
	struct edit *items;
	size_t count;
	struct strv rivals;
};

#define scoped_edits SCOPED(edits_free)

struct period {
	const struct moments *moments; /* with those of other runs */
	size_t first, last;
	bool has_last_rewind; /* a rewind at `last` is part of it */
	bool is_exact;	      /* every change counts as the run's */
	bool is_undo;	      /* only the rewind at `first` counts as the run's */
	bool spares_syncs;    /* what those bring counts as the user's */
};

/* Loads the changes to one part in a period, each with its author. */
void edits_load(struct edits *edits, struct history *history, const struct period *period,
		enum part part);

/* Takes over its path. */
void edits_add(struct edits *edits, struct edit edit);

/* The edits of one path. */
struct path_edits {
	const struct edit *first, *end;
};

/* Moves on to the next path, starting from all zeros. Says whether there is one. */
bool edits_next_path(const struct edits *edits, struct path_edits *path);
bool edits_have(struct path_edits path, enum author author);

/* Takes all but others' edits back from `entry`. Sets `is_merged` if that has mixed contents. */
enum merge_result edits_take_back(struct history *history, enum part part, struct path_edits path,
				  struct entry *entry, bool *is_merged);

/* The rival of the first that is unclear; or NULL. */
const char *edits_rival(struct path_edits path);
void edits_free(struct edits *edits);
