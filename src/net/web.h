/*
 * Connections whose requests are judged one by one. A gateway has the run's socket and reads it.
 * The keeper carries no byte: it answers for each request, and connects to the server only once one
 * is allowed.
 */
#pragma once

#include "lender.h"
#include "paddock/net/reports.h"
#include "routes.h"

/* Its owner sets the first five, which it lends. */
struct web {
	const struct part_context *with;
	struct gateways *gateways;
	struct lender *lender;
	const struct network_handlers *handlers;
	void *context;

	struct web_connection *connections; /* newest first */
	size_t count;
	int64_t carried;       /* by those that have closed */
	struct strv distrusts; /* the programs that have been told of, or have been seen to trust,
				  each with its host */
};

/* All is taken over, but for the route. */
struct web_client {
	struct request request;	   /* for its connection */
	const struct route *route; /* if it is to have a key; else NULL */
	int socket;
	int process; /* a pidfd; or -1 */
};

void web_take(struct web *web, struct web_client client);

/* Goes on with the requests that wait for a login. */
void web_resume(struct web *web);

void web_add_load(const struct web *web, struct network_load *load);
int64_t web_most_sent(const struct web *web);

/* Appends to the list of network_to_json(), up to that length. */
void web_list(const struct web *web, json_object *list, size_t most);

/* Ends those that wait for a decision; or all. */
void web_end(struct web *web, bool all);
void web_close(struct web *web);
