/* Speaks to a forge through the user's own program for it, in their workspace at `top`. */
#pragma once

#include "paddock/model/landing.h"
#include "paddock/model/review.h"
#include "pull.h"

/* Comments, and in step with them the forge's ids. All zeros is none. */
struct forge_comments {
	struct review review;
	struct strv ids;
};

struct forge {
	const char *program;

	/* Returns what the program has printed, for the caller to own. `head` is the branch, or
	 * OWNER:BRANCH. */
	char *(*open)(const char *top, const struct pull *pull, const char *head,
		      const struct landing *text, bool is_draft, struct error *err);
	int (*edit)(const char *top, const struct pull *pull, const struct landing *text,
		    struct error *err);

	/* Sets its URL and its status, finding it by its branch if it has no URL yet. */
	int (*look)(const char *top, struct pull *pull, struct error *err);
	int (*list_comments)(const char *top, const struct pull *pull,
			     struct forge_comments *comments, struct error *err);
};

/* By its program; or with NULL, by a remote's address and by what is installed. */
const struct forge *forge_find(const char *program, const char *address, struct error *err);
