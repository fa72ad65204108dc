/* What a push over HTTP would do to each ref. Git's protocol does not say whether one is forced, so
 * the commits are read. */
#pragma once

#include "paddock/model/run.h"
#include "paddock/wire/chore.h"

/* All is borrowed. */
struct push {
	const struct run *run;
	json_object *question; /* with its operations, and commands: each has old, new and ref */
	const char *remote;    /* its name; or NULL */
};

/* The result has a request's operations, refs, commits and those that are lost. What cannot be
 * shown to lose nothing counts as forced. */
chore_work_fn push_examine;
