/* Finds the layers of a policy on disk, and keeps the copies that a user has trusted. */
#pragma once

#include "paddock/model/source.h"
#include "paddock/policy/policy.h"

#define WORKSPACE_POLICY ".paddock.json"

enum trust { TRUST_NO_FILE, TRUST_WITHHELD, TRUST_GIVEN, TRUST_OUTDATED, TRUST_ORPHANED };

/* The policy for a plan's choices, with where it came from. All zeros is an empty one. */
struct layers {
	struct policy policy;
	struct strv names;	/* of the files and presets, weakest first */
	enum trust trust;	/* in the workspace's file */
	json_object *profile;	/* of the plan's agent, if it has one */
	json_object *variables; /* that the agent takes from its own settings */
	struct sources sources;
	bool waits_for_managers; /* may be set beforehand; see sources_settle() */
	bool asks_managers;
};

#define scoped_layers SCOPED(layers_free)

/* For a plan whose workspace, if it has one, has been found. */
int layers_load(struct layers *layers, const struct plan *plan, struct error *err);

/* What a user should hear about the workspace's file, or NULL. The caller owns it. */
char *layers_notice(const struct layers *layers);
void layers_free(struct layers *layers);

/* Checks the workspace's file and, unless `is_trial`, keeps a copy. Appends what trust brings. */
int trust_give(const char *workspace, bool is_trial, struct strv *withheld, struct error *err);
int trust_withdraw(const char *workspace, struct error *err);
