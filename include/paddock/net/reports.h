/* What a run's network tells the rest of its keeper. */
#pragma once

#include "paddock/base/json.h"

struct network_handlers {
	/* One connection has sent that much so far. */
	void (*sent)(void *context, int64_t bytes);
	/*
	 * Whether an agent is between its tool calls, so that what connects is its own doing. A
	 * line about a refusal would then only spoil its screen.
	 */
	bool (*is_agents_own)(void *context);

	/* A server has answered through a gateway. `report` is the body of a MSG_ANSWERED. */
	void (*answered)(void *context, json_object *report);
};

struct network_load {
	int64_t carried;    /* in all, both ways */
	bool awaits_answer; /* to something that it has sent */
};
