/*
 * Decides an agent's attention from all that is known of it. No source is enough alone: hooks say
 * nothing of Esc or of errors and can be killed, a transcript comes late, and a screen can be one
 * that no pattern fits. It does no I/O, and all times are handed in, by the clock that is awake.
 */
#pragma once

#include "paddock/model/run.h"

enum failure { FAILURE_NONE, FAILURE_RETRIED, FAILURE_FINAL };

struct evidence {
	/* What its owner keeps up to date. */
	enum hook_state hook;
	bool has_request;  /* that waits for a person */
	bool has_question; /* the agent has called a tool that asks its user */
	bool has_prompt;   /* one waits to be typed */
	bool is_held;	   /* its turn is not over until a check is */
	bool is_in_view;
	int64_t printed_ms; /* when it last printed */
	int64_t stirred_ms; /* that, but for echoes; or used the CPU or the network */
	int64_t alive_ms;   /* when its work last moved on, which a spinner does not show */
	int64_t pressed_ms; /* when a person last pressed a key */
	int64_t escaped_ms; /* one that interrupts, such as Esc */
	int64_t stall_ms;   /* how long it may go without moving on */
	enum failure failure;

	/* The screen. */
	struct screen_reading screen;
	bool knows_working, knows_ready; /* its patterns have matched at some time */
	int64_t resting_ms;		 /* since when it has been ready and not working; or 0 */
	int64_t covered_ms;		 /* since when it has been neither; or 0 */
	int64_t asking_ms;		 /* since when it has shown a question; or 0 */

	/* The turn. */
	bool is_open;	     /* by the hooks or the transcript */
	int64_t opened_ms;   /* when they last said so */
	int64_t expected_ms; /* it has been given a prompt, and counts as working until then */
	bool has_helpers;    /* sub-agents, which work on after it has stopped */
	bool was_shown;	     /* as working, on the screen */
	bool is_real;	     /* and no mere start-up or spinner */
	bool was_interrupted;
	bool owes_stop; /* it has ended, and its hook has yet to say so */

	/* What follows from these. */
	bool works;
	bool was_busy;	   /* with that or with a prompt, at the last decision */
	bool has_finished; /* its last turn, and was not interrupted */
	bool is_unseen;	   /* the end of its last turn */
	int64_t turns;
};

/* Takes over what `reading` owns. */
void evidence_see(struct evidence *evidence, const struct screen_reading *reading, int64_t now_ms);

/* It has been given a prompt, and has so long to show that. */
void evidence_expect(struct evidence *evidence, int64_t now_ms, int64_t patience_ms);

/* It has taken a prompt or made a call. */
void evidence_open(struct evidence *evidence, int64_t now_ms);

enum ending { ENDING_BY_HOOK, ENDING_BY_TRANSCRIPT, ENDING_INTERRUPTED, ENDING_WITH_HELPERS };

void evidence_close(struct evidence *evidence, enum ending ending);

/* Moves on to the present. */
enum attention evidence_decide(struct evidence *evidence, int64_t now_ms);

void evidence_free(struct evidence *evidence);
