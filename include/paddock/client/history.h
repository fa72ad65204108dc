/* The requests of the past that needed a person, to try a pattern on before it is granted. */
#pragma once

#include "paddock/client/client.h"
#include "paddock/kinds/subject.h"

struct precedent {
	struct subject subject;
	char *summary;
	char *workspace;
	char id[REQUEST_ID_SIZE];
	bool was_allowed, was_denied; /* by a person */
};

/* All zeros is an empty one. */
struct history {
	struct precedent *items; /* those that a person denied come first */
	size_t count;
};

/* Reads a bounded stretch of the latest runs' journals. */
void history_load(struct history *history, const struct client *client, enum request_kind kind);

/*
 * Fills `found`, which has room for all, with those that a grant of the pattern would have matched
 * in `workspace`, or in any if that is NULL. Returns how many, or -1 if it is no pattern.
 */
int history_match(const struct history *history, enum request_kind kind, const char *pattern,
		  const char *workspace, const struct precedent **found, struct error *err);

/* How often a person has allowed just that in `workspace`, this request included. */
int history_count_allowed(const struct history *history, const struct request *request,
			  const char *workspace);

void history_free(struct history *history);
