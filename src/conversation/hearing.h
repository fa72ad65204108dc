/*
 * Makes evidence of all that is heard of an agent, and keeps what it has said and spent. All of
 * that comes from inside the run, in any order.
 */
#pragma once

#include "evidence.h"
#include "follower.h"

struct hearing {
	/* For its owner too. */
	struct evidence evidence;
	struct accounts accounts;
	struct follower follower;
	int64_t touched_ms;   /* by a key or a resize, which it may echo */
	bool is_out_of_focus; /* the terminal of whoever is attached */

	const struct part_context *with;

	/* By the wall clock, as a transcript's lines are: one that is older than these is stale. */
	int64_t opened_ms, closed_ms, failed_ms, said_ms;

	char *said, *failure; /* the last of each, masked; or NULL */
	char *earlier_lines;  /* on the screen as the last turn ended; or NULL */
	bool has_replied;     /* in this turn */
	int64_t failed_bytes; /* of the request that a server has turned down */
};

/* An agent that goes on from another run starts with what that last said. */
void hearing_open(struct hearing *hearing, const struct part_context *with);

void hearing_take_hook(struct hearing *hearing, enum moment moment, json_object *body);

/* The body of a gateway's MSG_ANSWERED. */
void hearing_take_status(struct hearing *hearing, json_object *report);

void hearing_take_output(struct hearing *hearing);

/* What a person has typed; with no `length`, a resize. */
void hearing_take_keys(struct hearing *hearing, const char *keys, size_t length);

/* Returns the turn's reply or its error, borrowed; or NULL. */
const char *hearing_end_turn(struct hearing *hearing);

/* For the caller to own; or NULL. `asked` is the question of a tool that is being called, or NULL.
 */
char *hearing_last_message(const struct hearing *hearing, enum attention attention,
			   json_object *asked, struct strv *choices);

void hearing_close(struct hearing *hearing);
