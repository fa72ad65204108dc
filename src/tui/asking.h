/* Two small dialogs: one that takes a text, and one that takes a yes. */
#pragma once

#include "frame.h"

/* All but `context` is only borrowed for the call that opens it. */
struct asking {
	const char *title;
	const char *about; /* lines that stand above */
	const char *hint;  /* while no text has been typed */
	const char *verb;  /* for its key */
	const char *draft; /* the name among the frame's drafts for a text that was not taken */

	/* With an error the dialog stays. `text` is NULL for a yes. */
	int (*take)(void *context, const char *text, struct error *err);
	void *context;
};

void asking_for_text(struct frame *frame, struct asking asking);
void asking_for_yes(struct frame *frame, struct asking asking);
