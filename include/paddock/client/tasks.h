/* Giving agents work: new tasks, further prompts and answers, and carrying on after an end. */
#pragma once

#include "paddock/client/client.h"

/* What an agent that has met a rate limit is told, unless a person has other words. */
#define GO_ON_TEXT "The rate limit has lifted. Go on where you stopped."

/* Appends the agents that are installed. The first is the one that a task gets by default. */
void tasks_list_agents(const struct client *client, struct strv *agents);

/*
 * Resolves a plan that has only what the user has chosen into that of a task. `after` is a word for
 * the run from whose result it is to start, or NULL.
 */
int task_plan(const struct client *client, struct plan *plan, const char *prompt, const char *after,
	      struct error *err);

/* Makes the plan's command the one that starts the profile's agent on the plan's task. */
void task_set_command(struct plan *plan, json_object *profile);

/* Gives the plan that name, with a number if a recent run has it. */
void task_name_apart(const struct client *client, struct plan *plan, const char *name);

/*
 * Starts an ended agent again in its conversation, or queues again a task that has never started.
 * `launch` has no plan. `prompt` may be NULL. Returns as client_ops' start_task does.
 */
int task_continue(const struct client *client, const struct run *run, const char *prompt,
		  struct launch launch, char id[RUN_ID_SIZE], struct error *err);

/* Appends the ids of those among the `latest` runs that were cut off and not restored, oldest
 * first. */
void tasks_list_cut_off(const struct client *client, size_t latest, struct strv *ids);

struct sending {
	const char *text;
	const int64_t *question; /* that it answers, as the run's status counts them; or NULL */
	bool awaits_lift;	 /* of its rate limit */
	bool wants_reply;
};

/* Returns, once its keeper has taken the text, the socket on which any reply will come. */
int task_send(const struct client *client, const struct run *run, struct sending sending,
	      struct error *err);

/* Sends a live agent a prompt, and returns 0; or continues an ended one with it, and returns 1. */
int task_tell(const struct client *client, const struct run *run, const char *text,
	      struct launch launch, struct error *err);

/* When an agent that has been sent a text which awaits the lift will get it. The caller owns the
 * sentence. */
char *task_describe_lift(const struct run *run) ALLOCATES;

/* Waits on that socket. Returns the reply, for the caller to own; or NULL if the turn has failed.
 */
char *task_await_reply(const struct run *run, int socket,
		       void (*notice)(void *context, const char *text), struct error *err);

/* The run counts as looked at until the caller closes the result, which may be -1. */
int task_view(const struct client *client, const struct run *run);

/* Slow, as a diff is. The files that an agent's run has changed, in a line, for the caller to own;
 * or NULL. */
char *task_describe_changes(const struct client *client, const struct run *run);
