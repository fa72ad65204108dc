/*
 * The lines that differ between two texts. This is done here and not by diff(1) because starting a
 * process costs fifty times as much as comparing an ordinary file.
 */
#pragma once

#include "paddock/base/buf.h"

struct line_counts {
	int64_t added, removed;
	bool is_least; /* no shorter diff exists; with very many changes that is not sought */
};

/* Appends the hunks of a unified diff to `hunks`, which may be NULL. */
struct line_counts linediff(const struct buf *old, const struct buf *new, struct buf *hunks);

/*
 * For each line of `new`, the index of that line in `old`, or -1 if it is new. Sets `*count`. The
 * caller owns the result.
 */
int *linediff_origins(const struct buf *old, const struct buf *new, size_t *count) ALLOCATES;

/* The percentage of the longer text's bytes that lie in lines of both; or 0 if that is under half.
 */
int linediff_likeness(const struct buf *old, const struct buf *new);
