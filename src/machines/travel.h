/*
 * On the near side: sends a repository's commits to a machine. What has been sent is noted in the
 * state folder, and only that can the machine's runs be taken to belong to:
 *
 *   travels/MACHINE/KEY.json  {workspace, branches, copies}; the key is the name of the
 * repository's copy there
 */
#pragma once

#include "call.h"

/* It owns all. All zeros is none. */
struct travel {
	char *key;
	char *workspace; /* here */
	struct strv branches;
	json_object *copies; /* by the id of a run there: {id, fingerprint} of the run here that
				holds a copy of its work */
};

#define scoped_travel SCOPED(travel_free)

/* Says whether the run works on a repository that was sent from here. */
bool travel_find(struct travel *travel, const struct far *far, const struct run *run);

/* Reads it again, for a change. Returns a lock, the caller's, to hold until that is saved. */
int travel_reload(struct travel *travel, const struct far *far, struct error *err);
int travel_save(const struct travel *travel, const struct far *far, struct error *err);

/* Brings each of its branches there up to date. */
int travel_refresh(const struct travel *travel, const struct far *far, struct error *err);

/* Sends the branch that the user is on, and what is uncommitted. Appends the options that start a
 * task on that. Returns a lock to hold until it has started, as the copy is on one branch at a
 * time. */
int travel_begin(const struct far *far, const char *workspace, struct progress progress,
		 struct strv *options, struct error *err);

bool is_commit_id(const char *text);

void travel_free(struct travel *travel);
