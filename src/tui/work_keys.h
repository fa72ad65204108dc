/* The keys that act on a run's work, and are the same in each view that shows that. */
#pragma once

#include "frame.h"

/* `act` hands the key to work_keys_press(). */
#define WORK_BINDINGS(act)                                                                         \
	BIND("M", NULL, act, "merge its work into your branch, or undo that", 'M'),                \
		BIND("S", NULL, act, "sync: bring your branch's new commits into it", 'S'),        \
		BIND("L", NULL, act, "land it by a pull request (PR), or update that", 'L'),       \
		BIND("V", NULL, act, "verify: run its check, or show why that has failed", 'V'),   \
		BIND("F", NULL, act, "send its agent the output of the failed check", 'F')

void work_keys_press(struct frame *frame, const char *run, struct keystroke key);

/* Sends its agent all the comments that wait. */
void work_keys_send_comments(struct frame *frame, const char *run);

/* Starts the bottom line with the keys that its standing calls for. */
void work_keys_hint(const struct run *run, struct pen *pen);

/* Asks for a prompt, and starts a fork from that checkpoint, or from CHECKPOINT_NOW. */
void forking_open(struct frame *frame, const char *run, int64_t from);
