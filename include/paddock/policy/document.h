/* The text of a policy: JSON as people and their editors write it. */
#pragma once

#include "paddock/base/json.h"
#include "paddock/base/strv.h"

#define DOCUMENT_MAX_BYTES ((size_t)1 << 20)

/* All zeros is an empty one. */
struct document {
	char *name;
	json_object *root;
	json_object *lines; /* of each value, by its path, such as "rules[0].action" */
	char *folder;	    /* in which its file lies; NULL if it has none */
};

#define scoped_document SCOPED(document_free)

/* An error names the file and the line. */
int document_parse(struct document *document, const char *name, const struct buf *bytes,
		   struct error *err);

/* Puts "FILE:LINE: PATH" in front of an error, and returns -1. */
int document_blame(const struct document *document, const char *path, struct error *err);

/* Each blames the value at `path`: unless it has that type; and for its key, which is not known. */
int document_expect(const struct document *document, const char *path, json_object *value,
		    json_type type, struct error *err);
int document_refuse_key(const struct document *document, const char *path, const char *key,
			const struct strv *known, struct error *err);

void document_free(struct document *document);
/* Makes `part` the object under one key, with its lines. It has no root if there is none. */
void document_part(const struct document *document, const char *key, struct document *part);
