/*
 * The state folder:
 *
 *   runs/ID/   a run's folder. It is runs/.ID while being made and while being removed.
 *   live/ID    the control socket of a run that has not been seen to end
 *   homes/     private homes: WORKSPACE, WORKSPACE.AGENT of an agent there, and @NAME
 *   trees      an empty file, in which each live run locks a byte for its workspace
 *   logins/    a folder for each agent that has been logged in
 *   trusted/   the copies of workspaces' policies that the user has trusted
 *   keys/      see keys.h
 *   grants/    see grants.h
 *   checkpoints/  a store for each workspace
 *   checkouts/ see workspace/shared.h
 *   images/    see images/images.h
 *   packages/  see layer.h
 *   sources/   what package managers and registries have said of where they download from
 *   queue/     see queue.h
 *   usage/     see usage.h
 *
 * A workspace goes by its base name and a hash of its path.
 */
#pragma once

#include "paddock/base/strv.h"
#include "paddock/model/plan.h"

struct state {
	char *path; /* with no symlink in it, once it exists */
	int runs;   /* -1 if nothing was ever run */
	int live;
};

#define STATE_INIT ((struct state){ .runs = -1, .live = -1 })
#define scoped_state SCOPED(state_close)

/* $PADDOCK_HOME, else the default. The caller owns every path that this header returns. */
char *state_path(void) ALLOCATES;
char *state_default_path(void) ALLOCATES;

/* The folder of the user's policy, profiles and themes. */
char *config_path(void) ALLOCATES;

/* state_open() makes nothing, and takes a missing folder for an empty one. */
int state_open(struct state *state, struct error *err);
int state_create(struct state *state, struct error *err);
void state_close(struct state *state);

/* Appends ids, oldest first: of all runs, or of those with a control socket. */
void state_list_runs(const struct state *state, struct strv *ids);
void state_list_live(const struct state *state, struct strv *ids);

char *state_run_path(const struct state *state, const char *id) ALLOCATES;

/*
 * Marks the workspace as in use for as long as the caller keeps `*claim` open. Returns whether
 * another live run works there already.
 */
bool state_claim_tree(const struct state *state, const char *workspace, int *claim);
bool state_tree_is_claimed(const struct state *state, const char *workspace);

/* Whether the state folder at that path has the run, published or not. */
bool state_has_run(const char *state, const char *id);

/* A workspace's store of checkpoints in that state folder; with NULL, the folder of all. */
char *state_checkpoints_path(const char *state, const char *workspace) ALLOCATES;

/* A name for what is kept about one workspace. */
char *state_workspace_key(const char *workspace) ALLOCATES;

/* The private home that a plan shares with others; NULL if it has one to itself. */
char *state_home_path(const struct state *state, const struct plan *plan);

/* Something else that the runs of one workspace share. */
char *state_kept_path(const struct state *state, const char *workspace, const char *name) ALLOCATES;
