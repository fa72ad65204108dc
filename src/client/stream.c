/* Makes one stream of updates out of a client's list of runs, their keepers and their journals. */
#include "paddock/client/stream.h"

#include "paddock/base/fd.h"
#include "paddock/base/units.h"
#include "paddock/client/records.h"
#include "paddock/logview/reader.h"
#include "paddock/model/event.h"
#include "paddock/wire/socket.h"

#include <errno.h>

#define JOURNAL_TAIL_BYTES (256 * KIB)
#define RESCAN_MS 20

struct followed_run {
	struct run_stream *stream;
	char id[RUN_ID_SIZE];
	struct feed feed;
	struct log_reader journal;
	int64_t blocked_read;
	int64_t last_blocked; /* its number in the journal */
	bool was_live, has_news;
};

struct run_stream {
	const struct client *client;
	struct loop *loop;
	update_fn *tell;
	void *context;
	struct followed_run **runs; /* by id, the highest first */
	size_t count;
	struct stream_wants wants;
	size_t left_out;
	struct watch list;
	struct timer rescan;
	struct watch news; /* of other machines */
	struct machine_state *machines;
	size_t machine_count;
};

static void tell_of(const struct followed_run *followed, struct update update)
{
	update.snapshot = &followed->feed.snapshot;
	followed->stream->tell(followed->stream->context, &update);
}

static void read_blocked_calls(struct followed_run *followed)
{
	const struct run *run = &followed->feed.snapshot.run;
	const struct client *client = followed->stream->client;
	bool has_more = followed->stream->wants.routine &&
			(run->plan.machine ? followed->has_news :
					     run->status.blocked > followed->blocked_read);
	scoped_json json_object *event = NULL;
	enum log_result result = LOG_EVENT;

	if (has_more && followed->journal.fd < 0) {
		log_reader_open(&followed->journal,
				run->plan.machine ? client->ops->open_blocked(client, run->id) :
						    journal_of_run(client, run->id, IGNORED));
		log_reader_keep_tail(&followed->journal, JOURNAL_TAIL_BYTES);
	}
	while (has_more && result != LOG_END && result != LOG_FAILED) {
		result = log_read(&followed->journal, true, &event, IGNORED);
		if (result != LOG_EVENT || !event_is_blocked(event) ||
		    (run->plan.machine && json_get_int(event, "seq", 0) <= followed->last_blocked))
			continue;
		followed->last_blocked = json_get_int(event, "seq", 0);
		tell_of(followed, (struct update){ UPDATE_CALL_BLOCKED, .event = event });
	}
	followed->blocked_read = MAX(followed->blocked_read, run->status.blocked);
	followed->has_news = false;
	if (!run_is_live(run))
		log_reader_close(&followed->journal);
}

static void on_change(void *context)
{
	read_blocked_calls(context);
	tell_of(context, (struct update){ .kind = UPDATE_RUN_CHANGED });
}

static void on_request(void *context, enum update_kind news, const struct request *request)
{
	tell_of(context, (struct update){ news, .request = request });
}

static void on_alert(void *context, json_object *alert)
{
	tell_of(context, (struct update){ UPDATE_ALERT, .event = alert });
}

static void unfollow(struct followed_run *followed)
{
	feed_close(&followed->feed);
	log_reader_close(&followed->journal);
	free(followed);
}

/* Returns NULL if the run cannot be read. */
static struct followed_run *follow(struct run_stream *stream, const char *id)
{
	static const struct feed_handlers handlers = { .changed = on_change,
						       .request = on_request };
	static const struct feed_handlers with_alerts = { .changed = on_change,
							  .alerted = on_alert,
							  .request = on_request };
	struct followed_run *followed = xcalloc(1, sizeof(*followed));
	struct run *run = &followed->feed.snapshot.run;
	struct error unreadable;

	*followed = (struct followed_run){ stream, .feed.wants_routine = stream->wants.routine,
					   .journal = LOG_READER_INIT, .has_news = true };
	if (stream->client->ops->load(stream->client, id, run, &unreadable) < 0) {
		unfollow(followed);
		return NULL;
	}
	str_copy(followed->id, sizeof(followed->id), id);
	followed->was_live = run_is_live(run);
	if (!followed->was_live)
		strv_free(&run->mounts); /* the bulk of it, and thousands may be kept */
	tell_of(followed, (struct update){ .kind = UPDATE_RUN_APPEARED });
	read_blocked_calls(followed);
	feed_open(&followed->feed, stream->loop, stream->client, -1,
		  stream->wants.alerts ? &with_alerts : &handlers, followed);
	return followed;
}

static void drop(struct followed_run *followed)
{
	tell_of(followed, (struct update){ .kind = UPDATE_RUN_GONE });
	unfollow(followed);
}

static void on_list_change(void *context)
{
	struct run_stream *stream = context;
	char events[4096];
	ssize_t got;

	while ((got = read(stream->list.fd, events, sizeof(events))) > 0)
		;
	if (got == 0)
		watch_close(&stream->list);
	timer_hasten(&stream->rescan, RESCAN_MS);
}

/* For as long as the client cannot watch its list, that is looked at each second. */
static void watch_list(struct run_stream *stream)
{
	int watcher = stream->client->ops->watch(stream->client);

	if (watcher < 0) {
		timer_start(&stream->rescan, SECOND_MS);
		return;
	}
	watch_input(&stream->list, stream->loop, watcher, on_list_change, stream);
}

static const char *id_at(const struct run_stream *stream, size_t index)
{
	return index < stream->count ? stream->runs[index]->id : "";
}

void stream_rescan(struct run_stream *stream)
{
	scoped_strv struct strv live = { 0 };
	scoped_strv struct strv all = { 0 };
	size_t ended = 0, next = 0, count = 0;

	if (!watch_is_open(&stream->list))
		watch_list(stream);
	stream->client->ops->list(stream->client, false, &live);
	stream->client->ops->list(stream->client, true, &all);

	struct followed_run **runs = xcalloc(all.count + 1, sizeof(struct followed_run *));
	stream->left_out = 0;
	for (size_t i = all.count; i-- > 0;) {
		const char *id = all.items[i];
		bool is_wanted = strv_contains(&live, id) || ended++ < stream->wants.most_ended;

		while (strcmp(id_at(stream, next), id) > 0)
			drop(stream->runs[next++]);

		struct followed_run *known = str_eq(id_at(stream, next), id) ? stream->runs[next] :
									       NULL;
		/* A task that has ended in the queue may be queued again under its id. */
		if (known && !run_is_live(&known->feed.snapshot.run) &&
		    run_has_not_started(&known->feed.snapshot.run) && strv_contains(&live, id)) {
			drop(stream->runs[next++]);
			known = NULL;
		}
		if (known && (is_wanted || known->was_live))
			runs[count++] = stream->runs[next++];
		else if (!is_wanted)
			stream->left_out++;
		else if ((runs[count] = follow(stream, id)))
			count++;
	}
	while (next < stream->count)
		drop(stream->runs[next++]);
	free(stream->runs);
	stream->runs = runs;
	stream->count = count;
	stream->tell(stream->context, &(struct update){ .kind = UPDATE_LISTED });
}

static void on_rescan(void *context)
{
	stream_rescan(context);
}

const struct machine_state *stream_machines(const struct run_stream *stream, size_t *count)
{
	*count = stream->machine_count;
	return stream->machines;
}

const struct machine_state *stream_machine_of(const struct run_stream *stream, const char *name)
{
	for (size_t i = 0; name && i < stream->machine_count; i++)
		if (str_eq(stream->machines[i].name, name))
			return &stream->machines[i];
	return NULL;
}

static void take_machines_state(struct run_stream *stream, const char *name, json_object *news)
{
	const struct machine_state *known = stream_machine_of(stream, name);
	size_t at = known ? (size_t)(known - stream->machines) : stream->machine_count;

	if (!known) {
		stream->machines = xgrow(stream->machines, stream->machine_count++, sizeof(*known));
		stream->machines[at] = (struct machine_state){ .name = xstrdup(name) };
	}
	stream->machines[at].is_up = json_get_bool(news, "isUp");
	stream->machines[at].since_ms = json_get_int(news, "since", 0);
	str_replace(&stream->machines[at].problem, json_get_string(news, "problem", NULL));
	if (json_get_bool(news, "isGone")) {
		free(stream->machines[at].name);
		stream->machines[at] = stream->machines[--stream->machine_count];
	}
}

/* Says whether it is followed. No keeper tells of what becomes of an ended run's work. */
static bool look_again_at(struct run_stream *stream, const char *id)
{
	for (size_t i = 0; i < stream->count; i++) {
		struct followed_run *followed = stream->runs[i];
		struct run *run = &followed->feed.snapshot.run;

		if (!str_eq(followed->id, id) || !run->plan.machine)
			continue;

		scoped_run struct run now = { 0 };
		if (!run_is_live(run) &&
		    stream->client->ops->load(stream->client, id, &now, IGNORED) == 0 &&
		    !run_is_live(&now)) {
			run->status.standing = now.status.standing;
			run->status.is_put_away = now.status.is_put_away;
		}
		followed->has_news = true;
		on_change(followed);
		return true;
	}
	return false;
}

static void on_news(void *context)
{
	struct run_stream *stream = context;
	scoped_message struct message news = { 0 };
	struct error err;

	if (message_receive(stream->news.fd, &news, &err) < 0 && err.code == EPIPE)
		watch_close(&stream->news);

	const char *name = json_get_string(news.body, "machine", NULL);
	if (name)
		take_machines_state(stream, name, news.body);
	if (!look_again_at(stream, json_get_string(news.body, "id", "")))
		timer_hasten(&stream->rescan, RESCAN_MS);
}

static void listen_for_news(struct run_stream *stream)
{
	scoped_fd int theirs = -1;
	int ours;

	if (!stream->client->ops->send_news_to || socket_pair(&ours, &theirs, IGNORED) < 0)
		return;
	fd_set_nonblocking(ours);
	stream->client->ops->send_news_to(stream->client, theirs);
	watch_input(&stream->news, stream->loop, ours, on_news, stream);
}

struct run_stream *stream_open(const struct client *client, struct loop *loop,
			       struct stream_wants wants, update_fn *tell, void *context)
{
	struct run_stream *stream = NEW(struct run_stream, client, loop, tell, context,
					.wants = wants);

	timer_init(&stream->rescan, loop, on_rescan, stream);
	listen_for_news(stream);
	stream_rescan(stream);
	return stream;
}

size_t stream_left_out(const struct run_stream *stream)
{
	return stream->left_out;
}

void stream_take_more(struct run_stream *stream, size_t count)
{
	if (stream->left_out == 0)
		return;
	stream->wants.most_ended += count;
	timer_hasten(&stream->rescan, 0);
}

void stream_want_details(struct run_stream *stream, const char *id, bool wanted)
{
	for (size_t i = 0; i < stream->count; i++)
		if (str_eq(id_at(stream, i), id))
			feed_want_details(&stream->runs[i]->feed, wanted);
}

void stream_amend(struct run_stream *stream, const char *id, const struct run_status *status)
{
	for (size_t i = 0; i < stream->count; i++) {
		struct run *run = &stream->runs[i]->feed.snapshot.run;

		if (!str_eq(id_at(stream, i), id) || run_is_live(run))
			continue;
		run->status.standing = status->standing;
		run->status.is_put_away = status->is_put_away;
		on_change(stream->runs[i]);
	}
}

void stream_close(struct run_stream *stream)
{
	if (!stream)
		return;
	for (size_t i = 0; i < stream->count; i++)
		unfollow(stream->runs[i]);
	timer_stop(&stream->rescan);
	watch_close(&stream->list);
	watch_close(&stream->news);
	for (size_t i = 0; i < stream->machine_count; i++) {
		free(stream->machines[i].name);
		free(stream->machines[i].problem);
	}
	free(stream->machines);
	free(stream->runs);
	free(stream);
}
