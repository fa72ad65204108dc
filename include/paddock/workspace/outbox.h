/* The files that a run hands over. */
#pragma once

#include "paddock/base/json.h"
#include "paddock/base/strv.h"

#define OUTBOX_LISTED_MAX 200

/*
 * Lists its files as {path, size, sha256}, hashing so many bytes at most. The last of a list that
 * is cut short has "more". The caller owns the result.
 */
json_object *outbox_list(int run_dir, int64_t hashed_bytes);

/*
 * Copies the file that is at `path` for a run whose root is `root`, in place of an earlier copy of
 * it and of nothing else. Returns its name there, for the caller to own. If `within` is given, the
 * file must lie in one of those folders.
 */
char *outbox_add(int run_dir, int root, const struct strv *within, const char *path,
		 struct error *err);
