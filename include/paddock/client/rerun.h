/* The plan that starts an ended run again. */
#pragma once

#include "paddock/client/client.h"

/*
 * It keeps the policy that the run had, and its paths are checked afresh. `command` takes the place
 * of the run's if it has words.
 */
int plan_rerun(struct plan *plan, const struct client *client, const struct run *run,
	       const struct strv *command, struct error *err);
