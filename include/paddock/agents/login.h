/*
 * An agent's one login, in logins/AGENT of the state folder. Only `paddock login` makes it. Each
 * home has a copy, and whichever is newer replaces the other, so a refreshed token reaches them
 * all.
 */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/store/state.h"

/* Says whether the home has a login afterwards. */
bool login_sync(const struct state *state, const struct plan *plan, int home);

/* When it was last stored; 0 if there is none. */
int64_t login_stored_ms(const struct state *state, const struct plan *plan);

int login_remove_copy(const struct plan *plan, int home, struct error *err);

/* Removes it, and the copies in all homes. */
int login_forget(const struct state *state, const struct plan *plan, struct error *err);
