/* Conveniences over json-c. Getters borrow from the object and tolerate NULL and wrong types. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/base/jsonscan.h"
#include "paddock/base/strv.h"

#include <json.h>

#define scoped_json SCOPED(json_release)

void json_release(json_object **object);

/* Parses exactly one object, if it passes json_check_size(). The caller owns the result. */
json_object *json_parse(const char *text, size_t length, struct error *err);

/* As json_parse(), at any size: for what Paddock wrote itself. */
json_object *json_parse_own(const char *text, size_t length, struct error *err);

/* Parses any one value that passes json_check() too; null is NULL. The caller owns it. */
int json_parse_value(const char *text, size_t length, json_object **value, struct error *err);

/* One line with every byte of its strings kept, for Paddock's own processes. Borrowed. */
const char *json_exact(json_object *object, size_t *length);

/*
 * Appends one line, with no newline, for files and for other programs: valid UTF-8, in which all
 * that is unsafe on a terminal is written as \u escapes.
 */
void json_append(struct buf *out, json_object *object);

/* Appends a character as one or two \u escapes. */
void json_append_escape(struct buf *out, uint32_t character);

/* Setters take over `value`. A NULL string sets nothing. */
void json_set(json_object *object, const char *key, json_object *value);
void json_set_string(json_object *object, const char *key, const char *value);
void json_set_buf(json_object *object, const char *key, const struct buf *value);
void json_set_int(json_object *object, const char *key, int64_t value);
void json_set_bool(json_object *object, const char *key, bool value);
void json_set_time(json_object *object, const char *key, int64_t wall_ms);
void json_set_strv(json_object *object, const char *key, const struct strv *list);

/* Sets a number with one decimal, whatever the locale. */
void json_set_tenths(json_object *object, const char *key, double value);

/* Adds every member of `from` to `object`. */
void json_merge(json_object *object, json_object *from);

/* Lays `over` on `object`: objects are blended, lists add up, and any other value is replaced. */
void json_blend(json_object *object, json_object *over);

/* json_count() and json_each() tolerate NULL. The items are borrowed. */
static inline size_t json_count(json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

#define json_each(item, array)                                                                     \
	for (size_t item##_at = 0; item##_at < json_count(array) &&                                \
				   ((item) = json_object_array_get_idx((array), item##_at), true); \
	     item##_at++)

/* Borrowed: the object under that key, which is added if there is none. */
json_object *json_part(json_object *object, const char *key);

/* Cuts each string within it to about `most` bytes, saying there how much is left out. */
void json_abridge(json_object *value, size_t most);

const char *json_string(json_object *value, const char *fallback);
json_object *json_member(json_object *object, const char *key); /* of any type */
json_object *json_get(json_object *object, const char *key, json_type type);
const char *json_get_string(json_object *object, const char *key, const char *fallback);
int64_t json_get_int(json_object *object, const char *key, int64_t fallback);
bool json_get_bool(json_object *object, const char *key);
int64_t json_get_time(json_object *object, const char *key);

/* Appends the strings of an array, and says whether it was an array of nothing else. */
bool json_get_strv(json_object *object, const char *key, struct strv *list);
