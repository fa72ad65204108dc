/*
 * The run's side of the gateway: an HTTP server for one connection. A failure is told to the
 * keeper, and to the run where HTTP has a way to.
 */
#pragma once

#include "outbound.h"

/*
 * Passes on requests until the run hangs up, or a server that cannot be dialled again. With an
 * `identity` the run may speak TLS. Returns -1 if it has refused one, or could not get its answer.
 */
int inbound_serve(struct gateway_sockets sockets, struct outbound *out, json_object *orders,
		  const struct identity *identity);

/* Answers with the error and parses nothing, as suits an unconfined gateway. Returns -1. */
int inbound_turn_away(struct gateway_sockets sockets, const struct error *err);
