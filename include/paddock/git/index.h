/* Looks a path up in git's index, without running git. */
#pragma once

#include <stdbool.h>

/*
 * Whether git looks for changes at or below `path`, which is relative to the work tree `top`.
 * It says no for an index of version 4, whose names are compressed.
 */
bool git_index_watches(const char *top, const char *path);
