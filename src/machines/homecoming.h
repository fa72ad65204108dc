/*
 * Lands the work of a far run whose repository was sent from here. The work is unpacked in a run of
 * this machine's, its copy, which has walls and no network. What lands is that run's, with every
 * check that any run's work gets. A run on a repository of the machine's own lands there. client.h
 * has the contracts.
 */
#pragma once

#include "paddock/client/client.h"

int homecoming_follow_pull(const struct client *client, const struct run *run, struct error *err);
int homecoming_review(const struct client *client, const struct run *run,
		      const struct review_order *order, struct review *review, struct error *err);
int homecoming_sync(const struct client *client, const struct run *run, struct progress progress,
		    struct sync_result *result, struct error *err);
int homecoming_merge(const struct client *client, const struct run *run,
		     const struct landing_order *order, struct landing *landing, struct error *err);
int homecoming_publish(const struct client *client, const struct run *run,
		       const struct landing_order *order, struct landing *landing,
		       struct error *err);
int homecoming_apply(const struct client *client, const struct run *run,
		     const struct selection *selection, struct outcome *outcome, struct error *err);

/* Brings its copy up to date, and returns 1; or 0 if its repository was not sent from here. */
int homecoming_bring(const struct client *client, const struct run *run, struct error *err);
