/* Gets a notice to the user, in the ways that their settings name. */
#pragma once

#include "paddock/model/request.h"
#include "paddock/model/run.h"
#include "paddock/policy/settings.h"

/* All is borrowed. */
struct notice {
	const struct run *run;
	const char *event, *text;
	const struct request *request; /* or NULL */
};

/* So that a run cannot start the user's command without end. All zeros is none so far. */
struct notice_pace {
	int64_t spent_ms; /* until when those so far would have lasted, at the lasting pace */
};

void notice_count(struct notice_pace *pace);

/* How long the next must wait; 0 or less if it need not. */
int64_t notice_rest_ms(const struct notice_pace *pace);

/* Starts the "noticeCommand", if there is one. It fails if the run could have changed what that
 * runs. */
int notice_run_command(const struct settings *settings, const struct notice *notice,
		       struct error *err);

/* `terminal` is a path, or NULL. */
void notice_ring(const struct settings *settings, const char *terminal, const char *text);
