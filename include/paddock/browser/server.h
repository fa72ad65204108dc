/* What runs inside the run: it starts Chromium in narrower walls, and carries connections to it. */
#pragma once

#include "paddock/base/error.h"
#include "paddock/base/strv.h"

#define BROWSER_VARIABLE "PADDOCK_BROWSER"
#define BROWSER_SERVER_COMMAND "browser-server"
#define BROWSER_FOLDER "browser" /* in the outbox */
#define BROWSER_LOG "log" /* in its profile, which is browser-XXXXXX in the temporary folder */

/* What the server is told. All is borrowed. */
struct browser_orders {
	const char *folder; /* for downloads */
	const char *pin;    /* of the run's authority; or "" */
	struct strv closed; /* what Chromium must not read, even within the system's folders */
};

/* The server, whose stdin is the listener. It returns once Chromium has ended. */
int browser_serve(const struct browser_orders *orders, struct error *err);
