/*
 * A run's history in its workspace's store, as this module sees it. Each scan that is kept is a
 * moment, and those with a number are its checkpoints. Runs in live mode share one place, so their
 * moments make one sequence, in which each says who is at work until the next.
 */
#pragma once

#include "paddock/model/checkpoint.h"
#include "paddock/model/run.h"
#include "paddock/store/state.h"
#include "tree.h"

#define PLACE_LIVE "live"
#define PLACE_SHARED "shared "	   /* and the path of a checkout that worktrees share */
#define WORKSPACE_LINK "workspace" /* in a store: tells other workspaces' runs whose it is */
#define NO_NUMBER (-1)

/* How a rewind stands. One that undoes another cannot be undone itself. */
enum rewind_state {
	REWIND_NONE,
	REWIND_STARTED,
	REWIND_DONE,
	UNDO_STARTED,
	UNDO_DONE,
	REWIND_UNDONE,
	REWIND_STATE_COUNT
};

struct moment {
	int64_t id;
	char run[RUN_ID_SIZE];
	bool is_own; /* of the history's run, and not of another in its place */
	int64_t tree;
	struct checkpoint shown;
	bool is_acting;	  /* the run, from here on */
	bool is_shared;	  /* a run without checkpoints may have been at work since the moment before
			   */
	int64_t until_ns; /* of an end that was noticed late: when it came */
	char *head;	  /* the commit that was checked out; or NULL */
	enum rewind_state rewind;
	int64_t result; /* the tree that the rewind makes of `tree` */
};

/* Oldest first. All zeros is an empty list. */
struct moments {
	struct moment *items;
	size_t count;
};

#define scoped_moment SCOPED(moment_free)
#define scoped_moments SCOPED(moments_free)

/* The folder of a tree that was last looked into. */
struct open_folder {
	char *path;
	struct entry entry;
	struct listing listing;
};

struct history {
	struct database db;
	struct state state; /* only its path */
	const struct run *run;
	int run_dir;
	const char *place;
	int64_t base;	   /* the tree from which its work began */
	bool is_base_late; /* the work had begun before that, in a run without checkpoints */
	char *git_folder;  /* of the workspace, if that lies outside it; or NULL */
	bool has_foreign;  /* a scan has met a file that an overlay cannot change */

	int64_t latest; /* the tree of its last moment, once that has been needed */
	struct open_folder base_folder, latest_folder;
};

/* Adds the run to the store, once `base` and `git_folder` are set. */
void history_register(struct history *history);

/* The path by which the user and the run know a file of a part. The caller owns it. */
char *history_path(const struct history *history, enum part part, const char *path) ALLOCATES;

/* Opens the folder that holds a part on disk in that mode, for the caller to own. Sets errno. */
int history_open_part(const struct history *history, enum run_mode mode, enum part part);

/* Whether that folder is only an upper layer, over what `base` has. */
bool history_is_on_overlay(const struct history *history, enum run_mode mode, enum part part);

/* Opens a part as the run sees it, to be written. `root` is as rewind_run() takes it. */
int history_open_writable(const struct history *history, enum part part, int root,
			  struct error *err);

/* Whether the run's mounts let it write at a path such as history_path() gives. */
bool mounts_allow_write(const struct run *run, const char *whole);

/* Replaces the list by the run's moments; `with_others`, also by all of each run that has worked
 * since its launch. */
void moments_load(struct history *history, bool with_others, struct moments *list);

/* The same for those of one run, which may be another. */
void moments_load_run(struct history *history, const char *id, struct moments *list);

/* The run's last moment, or its last with a number, for the caller to own. All zeros if it has
 * none. */
struct moment moment_last(struct history *history, bool is_numbered);

/* The index of the run's checkpoint `n`; or -1, with an error that says which there are. */
ptrdiff_t moments_find(const struct history *history, const struct moments *list, int64_t n,
		       struct error *err);

/* Gives it the run's next number, and counts the files that have changed since the last. */
void moment_number(struct history *history, struct moment *moment);

/* Adds it to the store, and sets its id. */
void moment_save(struct history *history, struct moment *moment);
void moment_set_rewind(struct history *history, struct moment *moment, enum rewind_state state);

/* The list takes the moment over. */
void moments_add(struct moments *list, struct moment moment);
void moment_free(struct moment *moment);
void moments_free(struct moments *list);
