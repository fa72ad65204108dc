/*
 * What is kept for each key of a sandbox that stays, as keys/DIGEST.json: its "run", the
 * "fingerprint" of that run's plan, and the "wish" from which the plan was made.
 */
#pragma once

#include "paddock/base/json.h"
#include "paddock/store/state.h"

/* Waits for the lock on opening that key, which lasts until key_unlock(). */
int key_lock(const struct state *state, const char *key, struct error *err);
void key_unlock(int *lock);

/* NULL if there is none. The caller owns the result. */
json_object *key_load(const struct state *state, const char *key);
int key_save(const struct state *state, const char *key, json_object *record, struct error *err);

/* Forgets the key, if it leads to that run. */
void key_forget(const struct state *state, const char *key, const char *run_id);

/* For a sandbox that goes with its folder, which then cannot say why it ended. */
void key_note_idle(const struct state *state, const char *key, const char *run_id);
bool key_has_idled(json_object *record);
