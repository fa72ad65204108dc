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

/* Parses the file of that name among the user's settings. If there is none, it has no root. */
int document_load_users(struct document *document, const char *name, struct error *err);

/* Puts "FILE:LINE: PATH" in front of an error, and returns -1. */
int document_blame(const struct document *document, const char *path, struct error *err);

/* Blames the value at `path` unless it has that type. */
int document_expect(const struct document *document, const char *path, json_object *value,
		    json_type type, struct error *err);

/* Blames the unknown `key` at `path`, and suggests the nearest of those that are `known`. */
int document_refuse_key(const struct document *document, const char *path, const char *key,
			const struct strv *known, struct error *err);

/* What an object or a list may hold: an array of these, which ends in one with no key. */
struct schema {
	const char *key;	     /* "*" stands for any key, and "[]" for an item of a list */
	json_type type;		     /* json_type_null allows any */
	const struct schema *within; /* NULL if it can hold anything */
	int (*check)(const char *text, struct error *err); /* of the value; for "*", of the key */
	void (*list_keys)(struct strv *keys); /* appends the row's keys, in place of `key` */
};

/* clang-format off */
#define SCHEMA(...) (const struct schema[]){ __VA_ARGS__, { 0 } }
/* clang-format on */

/* Checks that the value at `path` has that type, and blames the first thing in it that is wrong. */
int document_check(const struct document *document, const char *path, json_object *value,
		   json_type type, const struct schema *within, struct error *err);

/* Makes `part` the object under one key, with its lines. It has no root if there is none. */
void document_part(const struct document *document, const char *key, struct document *part);

void document_free(struct document *document);
