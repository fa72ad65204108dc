/* A policy: layers laid over each other, weakest first. All zeros is one with no layer at all. */
#pragma once

#include "paddock/policy/document.h"
#include "paddock/policy/rule.h"

#define SOURCE_BUILT_IN "built-in"

/* A key's value, or one item of its list. */
struct policy_value {
	const struct run_setting *key;
	char *value;
	char *source;
	char *below; /* the single value whose place it has taken; or NULL */
};

struct policy {
	struct policy_value *settings;
	size_t count;
	struct rulebook book;
	json_object *credentials; /* by their variables, each with its "source"; or NULL */
	struct strv withheld;	  /* what an untrusted file asked for in vain */
};

#define scoped_policy SCOPED(policy_free)

/* Lays down the built-in layer, in which a run on a pty waits longer for a person. */
void policy_begin(struct policy *policy, bool has_pty);

/* As setting_check(), but it also checks a place that the value would allow. */
char *policy_check_value(const struct run_setting *key, const char *value, struct error *err);

/* Lays one value over what is there. An error does not name the key. */
int policy_set(struct policy *policy, const struct run_setting *key, const char *value,
	       const char *source, bool is_trusted, struct error *err);

/* Lays a whole file over what is there. */
int policy_add(struct policy *policy, const struct document *document, bool is_trusted,
	       struct error *err);

/* The value in force for a key that has one, or NULL. */
const struct policy_value *policy_get(const struct policy *policy, const char *path);

/* The last NAME or NAME=VALUE for that variable, under a key that starts with `path`; or NULL. */
const char *policy_find_variable(const struct policy *policy, const char *path, const char *name);

static inline bool policy_value_is_flag(const struct policy_value *setting)
{
	return str_after(setting->source, "--") != NULL;
}

/* A preset's text, or NULL. */
const char *policy_preset(const char *name);

/* Appends the names of all presets. */
void policy_list_presets(struct strv *names);

void policy_free(struct policy *policy);
