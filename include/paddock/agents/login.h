/*
 * An agent's logins, in logins/AGENT and logins/AGENT@ACCOUNT of the state folder. A run has one
 * such folder itself at INSIDE_LOGIN, where its clients read and refresh the login under their own
 * locks. Paddock does neither.
 */
#pragma once

#include "paddock/model/plan.h"

/* Appends those that have one. */
void login_list_accounts(const char *agent, json_object *profile, struct strv *accounts);

/* When it was last stored; 0 if there is none. `account` may be NULL. */
int64_t login_stored_ms(const char *agent, const char *account, json_object *profile);

/* What a run needs to find the login. It owns its strings. */
struct login {
	char *folder;	   /* to mount; NULL if the run needs none */
	char *variable;	   /* NAME=VALUE, by which the agent finds it; or NULL */
	struct strv links; /* below the home, by which it does so otherwise */
	bool is_stored;
};

/*
 * Clears a private home, at `home_path` on the host and at `inside` in the run, of all that could
 * be read there, and leads the agent to the folder.
 */
int login_prepare(struct login *login, const struct plan *plan, const char *home_path,
		  const char *inside, struct error *err);

/* After `paddock login`, for an agent that has put a file in the place of a link. */
void login_collect(const struct plan *plan, int home);
void login_free(struct login *login);

/* Removes it, and those that single homes have. */
int login_forget(const char *agent, const char *account, json_object *profile, struct error *err);
