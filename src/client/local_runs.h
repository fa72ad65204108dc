/* This machine's runs. client_ops has the contract of each function that stands in its table. */
#pragma once

#include "paddock/client/client.h"
#include "paddock/store/state.h"

static inline struct state *local_state(const struct client *client)
{
	return client->data;
}

/* Opens a run's own folder, for the caller to own. The error's code is ENOENT if there is none. */
int local_open_folder(const struct client *client, const char *id, struct error *err);

/* Makes a run lost, working out from the files in `dir` what its keeper would have written down. */
void reconstruct_lost_run(struct run *run, int dir);

/* Loads a run that is ending until it has ended. Its keeper lets go of its folder only then. */
int local_await_end(const struct client *client, struct run *run, int64_t patience_ms,
		    struct error *err);

#define END_PATIENCE_MS 60000

/*
 * For when an order has failed with `err`. A keeper that is ending takes none, so if that is why,
 * this waits and loads the run into `ended`. Else it fails with that error.
 */
int local_outwait(const struct client *client, const struct run *run, struct run *ended,
		  struct error *err);

/* Whether a run's folder holds changes, even if a part of them is missing. */
bool local_has_changes(int dir);

/* Says where they have gone, and returns -1. */
int local_explain_absence(const struct run *run, int dir, struct error *err);

/* Opens the folder of a run that has a workspace, and still has its work; or says why it has none.
 */
int local_open_work(const struct client *client, const struct run *run, struct error *err);

/*
 * Takes over a MSG_REWIND or a MSG_ALTER, and sets `*result` as chore_do() does. The keeper does
 * it, so that a client which dies leaves the run neither paused nor half changed.
 */
int local_ask_to_alter(const struct client *client, const struct run *run, json_object *order,
		       struct progress progress, json_object **result, struct error *err);

/* Has a live run take a checkpoint, if its files have changed and it is between two calls. */
void local_catch_up(const struct client *client, const struct run *run);

/* Waits for a MSG_SURVEY to be done. */
int local_ask_for_survey(const struct client *client, const struct run *run, bool is_checkpoint,
			 struct error *err);

/* The plan that runs an ended run's check on a copy of its work. */
int local_plan_check(const struct run *run, struct plan *plan, struct error *err);

/* Fails if an apply was interrupted, so that no new run may take over the work in `dir`. */
int local_check_last_apply(const struct run *run, int dir, struct error *err);

void local_list(const struct client *client, bool all, struct strv *ids);
int local_watch(const struct client *client);
int local_load(const struct client *client, const char *id, struct run *run, struct error *err);
char *local_successor(const struct client *client, const char *id);
int local_launch(const struct client *client, const struct launch *launch, char id[RUN_ID_SIZE],
		 struct error *err);
int local_plan_rerun(const struct client *client, const struct run *run, const struct strv *command,
		     struct plan *plan, struct error *err);
int local_connect(const struct client *client, const char *id, int patience_ms, struct error *err);
int local_open_records(const struct client *client, const char *id, const char *job,
		       struct error *err);
int local_remove(const struct client *client, const struct run *run, struct error *err);
bool local_remove_damaged(const struct client *client, const char *id);
int local_plan_continue(const struct client *client, const struct run *run, struct plan *plan,
			struct error *err);
int local_plan_fork(const struct client *client, const struct run *run, int64_t from,
		    const char *prompt, struct plan *plan, struct error *err);

/* Checks the paths of a plan that was made a while ago. */
int local_check_again(struct plan *plan, struct error *err);

/* Borrowed: the path of the terminal for its notices; or NULL. */
const char *launch_terminal(const struct launch *launch);
