/* Rules and stored grants, taken together. */
#pragma once

#include "paddock/policy/judge.h"
#include "paddock/store/state.h"

/* Whom grants may be for. All is borrowed; the last two may be NULL. */
struct grantee {
	const struct state *state;
	const char *run, *workspace;
};

/* Adds those that hold for it. They are read afresh, so revoking one reaches live runs. */
void granted_load(const struct grantee *grantee, struct rulebook *grants);

/* Loads `grants` only if the rules would ask. The ruling may borrow from it. */
struct ruling judge_with_grants(const struct rulebook *book, const struct grantee *grantee,
				const struct subject *subject, struct rulebook *grants);
