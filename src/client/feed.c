#include "paddock/client/feed.h"

#include "paddock/base/proc.h"
#include "paddock/base/units.h"
#include "paddock/wire/socket.h"

#include <errno.h>

#define CONNECT_PATIENCE_MS 10

static void tell(const struct feed *feed)
{
	if (feed->handlers->changed)
		feed->handlers->changed(feed->context);
}

static void on_message(void *context, struct message *message)
{
	struct feed *feed = context;
	struct snapshot *snapshot = &feed->snapshot;
	size_t known = snapshot->request_count;

	snapshot_apply(snapshot, message);
	if (snapshot->request_count > known && feed->handlers->asked &&
	    snapshot->requests[known].state == REQUEST_PENDING)
		feed->handlers->asked(feed->context, &snapshot->requests[known]);
	if (message->type == MSG_NOTICE && feed->handlers->notice)
		feed->handlers->notice(feed->context, json_get_string(message->body, "text", ""));
	if (message->type != MSG_STATUS)
		return;
	feed->retry_ms = 0;
	if (!run_is_live(&snapshot->run))
		peer_close(&feed->keeper);
	tell(feed);
}

/* A keeper that has died lets go of its socket a moment before its lock. */
static void on_gone(void *context)
{
	struct feed *feed = context;

	feed->retry_ms = CLAMP(feed->retry_ms * 2, 2, SECOND_MS);
	timer_start(&feed->retry, feed->retry_ms);
}

static const struct peer_handlers from_keeper = { on_message, on_gone };

static void connect_to_keeper(struct feed *feed)
{
	struct error err;
	int socket = socket_connect(feed->client->state.live, feed->snapshot.run.id,
				    CONNECT_PATIENCE_MS, &err);

	if (socket < 0) {
		on_gone(feed);
		return;
	}

	peer_open(&feed->keeper, feed->retry.loop, socket, &from_keeper, feed);
	feed_want_details(feed, feed->wants_details);
}

void feed_want_details(struct feed *feed, bool wanted)
{
	feed->wants_details = wanted;
	json_release(&feed->snapshot.details);
	if (!peer_is_open(&feed->keeper))
		return;

	json_object *watch = message_new(MSG_WATCH);
	json_set_bool(watch, "routine", feed->wants_routine);
	json_set_bool(watch, "details", wanted);
	peer_send(&feed->keeper, watch);
}

static void on_retry(void *context)
{
	struct feed *feed = context;
	struct run *run = &feed->snapshot.run;
	struct error err;

	if (client_load(feed->client, run->id, run, &err) < 0 && err.code == ENOENT)
		run->status = (struct run_status){ .state = RUN_ENDED,
						   .end_reason = END_LOST,
						   .exit_code = STATUS_PADDOCK_FAILED };
	if (run_is_live(run)) {
		connect_to_keeper(feed);
		return;
	}
	snapshot_drop_requests(&feed->snapshot);
	tell(feed);
}

void feed_open(struct feed *feed, struct loop *loop, const struct client *client, int socket,
	       const struct feed_handlers *handlers, void *context)
{
	feed->client = client;
	feed->handlers = handlers;
	feed->context = context;
	timer_init(&feed->retry, loop, on_retry, feed);
	if (socket >= 0)
		peer_open(&feed->keeper, loop, socket, &from_keeper, feed);
	else if (run_is_live(&feed->snapshot.run))
		connect_to_keeper(feed);
}

void feed_close(struct feed *feed)
{
	timer_stop(&feed->retry);
	peer_close(&feed->keeper);
	snapshot_free(&feed->snapshot);
}
