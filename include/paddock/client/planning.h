/* From what a user asked for to a plan that a keeper can carry out. */
#pragma once

#include "paddock/client/policies.h"

/*
 * Checks and notes one option of `run` by its long name. An error does not name the option, so that
 * each front end can do that in its own terms.
 */
int plan_set(struct plan *plan, const char *option, const char *value, struct error *err);

/* Whether that option, which lies over the policy, has been noted. */
bool plan_has_choice(const struct plan *plan, const char *option);

/* Sets the workspace and the cwd. A workspace that is already set is taken exactly. */
int plan_find_workspace(struct plan *plan, struct error *err);

/* Finds the workspace, and the policy that the plan would have there. */
int plan_find_policy(struct plan *plan, struct layers *layers, struct error *err);

/*
 * Then sets the plan from that policy, with every path checked and made absolute. A trial
 * takes any workspace, and adds a notice for each path that it passes over.
 */
int plan_adopt(struct plan *plan, const struct layers *layers, bool is_trial, struct error *err);

/* plan_find_policy() and plan_adopt(), for a plan that has its command. Nothing is created. */
int plan_resolve(struct plan *plan, struct error *err);

/*
 * Checks the path, and adds it to a plan whose workspace is known. A policy's file serves many
 * workspaces, so a path of its that does not exist is passed over, with a notice if it `tells`; a
 * flag's is an error.
 */
int plan_add_path(struct plan *plan, const struct policy_value *setting, bool tells,
		  struct error *err);

/* Whether its mode goes with its walls and its limits. */
int plan_check_mode(const struct plan *plan, struct error *err);

/* Adds a notice for each secret that this environment lacks. */
void plan_note_unset_secrets(struct plan *plan);

/* Whether the run has an API key of its agent's, behind the gateway or as a secret. */
bool plan_has_agents_key(const struct plan *plan);

/* Takes back each use of that option. */
void plan_drop_choice(struct plan *plan, const char *option);

/* For a plan of Paddock's own, which must have walls: takes Landlock if the user has made that the
 * default. */
int plan_take_users_walls(struct plan *plan, struct error *err);
