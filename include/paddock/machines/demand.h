/*
 * Machines that are made for one task. Each has a tender: a process that waits until the machine
 * has no live run and no user, fetches all that its runs have left, and only then removes it.
 */
#pragma once

#include "paddock/client/client.h"
#include "paddock/machines/machine.h"

/*
 * Makes a machine from a recipe, and waits until it is ready; or with a `key`, finds the one that
 * was made for that. Returns a lock, the caller's, against its removal.
 */
int demand_make(const struct client *here, const struct machine *recipe, const char *key,
		struct progress progress, struct machine *made, struct error *err);

/* The name of the machine for that key, for the caller to own. */
char *demand_name(const struct machine *recipe, const char *key) ALLOCATES;

/* The same lock, on one that has been made. */
int demand_hold(const struct machine *made, struct error *err);

/* Removes it now, as its tender would; or by force, whatever is lost. `here` is this machine's
 * client. */
int demand_retire(const struct client *here, const char *name, bool forces, struct error *err);
