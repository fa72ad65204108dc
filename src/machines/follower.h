/* In a courier: keeps the mirror up to date, and tells front ends what has changed. */
#pragma once

#include "paddock/trunk/trunk.h"

struct follower;

struct follower_handlers {
	void (*listed)(void *context); /* the mirror has all the machine's runs */
	void (*changed)(void *context,
			const char *id); /* that run's records; with NULL, the list */
};

struct follower *follower_open(struct loop *loop, int mirror,
			       const struct follower_handlers *handlers, void *context);

/* At each new link, and with NULL when that has ended. */
void follower_use(struct follower *follower, struct trunk *trunk);

/* Follows a run's records while its folder in the mirror is locked. `waiter`, which it takes over,
 * gets a MSG_OK once they are whole. */
void follower_want_records(struct follower *follower, const char *id, int waiter);
