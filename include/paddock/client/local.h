/* The client of this machine's runs. */
#pragma once

#include "paddock/client/client.h"
#include "paddock/policy/judge.h"

/*
 * Opens `client` on the state folder that the environment names now, in place of whatever it was
 * open on. A missing folder counts as an empty one, and is not made.
 */
int local_open(struct client *client, struct error *err);

/* Makes its state folder, if that is missing. */
int local_create(struct client *client, struct error *err);

/* Whether it has a run or a queued task of that id. */
bool local_has_run(const struct client *client, const char *id);

/* The state folder of a client that was opened so. Borrowed. */
const char *local_state_path(const struct client *client);

/* Judges as a new run in `workspace` would, with the stored grants. The ruling may borrow from
 * `grants`. */
struct ruling local_judge(const struct client *client, const struct rulebook *book,
			  const char *workspace, const struct subject *subject,
			  struct rulebook *grants);

/*
 * Appends the toolchains that a run started in the current folder would be given, and a line for
 * each link of theirs that would lead nowhere.
 */
void local_list_toolchains(struct strv *brought, struct strv *dangling);
