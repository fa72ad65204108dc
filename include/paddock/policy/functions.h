/*
 * The functions that a policy offers to code. Each is a rule on "host" that matches only its own
 * calls, and is written with its "function", "description", "argv" and "cwd".
 */
#pragma once

#include "paddock/policy/policy.h"

int functions_read(struct policy *policy, const struct document *document, json_object *list,
		   bool is_trusted, struct error *err);

/* The last of that name, as it is written; or NULL. `rules` is as a plan carries them. Borrowed. */
json_object *functions_find(json_object *rules, const char *name);

/* Lists them as {name, description}. The caller owns the result. */
json_object *functions_list(json_object *rules);
