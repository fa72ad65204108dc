/* What each source opens, and which requests are for it. */
#pragma once

#include "paddock/model/source.h"
#include "paddock/policy/policy.h"

/* Says whether it has added any: a host that the user's own rule on "net" allows by name is left as
 * it is. */
bool source_add_rules(const struct source *source, struct rulebook *book, bool downloads,
		      bool lends);

/* Adds a rule that allows one pattern on HTTP, for that source's sake. */
void source_allow(const struct source *source, struct rulebook *book, const char *pattern);

/* Whether a request, as its input has it, is one for that source. If so, returns how closely it
 * fits; else 0. */
size_t source_fit(const struct source *source, json_object *request);
