#include "follower.h"

#include <sys/file.h>

#include "mirror.h"
#include "paddock/base/fs.h"
#include "paddock/base/list.h"
#include "paddock/base/units.h"
#include "paddock/model/event.h"
#include "paddock/wire/peer.h"
#include "paddock/wire/socket.h"
#include "protocol.h"

#define UNWANTED_LOOK_MS (10 * SECOND_MS)

struct waiter {
	int socket;
	struct waiter *next;
};

struct followed {
	struct follower *follower;
	char id[RUN_ID_SIZE];
	struct peer peer;
	int64_t written;
	bool is_whole;
	struct waiter *waiters;
	struct followed *next;
};

struct follower {
	struct loop *loop;
	int mirror;
	const struct follower_handlers *handlers;
	void *context;
	struct trunk *trunk; /* or NULL */
	struct peer index;
	struct strv unconfirmed;   /* runs of the mirror's that this link has yet to tell of */
	json_object *last_blocked; /* by id: the number in its journal of the last */
	struct followed *followed;
	struct timer look;
};

static void open_channel(struct follower *follower, json_object *request, struct peer *peer,
			 const struct peer_handlers *handlers, void *context)
{
	scoped_json json_object *owned = request;
	int ours, theirs;

	peer_close(peer);
	if (!follower->trunk || socket_pair(&ours, &theirs, IGNORED) < 0)
		return;
	trunk_join(follower->trunk, theirs, owned, true);
	peer_open(peer, follower->loop, ours, handlers, context);
}

/* Each new link tells of the latest again. */
static void take_blocked(struct follower *follower, const char *id, json_object *event)
{
	int64_t number = json_get_int(event, "seq", 0);

	if (!fs_exists(follower->mirror, id) ||
	    number <= json_get_int(follower->last_blocked, id, -1))
		return;
	json_set_int(follower->last_blocked, id, number);
	json_set_string(event, "run", id);
	mirror_add_blocked(follower->mirror, id, event);
	follower->handlers->changed(follower->context, id);
}

static void on_index(void *context, struct message *message)
{
	struct follower *follower = context;
	scoped_json json_object *news = protocol_read(message, IGNORED);
	json_object *summary = json_get(news, "summary", json_type_object);
	json_object *blocked = json_get(news, "blocked", json_type_object);
	const char *id = json_get_string(news, "id", "");

	if (json_get_bool(news, "isListed")) {
		strv_each(stale, &follower->unconfirmed)
			mirror_drop(follower->mirror, stale);
		strv_free(&follower->unconfirmed);
		follower->handlers->listed(follower->context);
		follower->handlers->changed(follower->context, NULL);
	} else if (!run_id_is_valid(id)) {
		return;
	} else if (summary && mirror_put_summary(follower->mirror, summary, IGNORED) == 0) {
		strv_remove(&follower->unconfirmed, id);
		follower->handlers->changed(follower->context, id);
	} else if (json_get_bool(news, "isGone")) {
		json_object_object_del(follower->last_blocked, id);
		mirror_drop(follower->mirror, id);
	} else if (blocked) {
		take_blocked(follower, id, blocked);
	}
}

static void answer_waiters(struct followed *followed, const struct error *failure)
{
	list_each_safe(waiter, followed->waiters) {
		message_post(waiter->socket,
			     failure ? message_error(failure) : message_new(MSG_OK));
		fd_close(&waiter->socket);
		free(waiter);
	}
	followed->waiters = NULL;
}

static void turn_waiters_away(struct followed *followed)
{
	struct error down;

	error_set(&down, "its machine cannot be reached");
	answer_waiters(followed, &down);
}

static void on_records(void *context, struct message *message)
{
	struct followed *followed = context;
	struct follower *follower = followed->follower;
	scoped_buf struct buf bytes = { 0 };
	struct error err;
	scoped_json json_object *news = protocol_read(message, &err);

	protocol_read_bytes(message, &bytes);
	if (!news || mirror_put_record(follower->mirror, followed->id, news, &bytes,
				       &followed->written, &err) < 0) {
		answer_waiters(followed, &err);
		peer_close(&followed->peer);
	} else if (json_get_bool(news, "isWhole")) {
		followed->is_whole = true;
		answer_waiters(followed, NULL);
		follower->handlers->changed(follower->context, followed->id);
	}
}

static void ask_for_records(struct followed *followed)
{
	static const struct peer_handlers handlers = { .received = on_records };
	json_object *request = protocol_request("records");

	json_set_string(request, "id", followed->id);
	open_channel(followed->follower, request, &followed->peer, &handlers, followed);
}

static void drop_unwanted(void *context)
{
	struct follower *follower = context;

	list_each_safe(followed, follower->followed) {
		scoped_fd int dir = fs_open_folder(follower->mirror, followed->id);

		if (dir >= 0 && (followed->waiters || flock(dir, LOCK_EX | LOCK_NB) < 0))
			continue;
		mirror_drop_records(follower->mirror, followed->id);
		answer_waiters(followed, NULL);
		peer_close(&followed->peer);
		list_remove(&follower->followed, followed);
		free(followed);
	}
	if (follower->followed)
		timer_start(&follower->look, UNWANTED_LOOK_MS);
}

struct follower *follower_open(struct loop *loop, int mirror,
			       const struct follower_handlers *handlers, void *context)
{
	struct follower *follower = NEW(struct follower, loop, mirror, handlers, context,
					.last_blocked = json_object_new_object());

	timer_init(&follower->look, loop, drop_unwanted, follower);
	return follower;
}

void follower_use(struct follower *follower, struct trunk *trunk)
{
	static const struct peer_handlers handlers = { .received = on_index };

	follower->trunk = trunk;
	if (!trunk) {
		list_each(followed, follower->followed)
			turn_waiters_away(followed);
		return;
	}
	strv_free(&follower->unconfirmed);
	mirror_list(follower->mirror, true, &follower->unconfirmed);
	open_channel(follower, protocol_request("index"), &follower->index, &handlers, follower);
	list_each(followed, follower->followed)
		ask_for_records(followed);
}

static struct followed *find(const struct follower *follower, const char *id)
{
	list_each(followed, follower->followed)
		if (str_eq(followed->id, id))
			return followed;
	return NULL;
}

void follower_want_records(struct follower *follower, const char *id, int waiter)
{
	struct followed *followed = find(follower, id);

	if (!followed) {
		followed = follower->followed = NEW(struct followed, follower,
						    .next = follower->followed);
		str_copy(followed->id, sizeof(followed->id), id);
		ask_for_records(followed);
		timer_hasten(&follower->look, UNWANTED_LOOK_MS);
	}
	followed->waiters = NEW(struct waiter, waiter, followed->waiters);
	if (followed->is_whole)
		answer_waiters(followed, NULL);
	else if (!follower->trunk || !peer_is_open(&followed->peer))
		turn_waiters_away(followed);
}
