/*
 * Grants: patterns that a person has allowed beyond one request. Each is a file grants/ID.json in
 * the state folder, so that making and revoking need no lock.
 */
#pragma once

#include "paddock/model/request.h"
#include "paddock/store/state.h"

#define GRANT_ID_SIZE sizeof("g-3f2a91")

/* It holds for one run if it names one; else in one workspace if it names one; else everywhere. */
struct grant {
	char id[GRANT_ID_SIZE];
	enum request_kind on;
	char *match;
	char *run, *workspace;
	int64_t made_ms;
};

/* All zeros is an empty list. */
struct grants {
	struct grant *items;
	size_t count;
	struct strv unreadable; /* ids, which allow nothing */
};

#define scoped_grants SCOPED(grants_free)

/* Gives a new grant its id and time. */
void grant_stamp(struct grant *grant);
int grant_save(const struct state *state, const struct grant *grant, struct error *err);

/* The error's code is ENOENT if there is none with that id. */
int grant_revoke(const struct state *state, const char *id, struct error *err);

/* `run` and `workspace` may each be NULL. */
bool grant_holds(const struct grant *grant, const char *run, const char *workspace);

/* The caller owns the result. */
json_object *grant_to_json(const struct grant *grant);

/* Oldest first. */
void grants_load(const struct state *state, struct grants *grants);
void grants_revoke_run(const struct state *state, const char *run);
void grants_free(struct grants *grants);
