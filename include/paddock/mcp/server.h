/* The Model Context Protocol, on stdin and stdout, for one sandbox. */
#pragma once

#include "paddock/client/jobs.h"

/* What it offers beyond the usual tools. */
struct mcp_offer {
	bool allows_shell;

	/* Sets in a task's plan the options that it is served with; NULL if it may lead none. */
	int (*choose)(const void *chooser, struct plan *plan, struct error *err);
	const void *chooser;
};

/* Serves until stdin ends, or a signal says to. The box is named, and not yet opened. */
int mcp_serve(struct box *box, struct mcp_offer offer, struct error *err);
