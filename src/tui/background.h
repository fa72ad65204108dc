/* Work on a run that goes on whichever view is open, and ends in a line or a page. */
#pragma once

#include "task.h"

/*
 * Runs in a chore. `launch` is for an agent that has to be continued. It sets the "line" to say,
 * and "isBad" if that is bad news.
 */
typedef int background_fn(const struct client *client, struct run *run, struct launch launch,
			  json_object *result, struct error *err);

/* `doing` is said meanwhile, with the run's name after it. One that `is_brief` is waited for at the
 * end. */
void background_start(struct frame *frame, const char *run, background_fn *act, const char *doing,
		      bool is_brief);

/* Gives a run an order, and then says `line` or what has gone wrong. Another machine is not waited
 * for. */
void background_order(struct frame *frame, const struct run *run, struct order order,
		      const char *line);

/* A launch for work in a chore, whose notices join the "notes" of its result. */
struct launch launch_noting(json_object *result);

/* Gives up the rest of such work. What a keeper does for it goes on. */
void background_settle(void);
