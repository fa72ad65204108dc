/* Reads git's index, where starting git would take too long. */
#pragma once

#include "paddock/base/buf.h"

#define GIT_INDEX_MAX_BYTES ((size_t)512 << 20)

/* It borrows what it points to. */
struct git_index_entry {
	const char *path; /* "" where a split index amends an entry of its shared part */
	const unsigned char *id;
	size_t id_size;
	uint32_t mode, size, modified_s, modified_ns;
	int stage;
	bool is_skipped; /* outside a sparse checkout, for one */
	bool is_assumed; /* to be unchanged */
};

typedef void git_index_fn(void *context, const struct git_index_entry *entry);

/* Visits the entries of an index of any version and hash. Says whether it is sound. */
bool git_index_parse(const struct buf *index, git_index_fn *visit, void *context);

/* Visits those of the work tree at `top`, with the shared parts of a split index. */
void git_index_visit(const char *top, git_index_fn *visit, void *context);

/* As git_index_visit(), by the work tree's own git folder. */
void git_index_visit_folder(const char *folder, git_index_fn *visit, void *context);

/* How many entries that one has, by its first bytes alone. */
size_t git_index_count(const char *folder);

/* Whether two have the same staged, and so differ at most in what they remember of files' times. */
bool git_index_stages_alike(const struct buf *one, const struct buf *other);

/*
 * Appends what the index texts[0] becomes by the change from texts[1] to texts[2]. Git writes it,
 * for the repository at `folder`. False if both have changed one path.
 */
bool git_index_merge(const char *folder, const struct buf texts[3], struct buf *merged);
