/* A run's changes and outbox in words, for `diff`, `show` and the dashboard. No text is inert. */
#pragma once

#include "paddock/kinds/kinds.h"

struct change_words {
	char letter; /* A, M, D or R */
	char *path, *amount;
	char *remarks; /* may be "" */
};

#define scoped_change_words SCOPED(change_words_free)

/* From a file as `diff --json` prints it. */
struct change_words change_words_of(json_object *file);
void change_words_free(struct change_words *words);

/* What the files' patch does not tell of a commit, for the caller to own; often "". */
char *commit_remarks(json_object *commit) ALLOCATES;

/* Of the line that starts there. `in_hunks` starts as false for each patch. */
enum fact_weight patch_line_weight(const char *line, bool *in_hunks);

/* With its tabs as spaces, for the caller to own. */
char *patch_line_shown(const char *line) ALLOCATES;

/* Appends it for a terminal: inert, and perhaps in git's own colours. */
void patch_paint(const char *patch, bool has_color, struct buf *out);

void outbox_list_facts(json_object *outbox, fact_fn *take, void *context);
