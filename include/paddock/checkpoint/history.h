/*
 * Opens and reads a run's checkpoints. Here and in this module's other headers, `run_dir` is the
 * folder that holds the run's work, and a call may take long: a keeper or a dashboard leaves it to
 * a chore.
 */
#pragma once

#include "paddock/files/node.h"
#include "paddock/model/checkpoint.h"
#include "paddock/model/run.h"

struct history;

#define scoped_history SCOPED(history_close)

/* It borrows the run and its folder. The error's code is ENOENT if the run has taken none. */
struct history *history_open(const struct run *run, int run_dir, struct error *err);
/* The same for one that changes it, which waits for its turn. */
struct history *history_open_to_write(const struct run *run, int run_dir, struct error *err);
/* For a run that is being launched: it makes the store if need be, and has no checkpoint yet. */
struct history *history_create(const struct run *run, int run_dir, struct error *err);
void history_close(struct history **history);

int history_list(struct history *history, struct checkpoints *list, struct error *err);

/*
 * What stood at a path when the run's work began, which for a rerun is before its own launch. The
 * node lasts as long as the history, and is unknown if that was not kept.
 */
struct node history_base(struct history *history, const char *path);

/* Appends the names that the folder there had. */
void history_base_list(struct history *history, const char *path, struct strv *names);

/* What stood at a path when the run's files were last scanned, in the manner of history_base(). */
struct node history_latest(struct history *history, const char *path);

/* Appends the paths at which those two differ. */
void history_list_changed(struct history *history, struct strv *paths);

/* Follows a long scan. `report` may be NULL; it says whether to go on. */
struct scan_progress {
	bool (*report)(void *context, int percent, size_t files);
	void *context;
};
