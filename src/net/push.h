/* What a push over HTTP would do to each ref. Git's protocol does not say whether one is forced, so
 * the commits are read. */
#pragma once

#include "paddock/model/run.h"
#include "paddock/wire/chore.h"

/* All is borrowed. */
struct push {
	const struct run *run;
	json_object *commands; /* each has old, new and ref */
};

/* The result has a request's operations, refs and commits. What cannot be shown to lose nothing
 * counts as forced. */
chore_work_fn push_examine;
