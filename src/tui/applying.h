/* Asks whether to apply a run's changes, undo that or discard them; and does it. */
#pragma once

#include "task.h"

enum settling { SETTLE_APPLY, SETTLE_UNDO, SETTLE_DISCARD };

/* Its owner sets the first six, which are borrowed, and settles the task before it goes. */
struct applying {
	struct frame *frame;
	const struct run *run;
	struct selection selection;
	enum settling what;
	void (*done)(void *context, bool has_succeeded);
	void *context;
	struct task task;
	bool was_live;
	char *digest; /* of what the user was asked about; its owner frees it */
};

/* `shown` is the changeset that the user has in view. */
void applying_ask(struct applying *applying, json_object *shown);
