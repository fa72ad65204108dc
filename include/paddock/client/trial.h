/* Tries a policy on the decisions of the past. */
#pragma once

#include "paddock/client/decisions.h"
#include "paddock/policy/policy.h"

/*
 * Lists what would have come out otherwise had `policy`, read from the file at `path`, been laid
 * over each run's own, in place of the rules that the file had then. `path` may be NULL. Each is an
 * object with run, kind, summary, count, action, by, was, wouldBe and perhaps rule. The caller owns
 * the list.
 */
json_object *trial_run(const struct decisions *decisions, const struct policy *policy,
		       const char *path);

/* One of those in a line, which is not inert, for the caller to own. */
char *trial_describe(json_object *change) ALLOCATES;
