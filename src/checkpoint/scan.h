/* Stores a run's files as they are on disk, reading only what has changed since the last scan. */
#pragma once

#include "moments.h"
#include "paddock/checkpoint/history.h"

/* All zeros will do. */
struct scan_options {
	int64_t guide;	  /* a tree whose folders stay kept, even if they now look rebuilt */
	bool spares_disk; /* where a copy would take much of what is free, a link will do */
	struct scan_progress progress;
	struct strv *unkept; /* gets the whole paths of what could not be kept; or NULL */
};

/* Sets the history's base and git folder, for a run that is being launched. */
void scan_base(struct history *history, bool has_inherited, struct scan_progress progress);

/* Returns how the run's files stand now, as a moment with no number that is not yet saved. */
struct moment scan_run(struct history *history, struct scan_options options);

/* Returns the tree of the user's own files, which a run in review mode sees below its own. */
int64_t scan_users_files(struct history *history);
