/* Making connections. All of this blocks, and so is a chore's work. */
#pragma once

#include "paddock/net/door.h"
#include "paddock/policy/rule.h"

/* All is borrowed. */
struct dial {
	const char *host;
	int port;
	const struct rulebook *rules;
	const struct strv *hosts; /* NAME:ADDRESS */
	struct inside inside;
	bool is_users_choice; /* so it may lead to a private address */
};

/*
 * Connects to an allowed host. The result has the socket and its "address"; or, if the name leads
 * only where the run may not go, a "refusal" and the "rule", if one is behind that.
 */
chore_work_fn dial_out;

/* Connects to a port on the run's loopback. */
chore_work_fn dial_in;

/* Returns a socket to the first of the addresses that answers, and sets `*chosen` to its index. */
int dial_race(const struct address *addresses, size_t count, int port, size_t *chosen);

#define DIAL_ADDRESSES_MAX 16

/* Returns how many it found, or -1. */
int dial_resolve(const char *host, struct address addresses[DIAL_ADDRESSES_MAX], struct error *err);
