/* What has been published of a run's work. It owns its strings, and all zeros is nothing. */
#pragma once

#include "paddock/model/standing.h"

struct pull {
	char *remote, *branch;
	char *target; /* the branch there that it asks to be merged into */
	char *forge;  /* the program that speaks to that: gh or glab */
	char *url;    /* NULL until the request has been opened */
	struct pull_status status;

	/* The commit that was last pushed; and as they then were, those of struct work. */
	char *commit;
	char *base, *head, *tree;
	char fingerprint[FINGERPRINT_SIZE];
};

extern const struct field pull_fields[];

#define scoped_pull SCOPED(pull_free)

void pull_free(struct pull *pull);
