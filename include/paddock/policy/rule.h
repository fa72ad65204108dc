/* Rules, and books of them. All zeros is an empty rule, and a book that allows everything. */
#pragma once

#include "paddock/kinds/kinds.h"

/* In order of strictness. */
enum action { ACTION_ALLOW, ACTION_ASK, ACTION_DENY, ACTION_COUNT };

extern const char *const action_names[ACTION_COUNT];

struct rule {
	uint64_t sieve;
	enum request_kind on;
	enum action action;
	bool forwards;
	bool is_fallback;  /* it counts only where no other matches, and loosens no default */
	bool is_untrusted; /* so it counts only where it makes a decision stricter */
	struct command_pattern command;
	struct name_pattern name;
	void *regex; /* compiled; or NULL */

	/* As written; each may be NULL. They are borrowed from `written`. */
	const char *match, *command_text, *regex_text, *reason, *source;
	const char *function; /* of a rule that stands for one, as functions.h has it */
	json_object *written;
};

struct rulebook {
	struct rule *rules;
	size_t count;
	enum action defaults[RULED_KINDS]; /* by kind_of_default() */
};

#define scoped_rulebook SCOPED(rulebook_free)

/*
 * Adds the rule that `written` describes, keeping a reference. Its words must be in lower case
 * already. On failure `*field` is the key at fault.
 */
int rulebook_add(struct rulebook *book, json_object *written, const char **field,
		 struct error *err);

/* Adds a rule that allows `match`, which may be "TOOL: COMMAND" or "FUNCTION(): COMMAND". */
int rulebook_allow(struct rulebook *book, enum request_kind on, const char *match,
		   const char *source, struct error *err);

/* As a plan carries it. The caller owns the result. */
json_object *rulebook_to_json(const struct rulebook *book);
int rulebook_from_json(struct rulebook *book, json_object *object, struct error *err);

/* Whether anything of that kind could be asked about or denied. */
bool rulebook_restricts(const struct rulebook *book, enum request_kind kind);

/* The first rule on HTTP that names that host and port, whatever else it says; or NULL. */
const struct rule *rulebook_find_http(const struct rulebook *book, const char *host, int port);

/* Drops all but the first `count` rules. */
void rulebook_truncate(struct rulebook *book, size_t count);
void rulebook_free(struct rulebook *book);

/* What it matches, in a few words. The caller owns the result. */
char *rule_describe(const struct rule *rule) ALLOCATES;

/*
 * A pattern to offer for a grant, which the caller owns; NULL if no grant could answer the subject.
 * `rule` is the one that asks, or NULL.
 */
char *subject_suggest(const struct subject *subject, const struct rule *rule);

/* The searches of one decision share an allowance of work, which this renews. */
void rules_renew_allowance(void);

/* Returns `in_doubt` once the allowance is spent. */
bool rule_regex_matches(const struct rule *rule, const char *text, bool in_doubt);
