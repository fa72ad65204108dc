/*
 * A kind of request: all that differs between one and another. model/kinds.h lists them, and for
 * each WORD a file in src/kinds/ defines `WORD_kind`.
 */
#pragma once

#include "paddock/kinds/pattern.h"
#include "paddock/kinds/subject.h"
#include "paddock/model/request.h"

enum fact_weight { FACT_PLAIN, FACT_CENTRAL, FACT_WARNING, FACT_HEARSAY, FACT_ADDED, FACT_REMOVED };

/* Of a line of a patch, by its first character. */
static inline enum fact_weight fact_weight_of_mark(char mark)
{
	if (mark == '+')
		return FACT_ADDED;
	return mark == '-' ? FACT_REMOVED : FACT_HEARSAY;
}

/* A label of "" goes on from the line before. The text is not inert. */
typedef void fact_fn(void *context, const char *label, enum fact_weight weight, const char *text);

/* Lists each line, with the label on the first. */
static inline void facts_list(const char *label, enum fact_weight weight, const struct strv *lines,
			      fact_fn *take, void *context)
{
	for (size_t i = 0; i < lines->count; i++)
		take(context, i == 0 ? label : "", weight, lines->items[i]);
}

/* How a request is put to a person. */
struct wording {
	const char *headline;	 /* follows "Wants to" */
	const char *consequence; /* follows its summary, as "would run outside the sandbox" */
};

/* A rule's "match", where that is not a pattern for a command. */
struct name_pattern {
	const char *text; /* as written, and borrowed; NULL if the rule has none */
	struct place_pattern place;

	/* Of a rule on HTTP. */
	struct strv methods;	/* none for any */
	char *path, *operation; /* globs; the second may be NULL */
};

void name_pattern_free(struct name_pattern *pattern);

/* A subject, or one command in it, made ready to try many rules on. It borrows from the subject. */
struct candidate {
	const struct subject *subject;
	bool is_part; /* a command that was found in its shell text, or behind a wrapper */
	struct command_line line; /* with no program if it is no command */
	uint64_t sieve;
	struct place place;
	const char *special; /* what its address is, if only a rule that names that can open it */
	const char *family;  /* of a tool */
};

/* Only `wording`, `summarise` and `list_facts` must be set. */
struct kind {
	/* Its card. */

	struct wording wording;
	/* Changes that to fit one request. */
	void (*reword)(const struct request *request, struct wording *wording);
	/* What it asks for in a line, such as "git push origin", for the caller to own. */
	char *(*summarise)(const char *tool_name, json_object *input);
	/* Lists what it asks for, in full. */
	void (*list_facts)(const struct request *request, fact_fn *take, void *context);
	bool can_send; /* things out, so its card names the secrets that the run could read */

	/* Once it has been judged, and before it is shown or kept: hides what looks like a secret.
	 */
	void (*mask)(json_object *input);

	/* Its line in the journal: cuts what is too long to keep. */

	void (*abridge)(json_object *input);

	/* Its subject, and the patterns of rules and grants. */

	/* Fills in a subject from a request. NULL for a kind that only a person can decide. */
	void (*read)(struct subject *subject, const char *tool_name, json_object *input);

	/* Fills in what `matches` needs in a candidate. */
	void (*prepare)(struct candidate *candidate);

	/* Checks a rule's "match". */
	int (*compile)(struct name_pattern *pattern, struct error *err);

	/*
	 * Whether "match" fits; `loose` is set for a rule that objects. NULL if "match" is a
	 * pattern for the command.
	 */
	bool (*matches)(const struct name_pattern *pattern, const struct candidate *candidate,
			bool loose);

	/* The text that a regex searches, for the caller to own. NULL for the command or the
	 * subject's text. */
	char *(*spell)(const struct candidate *candidate);

	/*
	 * A pattern to offer for a grant, for the caller to own; or NULL. `asking` is the pattern
	 * of the rule that asks, or NULL. A kind without this function takes no grants.
	 */
	char *(*suggest)(const struct subject *subject, const struct command_pattern *asking);

	/*
	 * Appends to `rules` an object for each rule that it takes to allow just this, with the
	 * keys that say what it matches. It appends none if no rule could. Returns what else they
	 * allow, or NULL.
	 */
	const char *(*narrow)(const struct subject *subject, json_object *rules);

	/*
	 * The pattern of a grant on HTTP that would allow only downloads from its host, for the
	 * caller to own; or NULL.
	 */
	char *(*offer_downloads)(const struct subject *subject);

	/* Sets a rule's keys from a grant's pattern, if that holds more than a "match". */
	void (*split_grant)(const char *pattern, json_object *rule);

	bool names_tool;     /* so a rule may have a "command", for the text of a shell tool */
	bool can_forward;    /* its rules may say "forward" */
	bool gates_children; /* each command that it starts is judged by itself */
};

/* A request of the kind "net", for the caller to own. */
struct request net_request(const char *host, int port);

/* The "match" of a rule for just that method and path, or with NULLs for all downloads there. The
 * caller owns it. */
char *http_pattern(const char *host, int port, const char *method, const char *path) ALLOCATES;

/* Fails if no request's operation could match that. */
int http_check_operation(const char *glob, struct error *err);

/* For the kinds whose subjects name a host and a port. */
void place_prepare(struct candidate *candidate);
