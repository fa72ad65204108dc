/* What is done alike with any client: finding a run by what a user typed, and giving it orders. */
#include "paddock/client/client.h"

#include "paddock/base/fd.h"
#include "paddock/base/suggest.h"
#include "paddock/wire/socket.h"

#include <errno.h>

#define MATCHES_SHOWN 5
#define PATIENCE_MS 3000
#define CHECK_PATIENCE_MS 30000 /* approving may take hashing a large program */

void client_close(struct client *client)
{
	if (client->ops)
		client->ops->close(client);
	client->ops = NULL;
}

void client_order_by_start(const struct client *client, struct strv *ids)
{
	scoped_free int64_t *starts = xcalloc(ids->count + 1, sizeof(*starts));

	for (size_t i = 0; i < ids->count; i++) {
		char *id = ids->items[i];
		scoped_run struct run run = { 0 };
		bool is_read = client->ops->load(client, id, &run, IGNORED) == 0;
		int64_t start_ms = is_read ? run.started_ms : 0;
		size_t at = i;

		for (; at > 0 && start_ms && starts[at - 1] > start_ms; at--) {
			ids->items[at] = ids->items[at - 1];
			starts[at] = starts[at - 1];
		}
		ids->items[at] = id;
		starts[at] = start_ms;
	}
}

static int refuse_ambiguous(const char *word, const struct strv *ids, bool whole, struct error *err)
{
	scoped_buf struct buf list = { 0 };

	for (size_t i = 0; i < MIN(ids->count, (size_t)MATCHES_SHOWN); i++) {
		const char *id = ids->items[ids->count - 1 - i];

		buf_printf(&list, "%s%s", i ? ", " : "", whole ? id : run_short_id(id));
	}
	return error_set(err, "\"%s\" names %zu runs; choose one (newest first): %s%s", word,
			 ids->count, buf_text(&list), ids->count > MATCHES_SHOWN ? ", ..." : "");
}

/* An id has the time to the second, so only those of the last such second need opening. */
static int find_last(const struct client *client, const struct strv *ids, struct run *run,
		     struct error *err)
{
	bool found = false;

	error_set(err, "there are no runs yet; start one with \"paddock run COMMAND\"");
	for (size_t i = ids->count; i-- > 0;) {
		scoped_run struct run other = { 0 };

		if (found &&
		    strncmp(ids->items[i], run->id, RUN_ID_SIZE - 1 - RUN_SHORT_ID_LENGTH) != 0)
			break;
		if (client->ops->load(client, ids->items[i], &other, err) < 0 ||
		    (found && other.started_ms <= run->started_ms))
			continue;
		run_free(run);
		*run = other;
		other = (struct run){ 0 };
		found = true;
	}
	return found ? 0 : -1;
}

static void match_names(const struct client *client, const struct strv *ids, const char *word,
			bool live_only, struct strv *matches, struct strv *known)
{
	scoped_strv struct strv origins = { 0 };

	strv_each(id, ids) {
		scoped_run struct run run = { 0 };
		struct error unreadable;

		if (client->ops->load(client, id, &run, &unreadable) < 0 ||
		    (live_only && !run_is_live(&run)))
			continue;
		bool is_named = str_eq(run.plan.name, word) ||
				(run.plan.key && str_eq(run.plan.key, word));
		scoped_free char *successor = is_named ? client->ops->successor(client, run.id) :
							 NULL;
		if (is_named && !successor)
			strv_push(matches, run.id);
		if (run.plan.origin && str_eq(run.plan.name, word))
			strv_push(&origins, run.plan.origin);
		if (live_only)
			continue;
		if (!str_eq(run.plan.name, word))
			strv_push_unique(known, run.plan.name);
		strv_push(known, str_after(word, "run-") ? run.id : run_short_id(run.id));
	}
	strv_each(origin, &origins)
		strv_remove(matches, origin);
}

static int find_by_name(const struct client *client, const struct strv *ids, const char *word,
			struct run *run, struct error *err)
{
	scoped_strv struct strv live = { 0 };
	scoped_strv struct strv matches = { 0 };
	scoped_strv struct strv known = { 0 };

	client->ops->list(client, false, &live);
	match_names(client, &live, word, true, &matches, &known);
	if (matches.count == 0)
		match_names(client, ids, word, false, &matches, &known);
	if (matches.count == 1)
		return client->ops->load(client, matches.items[0], run, err);
	client_order_by_start(client, &matches);
	if (matches.count > 1)
		return refuse_ambiguous(word, &matches, false, err);
	error_set(err, "there is no run \"%s\"", word);
	if (!suggest_nearest(err, word, &known))
		error_advise(err, "\"paddock ls --all\" lists them");
	err->code = NO_SUCH_RUN;
	return -1;
}

static void match_ids(const struct strv *ids, const char *word, struct strv *matches)
{
	strv_each(id, ids)
		if (str_eq(id, word) || str_eq(run_short_id(id), word))
			strv_push(matches, id);
}

int client_find(const struct client *client, const char *word, struct run *run, struct error *err)
{
	scoped_strv struct strv ids = { 0 };
	scoped_strv struct strv matches = { 0 };

	client->ops->list(client, true, &ids);
	if (str_eq(word, "last"))
		return find_last(client, &ids, run, err);
	match_ids(&ids, word, &matches);
	if (matches.count > 1)
		return refuse_ambiguous(word, &matches, true, err);
	if (matches.count == 1)
		return client->ops->load(client, matches.items[0], run, err);
	return find_by_name(client, &ids, word, run, err);
}

int client_find_requester(const struct client *client, const char *request_id, struct run *run,
			  struct error *err)
{
	scoped_free char *short_id = xstrndup(request_id, RUN_SHORT_ID_LENGTH);
	scoped_strv struct strv ids = { 0 };
	scoped_strv struct strv matches = { 0 };

	if (!request_id_is_valid(request_id))
		return error_set(err, "\"%s\" is not a request's id, which looks like 3f2a91-4",
				 request_id);
	client->ops->list(client, true, &ids);
	match_ids(&ids, short_id, &matches);
	if (matches.count == 0) {
		error_set(err, "there is no request %s", request_id);
		err->code = NO_SUCH_RUN;
		return -1;
	}
	if (client->ops->load(client, matches.items[matches.count - 1], run, err) < 0)
		return -1;
	if (!run_is_live(run))
		return error_set(err, "request %s is over: its run has ended", request_id);
	return 0;
}

int order_explain(const struct run *run, struct error *err)
{
	int code = err->code;

	if (code == EAGAIN)
		return error_set(err, "the keeper of %s (pid %d) does not answer",
				 run_short_id(run->id), run->keeper_pid);
	if (code == ENOENT || code == ECONNREFUSED || code == EPIPE) {
		error_set(err, "%s (%s) has already ended", run->plan.name, run_short_id(run->id));
		err->code = ESRCH;
	}
	return -1;
}

int order_connect(const struct client *client, const struct run *run, struct error *err)
{
	int socket = -1;

	if (run->status.state == RUN_QUEUED) {
		error_set(err, "%s is queued, and has not started", run->plan.name);
		err->code = ESRCH;
		return -1;
	}
	err->code = ENOENT;
	if (run_is_live(run))
		socket = client->ops->connect(client, run->id, PATIENCE_MS, err);
	return socket < 0 ? order_explain(run, err) : socket;
}

/* Takes over `body`. */
static int exchange(const struct client *client, const struct run *run, json_object *body,
		    int patience_ms, struct message *answer, struct error *err)
{
	scoped_json json_object *owned = body;
	scoped_fd int socket = order_connect(client, run, err);

	if (socket < 0)
		return -1;
	socket_set_patience(socket, patience_ms);
	if (message_send(socket, TAKE(owned), NULL, 0, err) < 0 && err->code == EMSGSIZE)
		return error_set(err, "that is too long to send");
	return message_expect(socket, MSG_OK, answer, err) < 0 ? order_explain(run, err) : 0;
}

int order_send(const struct client *client, const struct run *run, struct order order,
	       struct error *err)
{
	scoped_message struct message answer = { 0 };
	scoped_run struct run started = { 0 };

	if (run->status.state == RUN_QUEUED && (order.type == MSG_STOP || order.type == MSG_KILL)) {
		int result = client->ops->cancel(client, run, err);

		if (result <= 0 || client->ops->load(client, run->id, &started, err) < 0)
			return result == 0 ? 0 : -1;
		run = &started;
	}

	/* A keeper from before grants would take any approval for one that holds once. */
	json_object *body = message_new(order.approval.scope == SCOPE_ONCE ? order.type :
									     MSG_GRANT);

	json_set_string(body, "request", order.request);
	json_set_string(body, "reason", order.reason);
	json_set_string(body, "scope", scope_names[order.approval.scope]);
	json_set_string(body, "pattern", order.approval.pattern);
	json_set_bool(body, "everywhere", order.approval.is_everywhere);
	return exchange(client, run, body,
			order.type == MSG_APPROVE ? CHECK_PATIENCE_MS : PATIENCE_MS, &answer, err);
}

int order_publish(const struct client *client, const struct run *run, const char *ports,
		  struct publication *made, struct error *err)
{
	scoped_message struct message answer = { 0 };

	if (publication_parse(ports, made, err) < 0)
		return -1;

	json_object *body = message_new(MSG_PUBLISH);
	json_set_string(body, "ports", ports);
	if (exchange(client, run, body, PATIENCE_MS, &answer, err) < 0)
		return -1;
	made->host_port = (int)json_get_int(answer.body, "hostPort", 0);
	if (run->plan.machine)
		made->host_port = client->ops->reach_port(client, run, made->host_port);
	return 0;
}

char *order_share(const struct client *client, const struct run *run, struct share_order order,
		  struct error *err)
{
	scoped_message struct message answer = { 0 };
	json_object *body = message_new(MSG_SHARE);

	json_set_string(body, "path", order.path);
	json_set_bool(body, "write", order.writes);
	json_set_bool(body, "revoke", order.revokes);
	if (exchange(client, run, body, CHECK_PATIENCE_MS, &answer, err) < 0)
		return NULL;

	const char *text = json_get_string(answer.body, "text", NULL);
	return text ? xstrdup(text) : xasprintf("%s has its real values, for reading.", order.path);
}

void processes_free(struct processes *processes)
{
	for (size_t i = 0; i < processes->count; i++)
		free(processes->items[i].command);
	free(processes->items);
	*processes = (struct processes){ 0 };
}

void progress_tell(struct progress progress, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *text = xvasprintf(format, args);
	va_end(args);
	if (progress.tell)
		progress.tell(progress.context, text);
}
