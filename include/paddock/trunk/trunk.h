/*
 * Carries descriptors between two machines over one stream of bytes. A channel joins a socket on
 * one side to one on the other, each with its own allowance, so that a reader who rests holds up no
 * other. The pipes and files that a packet carries get channels of their own. Only the near side
 * opens channels, and it takes no pipes.
 */
#pragma once

#include "paddock/base/json.h"
#include "paddock/base/loop.h"

struct trunk;

struct trunk_handlers {
	/* On the far side: returns the socket, which the link takes over, that a request leads to;
	 * or -1. */
	int (*opened)(void *context, json_object *request);
	void (*greeted)(void *context);			       /* may be NULL */
	void (*ended)(void *context, const struct error *err); /* it may close the link */
};

/* Takes over both descriptors. It is the far side if it has `opened`. */
struct trunk *trunk_start(struct loop *loop, int input, int output,
			  const struct trunk_handlers *handlers, void *context);

/* Takes over a socket of packets or of bytes. `request` is borrowed. */
void trunk_join(struct trunk *trunk, int socket, json_object *request, bool takes_files);

/* Of Paddock on the other side, once that has greeted. */
const char *trunk_version(const struct trunk *trunk);

/* For about how long it has heard nothing. */
int64_t trunk_silent_ms(const struct trunk *trunk);

/* Each socket of packets gets `why` as an error, unless that is NULL. Takes NULL too. */
void trunk_end(struct trunk *trunk, const struct error *why);
