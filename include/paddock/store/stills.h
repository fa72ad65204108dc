/*
 * screens/POSITION: a run's terminal as it stood at that position of the recording, from which
 * playing can start. It holds "COLUMNS ROWS", a newline, and the codes that draw it. Stills only
 * save time, and any may be missing.
 */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/store/recording.h"

#define STILLS_FOLDER "screens"
#define STILL_EVERY_BYTES MIB

/* Also removes those that lie in the recording's gap. `dir` is the run's folder. */
void still_save(int dir, int64_t position, struct window window, const struct buf *codes);

/* The position of the last at or before `position`; 0 if there is none. */
int64_t still_find(int dir, int64_t position);

/* The codes, for the caller to own; or NULL. */
char *still_load(int dir, int64_t position, struct window *window);
