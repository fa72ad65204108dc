/* An agent's files as the user has them, outside any run. */
#pragma once

#include "paddock/model/plan.h"

#define USER_FILE_MAX_BYTES ((size_t)64 << 20)

/*
 * Where the user has a file that a profile names, for the caller to own; or NULL. For `paddock
 * login`, and in a trial, there is never one.
 */
char *user_file_find(const struct plan *plan, json_object *profile, const char *name);

/* As UTF-8. The caller owns the result. */
char *user_file_read(const char *path, const struct plan *plan, struct error *err);

/* It may have comments. The caller owns the result. */
json_object *user_file_read_json(const char *path, const struct plan *plan, struct error *err);

/* The value of an option such as --settings: JSON, or the path of a file of it. */
json_object *user_file_read_option(const char *value, const struct plan *plan, struct error *err);

/* A text in a profile's "provider", which says where in those files to look. Borrowed. */
static inline const char *provider_text(json_object *profile, const char *key, const char *fallback)
{
	return json_get_string(json_get(profile, "provider", json_type_object), key, fallback);
}

/* Whether a run of that plan could change what the path leads to. */
bool user_file_is_writable(const char *path, const struct plan *plan);
