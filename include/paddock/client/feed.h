/* Keeps a snapshot up to date on a loop, until its run has ended in one way or another. */
#pragma once

#include "paddock/client/snapshot.h"
#include "paddock/wire/peer.h"

/* Any may be NULL. Only `changed` may close and free the feed. */
struct feed_handlers {
	void (*changed)(void *context);
	void (*asked)(void *context, const struct request *request);
	void (*notice)(void *context, const char *text);
};

struct feed {
	struct snapshot snapshot;
	const struct client *client;
	const struct feed_handlers *handlers;
	void *context;
	bool wants_routine; /* news of usage and output too; set before opening */
	bool wants_details;
	struct peer keeper;
	struct timer retry;
	int64_t retry_ms;
};

/*
 * The snapshot's run must be loaded. `socket` is one on which the keeper already reports, to be
 * taken over; or -1, to connect. No handler is called for a run that has already ended.
 */
void feed_open(struct feed *feed, struct loop *loop, const struct client *client, int socket,
	       const struct feed_handlers *handlers, void *context);

/* Starts or stops keeping the snapshot's details. */
void feed_want_details(struct feed *feed, bool wanted);

/* Also frees the snapshot. */
void feed_close(struct feed *feed);
