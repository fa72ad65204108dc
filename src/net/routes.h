/* A run's credentials: the stand-ins that it gets, and the gateways that exchange them for keys. */
#pragma once

#include "gateways.h"
#include "paddock/model/credential.h"
#include "paddock/model/part.h"
#include "paddock/sandbox/interior.h"

/* The way to one API, through a port on the run's loopback. */
struct route {
	struct routes *routes;
	const char *url_env;
	json_object *keys;
	struct strv headers; /* the user's own, as lines */
	int port;
	struct upstream upstream;
	struct watch listener; /* only where the run has the host's network */
};

/* Its owner sets the first four. */
struct routes {
	const struct part_context *with;
	struct gateways *gateways;
	/* Takes over a client of a route's listener. */
	void (*accepted)(void *context, const struct route *route, int client);
	void *context;

	struct route *items;
	size_t count;
	struct renewal *renewals;
};

int routes_prepare(struct routes *routes, const struct strv *headers, struct interior *interior,
		   struct error *err);
const struct route *routes_find(const struct routes *routes, int port);

/* For a gateway that adds its keys. The caller owns them. */
json_object *route_orders(const struct route *route);
/* Takes the body of a MSG_ANSWERED. */
void routes_take_answer(struct routes *routes, json_object *report);
void routes_stop_listening(struct routes *routes);
void routes_close(struct routes *routes);

typedef void gateway_answered_fn(void *context, json_object *report);

/* A keeper's end of a gateway. Its owner sets the first two. Otherwise all zeros is a closed one.
 */
struct gateway_link {
	gateway_answered_fn *answered; /* gets the body of each MSG_ANSWERED */
	void *context;

	struct watch messages;
	struct gateways *gateways; /* once it has been started */
	char *complaint;
};

/*
 * Starts a gateway for the borrowed socket `server`, and opens `link`. Returns a socket, the
 * caller's, that carries the run's bytes to it.
 */
int route_start_gateway(const struct route *route, int server, struct gateway_link *link,
			struct error *err);

/* What the gateway has said went wrong, borrowed; or NULL. */
const char *gateway_complaint(struct gateway_link *link);
void gateway_link_close(struct gateway_link *link);
