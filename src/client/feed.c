/* Keeps a copy of one run and its requests up to date, from the messages of its keeper. */
#include "paddock/client/feed.h"

#include "paddock/base/fd.h"
#include "paddock/base/units.h"

#include <errno.h>

#define CONNECT_PATIENCE_MS 10
#define QUEUED_LOOK_MS 400
#define REQUESTS_MAX 1000

const struct request *snapshot_request(const struct snapshot *snapshot, const char *id)
{
	for (size_t i = 0; i < snapshot->request_count; i++)
		if (str_eq(snapshot->requests[i].id, id))
			return &snapshot->requests[i];
	return NULL;
}

static void tell_of_request(const struct feed *feed, enum update_kind news,
			    const struct request *request)
{
	if (!feed)
		return;
	if (feed->handlers->request)
		feed->handlers->request(feed->context, news, request);
	if (feed->handlers->asked && news == UPDATE_REQUEST_OPENED &&
	    request->state == REQUEST_PENDING)
		feed->handlers->asked(feed->context, request);
}

static void add_request(struct snapshot *snapshot, json_object *object, const struct feed *feed)
{
	/* Else another machine could have a card of its own answer a request of this one's. */
	if (snapshot_request(snapshot, json_get_string(object, "id", "")) ||
	    !str_eq(json_get_string(object, "run", ""), snapshot->run.id) ||
	    !str_after(json_get_string(object, "id", ""), run_short_id(snapshot->run.id)) ||
	    snapshot->request_count == REQUESTS_MAX)
		return;
	snapshot->requests = xreallocarray(snapshot->requests, snapshot->request_count + 1,
					   sizeof(*snapshot->requests));

	struct request *request = &snapshot->requests[snapshot->request_count++];
	*request = (struct request){ 0 };
	request_from_json(request, object);
	tell_of_request(feed, UPDATE_REQUEST_OPENED, request);
}

static json_object *find_progress(json_object *list, const char *id)
{
	json_object *progress;

	json_each(progress, list)
		if (str_eq(json_get_string(progress, "id", ""), id))
			return progress;
	return NULL;
}

/* Its usage changes all the time, and is no news. */
static bool has_moved_on(const struct request *before, const struct request *now)
{
	return before->state != now->state || before->askers != now->askers ||
	       before->needs_input != now->needs_input;
}

/* Keeps those that `list` has. `feed`, if not NULL, is told of each once the snapshot agrees. */
static void update_requests(struct snapshot *snapshot, json_object *list, const struct feed *feed)
{
	for (size_t i = 0; i < snapshot->request_count;) {
		struct request *request = &snapshot->requests[i], before = *request;
		json_object *progress = find_progress(list, request->id);

		if (progress) {
			request_progress_from_json(request, progress);
			if (has_moved_on(&before, request))
				tell_of_request(feed, UPDATE_REQUEST_CHANGED, request);
			i++;
		} else {
			memmove(request, request + 1,
				(--snapshot->request_count - i) * sizeof(*request));
			tell_of_request(feed, UPDATE_REQUEST_CLOSED, &before);
			request_free(&before);
		}
	}
}

static void take_message(struct snapshot *snapshot, const struct message *message,
			 const struct feed *feed)
{
	json_object *request = json_get(message->body, "request", json_type_object);
	json_object *details = json_get(message->body, "details", json_type_object);

	if (message->type == MSG_REQUEST)
		add_request(snapshot, request, feed);
	if (message->type != MSG_STATUS)
		return;
	snapshot->run.status = run_status_from_json(message->body);
	run_findings_from_json(&snapshot->run, message->body);
	run_speech_from_json(&snapshot->run, message->body);
	json_release(&snapshot->run.outbox);
	snapshot->run.outbox = json_object_get(json_get(message->body, "outbox", json_type_array));
	if (details) {
		json_release(&snapshot->details);
		snapshot->details = json_object_get(details);
	}
	snapshot->sample_ms = json_get_int(message->body, "sampleMs", 0);
	update_requests(snapshot, json_get(message->body, "requests", json_type_array), feed);
}

static int ask_keeper(struct snapshot *snapshot, const struct client *client, struct error *err)
{
	scoped_fd int socket = order_connect(client, &snapshot->run, err);
	scoped_message struct message message = { 0 };

	if (socket < 0)
		return -1;
	message_post(socket, message_new(MSG_WATCH));
	do {
		if (message_receive(socket, &message, err) < 0)
			return order_explain(&snapshot->run, err);
		if (message.type == MSG_ERROR)
			return message_to_error(&message, err);
		take_message(snapshot, &message, NULL);
	} while (message.type != MSG_STATUS);
	return 0;
}

int snapshot_refresh(struct snapshot *snapshot, const struct client *client, struct error *err)
{
	struct error gone;

	if (!run_is_live(&snapshot->run) || ask_keeper(snapshot, client, err) == 0)
		return 0;
	update_requests(snapshot, NULL, NULL);
	if (client->ops->load(client, snapshot->run.id, &snapshot->run, &gone) < 0)
		snapshot->run.status.state = RUN_ENDED;
	return run_is_live(&snapshot->run) && err->code != ESRCH ? -1 : 0;
}

void snapshot_free(struct snapshot *snapshot)
{
	update_requests(snapshot, NULL, NULL);
	free(TAKE(snapshot->requests));
	json_release(&snapshot->details);
	run_free(&snapshot->run);
}

static void bring_ports_here(struct feed *feed)
{
	struct run *run = &feed->snapshot.run;

	for (size_t i = 0; run->plan.machine && i < run->status.published_count; i++)
		run->status.published[i].host_port = feed->client->ops->reach_port(
			feed->client, run, run->status.published[i].host_port);
}

static void on_message(void *context, struct message *message)
{
	struct feed *feed = context;
	struct snapshot *snapshot = &feed->snapshot;

	take_message(snapshot, message, feed);
	if (message->type == MSG_NOTICE && feed->handlers->notice)
		feed->handlers->notice(feed->context, json_get_string(message->body, "text", ""));
	if (message->type == MSG_ALERT && feed->handlers->alerted)
		feed->handlers->alerted(feed->context, message->body);
	if (message->type != MSG_STATUS)
		return;
	feed->retry_ms = 0;
	bring_ports_here(feed);
	if (!run_is_live(&snapshot->run))
		peer_close(&feed->keeper);
	feed->handlers->changed(feed->context);
}

/* A keeper that has died lets go of its socket a moment before its lock. */
static void on_gone(void *context)
{
	struct feed *feed = context;

	feed->retry_ms = CLAMP(feed->retry_ms * 2, 2,
			       feed->snapshot.run.status.state == RUN_QUEUED ? QUEUED_LOOK_MS :
									       SECOND_MS);
	timer_start(&feed->retry, feed->retry_ms);
}

static const struct peer_handlers from_keeper = { on_message, on_gone };

static void connect_to_keeper(struct feed *feed)
{
	struct error err;
	int socket = feed->snapshot.run.status.state == RUN_QUEUED ?
			     -1 :
			     feed->client->ops->connect(feed->client, feed->snapshot.run.id,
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
	json_set_bool(watch, "alerts", feed->handlers->alerted != NULL);
	peer_send(&feed->keeper, watch);
}

/* While another machine is out of reach, its keeper's last word is newer than the run's record. */
static bool stands_as_last_heard(const struct feed *feed)
{
	const struct run *run = &feed->snapshot.run;
	scoped_run struct run now = { 0 };

	return run->plan.machine && run->status.state != RUN_QUEUED &&
	       feed->client->ops->load(feed->client, run->id, &now, IGNORED) == 0 &&
	       run_is_live(&now) && now.status.is_cut_off == run->status.is_cut_off;
}

static void on_retry(void *context)
{
	struct feed *feed = context;
	struct run *run = &feed->snapshot.run;
	struct error err;

	bool was_cut_off = run->status.is_cut_off;

	if (!stands_as_last_heard(feed) &&
	    feed->client->ops->load(feed->client, run->id, run, &err) < 0 && err.code == ENOENT)
		run->status = (struct run_status){ .state = RUN_ENDED,
						   .end_reason = END_LOST,
						   .exit_code = STATUS_PADDOCK_FAILED };
	if (run_is_live(run)) {
		connect_to_keeper(feed);
		if (was_cut_off != run->status.is_cut_off)
			feed->handlers->changed(feed->context);
		return;
	}
	update_requests(&feed->snapshot, NULL, feed);
	feed->handlers->changed(feed->context);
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

struct awaiting {
	struct loop loop;
	struct feed feed;
	awaited_fn *has_come;
	const void *context;
};

static void on_awaited_change(void *context)
{
	struct awaiting *awaiting = context;
	const struct snapshot *snapshot = &awaiting->feed.snapshot;

	if (!run_is_live(&snapshot->run) || awaiting->has_come(awaiting->context, snapshot))
		loop_stop(&awaiting->loop);
}

int await_change(const struct client *client, struct run *run, awaited_fn *has_come,
		 const void *context, struct error *err)
{
	static const struct feed_handlers handlers = { .changed = on_awaited_change };
	struct awaiting awaiting = { .has_come = has_come, .context = context };

	if (!run_is_live(run))
		return 0;
	if (loop_open(&awaiting.loop, err) < 0)
		return -1;
	str_copy(awaiting.feed.snapshot.run.id, RUN_ID_SIZE, run->id);
	awaiting.feed.snapshot.run.status.state = run->status.state;
	feed_open(&awaiting.feed, &awaiting.loop, client, -1, &handlers, &awaiting);

	int result = loop_run(&awaiting.loop, err);
	run_take_status(run, &awaiting.feed.snapshot.run);
	feed_close(&awaiting.feed);
	loop_close(&awaiting.loop);
	return result;
}

static bool has_request_ended(const void *request, const struct snapshot *snapshot)
{
	return request && !snapshot_request(snapshot, request);
}

int await_end(const struct client *client, struct run *run, const char *request, struct error *err)
{
	return await_change(client, run, has_request_ended, request, err);
}
