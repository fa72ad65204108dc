/*
 * Takes a live run's checkpoints and does its rewinds, in chores, one at a time. Calls wait for
 * theirs, and if one fails a person is asked. Before its start, and in a run that takes no
 * checkpoints, it lets everything go on at once.
 */
#pragma once

#include "paddock/checkpoint/inspection.h"
#include "paddock/model/part.h"

struct checkpointer_handlers {
	/* Whether changes to the workspace are now taken to be the run's. */
	bool (*is_acting)(void *context);
	/* A rewind is over, and the run that was paused for it is about to go on. */
	void (*rewound)(void *context);
	/* After each scan. If this sets off mounting, the calls that wait go on only after that. */
	void (*inspected)(void *context, const struct inspection *found);
};

struct checkpointer;

extern const struct part_type checkpointer_part;

/* Checkpoint 0 has been taken, and could not keep the paths in `unkept`. */
struct checkpointer *checkpointer_open(const struct part_context *with, const struct strv *unkept,
				       const struct checkpointer_handlers *handlers, void *context);

/* Whether it has been started, in a run that takes checkpoints. */
bool checkpointer_is_on(const struct checkpointer *checkpointer);

/* Whether it has taken the last checkpoint, and with that done the last inspection. */
bool checkpointer_has_last(const struct checkpointer *checkpointer);

/* Lets whatever waited go on; with a `refusal`, it must not. May be called before the wait returns.
 */
typedef void go_on_fn(void *owner, const char *refusal);

/* Takes one before an allowed request takes effect. */
void checkpointer_before(struct checkpointer *checkpointer, const struct request *request,
			 go_on_fn *go_on, void *owner);

/* Takes one at the end of a turn. */
void checkpointer_after_turn(struct checkpointer *checkpointer, go_on_fn *go_on, void *owner);

/* For when the run may have started or stopped acting. `go_on` may be NULL. */
void checkpointer_update(struct checkpointer *checkpointer, go_on_fn *go_on, void *owner);

/* The run is acting for as long as that process lives. */
void checkpointer_follow(struct checkpointer *checkpointer, pid_t pid);

/* Drops the waits of an owner that is going. */
void checkpointer_forget(struct checkpointer *checkpointer, const void *owner);

/* There may be room now: withdraws what a person is being asked, and tries again. */
void checkpointer_retry(struct checkpointer *checkpointer);

/* Something that changes the run's files while it is held still, as a rewind does. */
struct alteration {
	bool awaits_call; /* it waits until no tool call is under way */

	/* In a chore, on the terms of rewind_run(). What it adds to `result` reaches the client. */
	int (*work)(const struct part_context *with, json_object *order, json_object *result,
		    struct error *err);

	/* It has succeeded. Returns what the agent is to be told, for the caller to own; or NULL.
	 */
	char *(*done)(void *owner, json_object *order, json_object *result);
};

/*
 * Takes over a client's socket, on which it answers with any "problem", and the result packed. With
 * no `alteration` the order is a MSG_REWIND.
 */
void checkpointer_alter(struct checkpointer *checkpointer, int socket, json_object *order,
			const struct alteration *alteration, void *owner);

/* Takes one now, if files have changed, unless a tool call is under way. */
void checkpointer_catch_up(struct checkpointer *checkpointer, go_on_fn *go_on, void *owner);

/* Whether the run is being held for an alteration. */
bool checkpointer_is_rewinding(const struct checkpointer *checkpointer);

/* What the agent has yet to be told of a rewind, for the caller to own; or NULL. */
char *checkpointer_take_note(struct checkpointer *checkpointer);

/* Acts on an inspection that somebody else has made, as on those after its own scans. */
void checkpointer_take_findings(const struct checkpointer *checkpointer, json_object *findings);

/* Tells the journal and the user of what an inspection has disarmed. */
void report_disarmed(const struct part_context *with, const struct strv *lines);
