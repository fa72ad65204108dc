/* What a change to a repository's settings amounts to. */
#pragma once

#include "paddock/base/strv.h"
#include "paddock/git/config.h"

struct git_change {
	struct strv lines; /* "- key = value" and "+ key = value" */

	/* It touches only branches' upstreams and remotes, and gives git nothing new to execute. */
	bool is_inert;
};

/* Says whether git may be pointed at a local repository there: it would run its hooks. */
typedef bool git_place_fn(void *context, const char *path);

/* False if either text is not one that git would read. The caller frees the lines. */
bool git_compare(struct git_change *change, const char *before, const char *after,
		 git_place_fn *is_safe, void *context);
