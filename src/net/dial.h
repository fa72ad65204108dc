/* Making connections. All of this blocks, and so is a chore's work. */
#pragma once

#include "paddock/model/part.h"
#include "paddock/wire/chore.h"

/* All is borrowed. */
struct dial {
	const struct part_context *with;
	const char *host;
	int port;
	bool is_users_choice; /* so it may lead to a private address */
	const char *sort; /* else the one sort of those that it may lead to, as address_special()
			     has it; or NULL */
};

/*
 * Connects to an allowed host. The result has the socket and its "address"; or, if the name leads
 * only where the run may not go, a "refusal" and the "rule", if one is behind that.
 */
chore_work_fn dial_out;

/* Connects to a port on the run's loopback. */
chore_work_fn dial_in;
