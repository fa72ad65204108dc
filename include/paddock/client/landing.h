/* The steps from a task's work to merged work that take more than one of a client's operations. */
#pragma once

#include "paddock/client/client.h"

/* Each `launch` here has no plan, and is for an ended agent that has to be continued. */

/* Syncs, and has its agent asked to resolve any conflicts. */
int task_sync(const struct client *client, const struct run *run, struct launch launch,
	      struct sync_result *result, struct error *err);

/* Sends its agent the output of the last check, if that has failed. Returns as task_tell() does. */
int task_send_failure(const struct client *client, const struct run *run, struct launch launch,
		      struct error *err);

/* Sends all comments as one prompt, and removes them. Returns how many. */
int task_send_comments(const struct client *client, const struct run *run, struct launch launch,
		       struct error *err);

struct merge_order {
	struct landing_order landing;
	bool forces;	/* so neither a check nor a turn is waited for */
	bool is_in_row; /* so it is synced in any case */
};

/* Fails if its agent is at work, unless that is forced. */
int task_check_rest(const struct run *run, bool forces, struct error *err);

/* Syncs and checks as far as that is needed, and merges. A preview does neither. */
int task_merge(const struct client *client, struct run *run, const struct merge_order *order,
	       struct launch launch, struct landing *landing, struct error *err);
