/* How often each of some texts was met, in bounded memory. All zeros is an empty table. */
#pragma once

#include "paddock/base/json.h"

#define COUNTS_OTHERS "(others)"

struct count {
	char *name; /* cut short, and not inert */
	int64_t all, denied;
	int64_t bytes;
};

struct counts {
	struct count *items;
	size_t count;
	json_object *places; /* in `items`, by name */
	int64_t total;
};

/* Counts one more, and returns its entry. Past some thousands, new names count as COUNTS_OTHERS. */
struct count *counts_add(struct counts *counts, const char *name, int64_t times);

/* A copy that borrows the names, most denied and then most frequent first. The caller owns it. */
struct count *counts_ranked(const struct counts *counts) ALLOCATES;
void counts_free(struct counts *counts);
