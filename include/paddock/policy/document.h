/* The text of a policy: JSON as people and their editors write it. */
#pragma once

#include "paddock/base/json.h"

#define DOCUMENT_MAX_BYTES ((size_t)1 << 20)

/* All zeros is an empty one. */
struct document {
	char *name;
	json_object *root;
	json_object *lines; /* of each value, by its path, such as "rules[0].action" */
};

#define scoped_document SCOPED(document_free)

/* An error names the file and the line. */
int document_parse(struct document *document, const char *name, const struct buf *bytes,
		   struct error *err);

/* Puts "FILE:LINE: PATH" in front of an error, and returns -1. */
int document_blame(const struct document *document, const char *path, struct error *err);

void document_free(struct document *document);
