/* What has been published of a run's work. It owns its strings, and all zeros is nothing. */
#pragma once

#include "paddock/model/standing.h"

struct pull {
	char *remote, *branch;
	char *target; /* the branch there that it asks to be merged into */
	char *forge;  /* the program that speaks to that: gh or glab */
	char *url;    /* NULL until the request has been opened */
	struct pull_status status;

	char *commit;	   /* the last that was made for it */
	char *base, *head; /* as struct work then had them */
	bool is_pushed;
	char fingerprint[FINGERPRINT_SIZE]; /* of the changes that were last pushed */
};

extern const struct field pull_fields[];

#define scoped_pull SCOPED(pull_free)

void pull_free(struct pull *pull);
