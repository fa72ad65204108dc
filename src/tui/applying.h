/* Asks whether to apply a run's changes, undo that or discard them; and does it. */
#pragma once

#include "task.h"

enum settling { SETTLE_APPLY, SETTLE_UNDO, SETTLE_DISCARD };

/* Its owner sets all but the task, and settles that before it goes. All is borrowed. */
struct applying {
	struct frame *frame;
	const struct run *run;
	struct selection selection;
	enum settling what;
	void (*done)(void *context, bool has_succeeded);
	void *context;
	struct task task;
};

/* `shown` is the changeset that the user has in view. */
void applying_ask(struct applying *applying, json_object *shown);
