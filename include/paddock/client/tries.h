/* Several tries at one task: forks, and one prompt given to several agents. */
#pragma once

#include "paddock/client/client.h"

/* Starts a detached fork, as client_ops' plan_fork has it. `name` may be NULL, and `launch` has no
 * plan. */
int tries_fork(const struct client *client, const struct run *run, int64_t from, const char *prompt,
	       const char *name, struct launch launch, char id[RUN_ID_SIZE], struct error *err);

/* All is borrowed. */
struct tries_order {
	const struct strv *agents; /* with none, the usual one gets it */
	const char *prompt;
	const char *after; /* as task_plan() has it */

	/* Sets in a plan what else the user has chosen. */
	int (*choose)(const void *chooser, struct plan *plan, struct error *err);
	const void *chooser;
};

/* Starts a task for each agent. All are planned before any starts. Appends the ids of those that
 * have. */
int tries_start(const struct client *client, const struct tries_order *order, struct launch launch,
		struct strv *ids, struct error *err);

/* Appends the ids of those that try the run's task, it included, each by its latest run. */
void tries_list(const struct client *client, const struct run *run, struct strv *ids);

/* Ends the other tries, and puts them away. Appends their names. */
int tries_pick(const struct client *client, const struct run *run, struct strv *others,
	       struct error *err);
