/* Whole trees of files. Neither function follows a symlink below the path that it is given. */
#pragma once

#include "paddock/base/error.h"

/*
 * Removes `name` and all below it, whatever the depth and the modes: a run may have made them.
 * A name that does not exist is no error.
 */
int tree_remove(int dir, const char *name, struct error *err);

/* Copies the file or folder at `source` to the new `name` in `dir`. */
int tree_copy(const char *source, int dir, const char *name, struct error *err);
