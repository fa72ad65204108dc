/* A run's ports that are published on the host's loopback: by the user, or as a task's dev servers.
 */
#pragma once

#include "paddock/model/part.h"
#include "servers.h"

#define SERVERS_MAX 8

/* A port on which a task has been seen to listen. */
struct server {
	struct publication publication; /* the host's port is kept for when it comes back */
	int looks;			/* in a row that have found it; or, below 0, missed it */
	bool is_published;
};

/* Its owner sets the first three. */
struct ports {
	const struct part_context *with;
	void (*visited)(void *context, struct publication publication,
			int *client); /* may take it */
	void *context;
	struct port *open;
	int64_t visited_ms; /* at any of them */
	struct server servers[SERVERS_MAX];
};

/* `text` is [HOSTPORT:]PORT. */
int ports_publish(struct ports *ports, const char *text, struct publication *made,
		  struct error *err);
void ports_unpublish(struct ports *ports, struct publication publication);

/* When it last had a new visitor; 0 if it has had none, and -1 if it is not published. */
int64_t ports_visited_ms(const struct ports *ports, struct publication publication);

/* Once a second: publishes a task's new servers, for its user alone. `diag` is of the run's
 * network; if it has none, `own` tells its servers from the host's. */
void ports_follow_servers(struct ports *ports, int diag, const struct servers *own);

void ports_close(struct ports *ports);
