/* Starts a run. */
#pragma once

#include "paddock/client/client.h"
#include "paddock/store/recording.h"

struct launch {
	const struct plan *plan; /* resolved */

	/*
	 * The run's ends of pipes, borrowed; -1 for none. Without `output` it is detached. Without
	 * `errors` they go to `output`. A pty takes `output` and `input`.
	 */
	int output, errors, input;
	struct window window;
	bool bound; /* the run ends when the launcher's socket closes */

	void (*notice)(void *context, const char *text);
	void *context;
};

#define LAUNCH_DETACHED .output = -1, .errors = -1, .input = -1

/* Returns, once the command has started, a socket for feed_open(), and fills in the run's id. */
int client_launch(struct client *client, const struct launch *launch, char id[RUN_ID_SIZE],
		  struct error *err);
