/* The dialogs that any view may open. */
#pragma once

#include "frame.h"
#include "paddock/logview/query.h"
#include "sheet.h"

#define FILTER_HINT "words, \"a phrase\", /regex/, tool: kind: action: by: since: until:, ! negates"

typedef void page_fill_fn(struct sheet *sheet, json_object *subject);

/* Shows text to read. `fill` is called for each new width. It keeps a reference to `subject`. */
void page_open(struct frame *frame, const char *title, page_fill_fn *fill, json_object *subject);
void page_open_later(struct frame *frame, const char *title, page_fill_fn *fill,
		     json_object *subject);

/* All zeros lets everything pass. */
struct filter {
	char *text; /* NULL if there is none */
	struct query query;
};

/* A text that is wrong leaves the filter as it was. */
int filter_set(struct filter *filter, const char *text, struct error *err);
void filter_clear(struct filter *filter);

/* A title of two parts, followed by the filter if there is one. The caller owns it. */
char *filter_title(const struct filter *filter, const char *name, const char *detail) ALLOCATES;

/* Takes the text as it now stands; "" drops it. */
typedef int filter_fn(void *context, const char *text, struct error *err);

/* Opens the line on which a filter or a search is typed. It takes effect with each key. */
void filter_line_open(struct frame *frame, const char *text, const char *hint, filter_fn *apply,
		      void *context);
