/* What a run hands over, and how much it has written. */
#pragma once

#include "paddock/base/json.h"

#define OUTBOX_LISTED_MAX 200

/*
 * Lists its files as {path, size, sha256}, hashing so many bytes at most. The last of a list that
 * is cut short has "more". The caller owns the result.
 */
json_object *outbox_list(int run_dir, int64_t hashed_bytes);

/*
 * Copies the file that is at `path` for a run whose root is `root`, in place of an earlier copy of
 * it and of nothing else. Returns its name there, for the caller to own.
 */
char *outbox_add(int run_dir, int root, const char *path, struct error *err);

/* The room that is taken by what has changed below a folder since a time. */
int64_t disk_used_since(int dir, int64_t since_ms);
