/* Several tries at one task: forks, and one prompt given to several agents. */
#pragma once

#include "paddock/client/client.h"

/* Starts a detached fork, as client_ops' plan_fork has it. `name` may be NULL, and `launch` has no
 * plan. */
int tries_fork(const struct client *client, const struct run *run, int64_t from, const char *prompt,
	       const char *name, struct launch launch, char id[RUN_ID_SIZE], struct error *err);

/*
 * Gives a prompt to each of `agents`, by the plan that `choose` makes of the user's other choices.
 * All are planned before any starts. Appends the ids of those that have.
 */
typedef int plan_choose_fn(void *context, struct plan *plan, struct error *err);
int tries_start(const struct client *client, const struct strv *agents, const char *prompt,
		const char *after, plan_choose_fn *choose, struct launch launch, struct strv *ids,
		struct error *err);

/* Appends the ids of those that try the run's task, it included, each by its latest run. */
void tries_list(const struct client *client, const struct run *run, struct strv *ids);

/* Ends the other tries, and puts them away. Appends their names. */
int tries_pick(const struct client *client, const struct run *run, struct strv *others,
	       struct error *err);
