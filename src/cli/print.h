/* Text out. All that passes through here is made inert. */
#pragma once

#include "paddock/model/request.h"

/* One line of Paddock's own, on stderr. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, in the shape of a callback. */
void say_notice(void *context, const char *text);

/* One line on stdout. */
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);

/* Takes over `object`. */
void print_json(json_object *object);

/* Columns that are as wide as they need to be. All zeros but `shape` is an empty table. */
struct table {
	const char *shape; /* 'l' or 'r' for each column's alignment */
	struct strv cells;
};

void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds one cell for each text. */
#define table_add_texts(table, ...)                                                                \
	table_add_list(table, (const char *[]){ __VA_ARGS__ },                                     \
		       ARRAY_LEN(((const char *[]){ __VA_ARGS__ })))
void table_add_list(struct table *table, const char *const *texts, size_t count);

/* Adds one cell for each word. */
void table_add_words(struct table *table, const char *words);

/* Prints and empties it. If it may `clip`, lines on a terminal are cut to its width. */
void table_print(struct table *table, bool clip);

/* Names the first of those paths, each with its reason. */
void say_conflicts(const struct strv *paths, const struct strv *reasons);

/* Asks on stderr, and reads the answer from stdin. */
bool is_confirmed(const char *question);

/* Tells of a request that waits, in the shape of a callback. */
void say_asked(void *context, const struct request *request);

/* Says why a run ended, unless it ended by itself, and what it left behind. Returns its exit
 * status. */
int report_end(const struct run *run);

/* Prints an event of a log as one line of text. */
void print_event(json_object *event);

/* The sentence, and how `command` takes back what it has done. */
void print_undoable(const char *sentence, const char *command, const struct run *run);
