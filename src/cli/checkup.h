/* What `doctor` finds out about agents. */
#pragma once

#include "paddock/client/client.h"

enum verdict { FINE, WEAK, BROKEN };

/* Takes over `detail`. */
typedef void finding_fn(void *context, const char *check, enum verdict verdict, char *detail);

/* Tells of each that is installed: its version, and its logins. */
void checkup_list_agents(finding_fn *report, void *context);

/* Starts one against a scripted model, in a run that leaves nothing. */
int checkup_try_agent(const struct client *client, const char *agent, finding_fn *report,
		      void *context, struct error *err);
