/* What was decided in some runs, as their journals have it, to learn a policy from or try one on.
 */
#pragma once

#include "paddock/client/records.h"
#include "paddock/policy/judge.h"

/* All the requests of one run that asked for the same, and came out the same way. */
struct decision {
	struct subject subject;
	char *summary;
	size_t run; /* its index */
	bool is_allowed;
	enum decider by;
	bool is_cut; /* the journal has only its start, a mask, or a sign for what was no text */
	int64_t count;
};

struct decided_run {
	char id[RUN_ID_SIZE];
	char *cwd;
	struct rulebook book; /* that it started with */
	bool asks_nobody, has_granted;
	json_object *set_by; /* as its plan has it */
	int64_t uncounted;   /* requests that were allowed unasked, and are not in its journal */
};

/* All zeros is an empty one. */
struct decisions {
	struct decided_run *runs;
	struct decision *items;
	size_t run_count, count;
};

#define scoped_decisions SCOPED(decisions_free)

/*
 * Adds those of a run, named as for records_open(), that rules had a say in. One that is there
 * already is passed over.
 */
int decisions_add(struct decisions *decisions, const struct client *client, const char *word,
		  struct error *err);

/* As "allowed by you, 3 times". The caller owns it. */
char *decision_describe(const struct decision *decision) ALLOCATES;

void decisions_free(struct decisions *decisions);
