/* A subject is a request as rules see it. */
#pragma once

#include "paddock/base/strv.h"
#include "paddock/model/kinds.h"

#define SIGNING_PROGRAM "paddock-sign" /* stands for a signature, in rules on host commands */

/* It owns its strings; all zeros is an empty one. */
struct subject {
	enum request_kind kind;
	bool is_flagged; /* so only a person can allow it */

	/* Of an exec or a host command. The first word is the program. */
	struct strv argv;
	char *resolved;

	char *name; /* of a host, a tool or a function */
	int port;
	bool is_lookup;	   /* of the host's records */
	char *text;	   /* a tool's shell text, or else what it works on */
	bool only_looks;   /* its shell text can do no more than list, search and read, within walls
			    */
	struct strv paths; /* where a file tool's paths lead */
	unsigned patches;  /* what its patch does, as model/patch.h has it */

	/* Of an HTTP request, whose `text` is its path. */
	char *method;
	char *query; /* or NULL */
	struct strv operations;
	bool is_any_download; /* it stands for all from its host */
};

#define scoped_subject SCOPED(subject_free)

/* Whether both ask for the same thing. */
bool subject_equals(const struct subject *one, const struct subject *other);

/* The text, borrowed, that it hands to a shell; or NULL. */
const char *subject_shell_text(const struct subject *subject);

void subject_free(struct subject *subject);

/* "bash", "read", "search", "write" or "edit", if a tool of that name is one of those; or NULL. */
const char *tool_family(const char *name);
