/* The narrowest rules under which some runs would have asked nothing that was allowed. */
#pragma once

#include "paddock/client/decisions.h"

/* All zeros is an empty one. No text is inert. */
struct suggestion {
	struct rulebook book;
	struct strv *evidence; /* for each of its rules */
	struct strv left_out;  /* what it would still ask about, and why */
};

#define scoped_suggestion SCOPED(suggestion_free)

/* Together its rules allow nothing that any of the runs was denied. */
void suggestion_make(struct suggestion *suggestion, const struct decisions *decisions);

/* The same for one blocked call among those. Returns false if no rule had a say in that. */
bool suggestion_make_for_blocked(struct suggestion *suggestion, const struct decisions *decisions,
				 json_object *event);

/* Appends the lines of a policy file, with the evidence as comments. They are inert. */
void suggestion_write(const struct suggestion *suggestion, struct strv *lines);

void suggestion_free(struct suggestion *suggestion);
