/*
 * A run's headless Chromium. The keeper listens at its address, and at the first connection starts
 * a server in the run, which starts Chromium in narrower walls and carries connections to it.
 */
#pragma once

#include "paddock/model/part.h"
#include "paddock/net/network.h"

#define BROWSER_VARIABLE "PADDOCK_BROWSER"
#define BROWSER_SERVER_COMMAND "browser-server"
#define BROWSER_FOLDER "browser" /* in the outbox */
#define BROWSER_LOG "log" /* in its profile, which is browser-XXXXXX in the temporary folder */

/* Starts Paddock's own program with those words in the run, inside its walls, cgroup and filter. */
typedef int helper_start_fn(void *context, const struct strv *words, const int stdio[3],
			    struct error *err);

struct browser;

extern const struct part_type browser_part;

/* For a run whose plan asks for one. It adds to the run's mounts and environment. */
struct browser *browser_open(const struct part_context *with, struct network *network,
			     struct interior *interior, helper_start_fn *start, void *context,
			     struct error *err);

/* Once the run's network exists, and before its command does. */
int browser_listen(struct browser *browser, struct error *err);

/* What the server is told. All is borrowed. */
struct browser_orders {
	const char *folder; /* for downloads */
	const char *pin;    /* of the run's authority; or "" */
	struct strv closed; /* what Chromium must not read, even within the system's folders */
};

/* The server, whose stdin is the listener. It returns once Chromium has ended. */
int browser_serve(const struct browser_orders *orders, struct error *err);
