/* The keys of a policy, but for its rules: one table. */
#pragma once

#include "paddock/base/strv.h"

enum key_shape { SHAPE_ONE, SHAPE_LIST, SHAPE_MAP };

/* When a workspace's file may set it without being trusted. */
enum key_tightens { TIGHTENS_NEVER, TIGHTENS_ALWAYS, TIGHTENS_IF_LOWER, TIGHTENS_IF_LATER };

struct policy_key {
	const char *path;
	const char *option; /* of `run`, by its long name; or NULL */
	enum key_shape shape;
	enum key_tightens tightens;
	const char *words; /* all that it takes, loosest first; or NULL */
	bool takes_numbers;
	char joiner; /* between a map's key and its value, as the option has them */
};

/* The list ends in one with no path. */
extern const struct policy_key policy_keys[];

const struct policy_key *key_by_path(const char *path);

/* NULL for an option that no policy can set. */
const struct policy_key *key_by_option(const char *option, const char *value);

/* The value in its proper spelling, for the caller to own; NULL if it is wrong. */
char *key_check(const struct policy_key *key, const char *value, struct error *err);

/* Whether putting `value` in place of `before`, which may be NULL, takes nothing from the walls. */
bool key_tightens(const struct policy_key *key, const char *before, const char *value);

/* The one of `words` that was meant, whatever its case, for the caller to own; or NULL. */
char *word_choose(const char *words, const char *typed, struct error *err);
