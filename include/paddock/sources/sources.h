/*
 * The user's registries, remotes and forges: which they are, the rules that open them for
 * downloads, and the logins that are lent for them. Nothing that a run can write is believed, or
 * executed.
 */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/model/source.h"
#include "paddock/policy/policy.h"

/*
 * Finds those that the policy's settings call for, and adds their rules. Commands that no longer
 * need the host stop being forwarded. Unless it `waits` for the package managers, it has only what
 * they have said lately. Returns whether they have yet to be asked.
 */
bool sources_settle(struct sources *sources, struct policy *policy, const char *workspace,
		    bool waits);

/* Finds the registries again, and asks the package managers too, which takes a second or two. */
void sources_ask_tools(struct sources *sources, const struct plan *plan);

/* A registry has named another place for its files or its API. That is kept for later runs. Returns
 * it, if it is new. */
struct source *sources_add_lead(struct sources *sources, size_t registry, const char *address,
				const char *sort);

/* Blocks, and changes the environment, so it is a chore's work. Returns the value of a header, the
 * caller's; or NULL. */
char *source_find_login(const struct source *source, const struct plan *plan);

/* Appends what of that value must be masked. */
void login_list_secrets(const char *login, struct strv *secrets);

/* A chore's work too. What a command of the user's prints, for the caller to own; or NULL. */
char *sources_ask_helper(const char *command, const struct plan *plan, struct error *err);
