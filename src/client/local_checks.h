/* How the work of this machine's runs stands. client_ops has the contracts of the first four. */
#pragma once

#include "paddock/client/client.h"

bool local_is_survey_due(const struct client *client, const struct run *run);
int local_survey(const struct client *client, struct run *run, struct error *err);
int local_check(const struct client *client, const struct run *run, const struct check_order *order,
		struct check_record *record, struct error *err);
bool local_last_check(const struct client *client, const struct run *run,
		      struct check_record *record);

/* For after anything that may have changed the run's standing. */
void local_survey_again(const struct client *client, const struct run *run);
