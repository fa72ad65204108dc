/* What an MCP server offers beyond the usual tools. */
#pragma once

#include "paddock/model/plan.h"

struct mcp_offer {
	bool allows_shell;

	/* Sets in a task's plan the options that it is served with; NULL if it may lead none. */
	int (*choose)(const void *chooser, struct plan *plan, struct error *err);
	const void *chooser;
};
