/* One file's patch as numbered lines, with the words that differ between a line and its partner. */
#pragma once

#include "paddock/files/hunks.h"

struct patch_line {
	char sign;     /* ' ', '-' or '+'; '@' heads a hunk, and '\\' is a remark */
	char *text;    /* as it is drawn */
	long old, new; /* its numbers; on a side that lacks it, that of the next line there */
	int hunk;      /* its index; or -1 */
	int partner;   /* the line that it replaces, or that replaces it; or -1 */
	char *words;   /* see patch_lines_words() */
};

/* All zeros is an empty one. */
struct patch_lines {
	struct patch_line *items;
	int count;
	char *patch;
	struct hunks hunks;
};

void patch_lines_parse(struct patch_lines *lines, const char *patch);

/* Borrowed: for each byte of the line's text, whether it is in a word that has changed; or NULL. */
const char *patch_lines_words(struct patch_lines *lines, int index);

void patch_lines_free(struct patch_lines *lines);
