/*
 * What one front end keeps of another machine's runs, so that looking at them never waits. It is a
 * folder mirrors/XXXXXX in the state folder, which goes with the front end:
 *
 *   ID/summary.json   as index.h makes it
 *   ID/blocked.jsonl  its latest blocked calls
 *   ID/...            its journal, output and usage, while somebody holds a lock on ID
 *   live/ID           empty
 *
 * Nothing that is written here is trusted, and it is bounded.
 */
#pragma once

#include "paddock/base/json.h"

#define MIRROR_ENDED_RUNS 200 /* the latest */
#define MIRROR_SUMMARY "summary.json"
#define MIRROR_BLOCKED "blocked.jsonl"
#define MIRROR_LIVE "live"

/* Makes one, and removes those whose front ends have died. Returns it open and locked, and sets
 * `*path`; both are the caller's. */
int mirror_make(const char *state, char **path, struct error *err);

int mirror_put_summary(int mirror, json_object *summary, struct error *err);
void mirror_drop(int mirror, const char *id);

/* For the caller to own; or NULL. */
json_object *mirror_read_summary(int mirror, const char *id);

/* Appends ids, oldest first. */
void mirror_list(int mirror, bool all, struct strv *ids);

void mirror_add_blocked(int mirror, const char *id, json_object *event);

/* Whether a file of a run's folder, by its path there, is one that is mirrored. */
bool mirror_takes_record(const char *name);

/* Writes as news of a run's records says. `*written` counts the room that they take. */
int mirror_put_record(int mirror, const char *id, json_object *news, const struct buf *bytes,
		      int64_t *written, struct error *err);

/* Removes all but its summary and blocked calls. */
void mirror_drop_records(int mirror, const char *id);
