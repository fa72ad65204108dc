/*
 * Keeps a run's pins, masks and stand-ins in place. The kernel drops a mount when the host replaces
 * the file under it, as git and editors do, and the run would then see the new file unguarded.
 * Chores do the mounting, one at a time. If a guard cannot be mounted, the run is killed.
 */
#pragma once

#include <signal.h>

#include "paddock/model/part.h"
#include "paddock/sandbox/layout.h"

/* The process gets this when a file appears beside a masked one, and calls guards_look_soon(). */
#define GUARDS_SIGNAL SIGIO

enum guards_work {
	GUARDS_IDLE,
	GUARDS_MOUNTING,  /* the run's calls must wait */
	GUARDS_REPAIRING, /* and its processes must stand still, where they can be frozen */
};

typedef void guards_work_fn(void *context, enum guards_work work);

struct guards;

extern const struct part_type guards_part;

struct guards *guards_open(const struct part_context *with, guards_work_fn *working, void *context);

/* Takes note of the guards in the layout with which the run has started. */
void guards_watch(struct guards *guards, const struct layout *layout);

/* Mounts again any that is lost. */
void guards_look(struct guards *guards);
void guards_look_soon(struct guards *guards);

/* Mounts more in the live run. */
void guards_add(struct guards *guards, const struct layout *more);

/* For one that has moved with its folder. */
void guards_follow(struct guards *guards, const char *from, const char *to);

/* `failure` is NULL if all went well. */
typedef void guards_done_fn(void *owner, const struct error *failure);

/* Takes a stand-in away, and leaves the real file read-only. `done` is always called. */
void guards_uncover(struct guards *guards, const char *path, guards_done_fn *done, void *owner);

/*
 * Makes `name` below `folder` read-only, and pins the folders between. The run may move them
 * meanwhile, so ask guards_has_fixed() once `done` is called.
 */
void guards_fix(struct guards *guards, const char *folder, const char *name, guards_done_fn *done,
		void *owner);
bool guards_has_fixed(const struct guards *guards, const char *folder, const char *name);

/* No `done` is called for this owner any more. */
void guards_forget(struct guards *guards, const void *owner);

/* Keeps in place those that another has mounted. */
void guards_adopt(struct guards *guards, const struct layout *more);

/* Stops that, as they have been taken away. */
void guards_drop(struct guards *guards, const struct layout *gone);
