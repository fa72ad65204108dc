/* How a run's work stands: its size, its check, and how far it is from the user's branch. */
#pragma once

#include "paddock/base/fields.h"

#define FINGERPRINT_SIZE 17

enum check_state {
	CHECK_NONE,
	CHECK_RUNNING,
	CHECK_PASSED,
	CHECK_FAILED,
	CHECK_STALE,
	CHECK_STATE_COUNT
};

enum merge_state {
	MERGES_UNKNOWN,
	MERGES_CLEANLY,
	MERGES_WITH_CONFLICTS,
	MERGES_UNRESOLVED, /* a sync has left conflicts in the run */
	MERGES_DONE,	   /* it has been merged as it is */
	MERGE_STATE_COUNT
};

/* All zeros is none. */
struct pull_status {
	int64_t number;
	char state[8];	/* open, draft, merged or closed */
	char checks[8]; /* pass, fail or running; or none */
	bool is_behind; /* the run has changed since it was published */
};

/* All zeros until anybody has looked. What git ignores counts for nothing in it. */
struct standing {
	char fingerprint[FINGERPRINT_SIZE]; /* of its changes */
	int64_t files, added, removed;
	enum check_state check;
	int64_t behind; /* commits of the user's branch that it lacks */
	enum merge_state merges;
	struct pull_status pull;
};

extern const struct field standing_fields[], pull_status_fields[];

static inline bool standing_is_known(const struct standing *standing)
{
	return *standing->fingerprint;
}

/* A few words for a list, as "+12 -3", "pass", "2 behind, conflicts" and "#7 running"; or "". The
 * caller owns each. */
char *standing_size(const struct standing *standing) ALLOCATES;
const char *standing_check(const struct standing *standing);
char *standing_merge(const struct standing *standing) ALLOCATES;
