#include "web.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "paddock/base/caller.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/inbox/inbox.h"
#include "push.h"

#define DISTRUSTS_MAX 256

/* Any call of the inbox that may decide its ticket can answer its gateway, and none frees it. */
struct web_connection {
	struct web *web;
	struct web_client client;
	struct peer gateway;
	int64_t opened_ms;
	bool is_journalled; /* as it is once it has been dialled for */
	char *address;
	char *complaint;

	/* Its latest request. */
	enum { IDLE, EXAMINING, ASKING, BORROWING, ALLOWED, DIALING } stage;
	json_object *question;
	struct ticket ticket;
	int source, lent;
	char *sought; /* in its answer; or NULL */
	struct chore chore;

	struct web_connection *next;
};

static const char *host_of(const struct web_connection *connection)
{
	return json_get_string(connection->client.request.input, "host", "");
}

static int port_of(const struct web_connection *connection)
{
	return (int)json_get_int(connection->client.request.input, "port", 0);
}

/* The kernel counts for us. */
static struct tcp_info measure(const struct web_connection *connection)
{
	struct tcp_info info = { 0 };

	getsockopt(connection->client.socket, IPPROTO_TCP, TCP_INFO, &info,
		   &(socklen_t){ sizeof(info) });
	return info;
}

static struct traffic traffic_of(const struct web_connection *connection)
{
	struct tcp_info info = measure(connection);

	return (struct traffic){ (int64_t)info.tcpi_bytes_received, (int64_t)info.tcpi_bytes_acked,
				 clock_awake_ms() - connection->opened_ms };
}

static void close_connection(void *context)
{
	struct web_connection *connection = context;
	struct web *web = connection->web;
	struct request *request = &connection->client.request;
	struct traffic traffic = traffic_of(connection);

	peer_close(&connection->gateway);
	if (connection->stage == ASKING)
		inbox_withdraw(web->with->inbox, &connection->ticket);
	if (connection->is_journalled)
		tally_traffic(&web->with->inbox->tally, request, BY_DEFAULT,
			      event_net_end(request, connection->address, traffic,
					    connection->complaint),
			      traffic);
	web->carried += traffic.sent + traffic.received;
	web->handlers->sent(web->context, traffic.sent);
	list_remove(&web->connections, connection);
	web->count--;
	shutdown(connection->client.socket, SHUT_RDWR);
	fd_close(&connection->client.socket);
	fd_close(&connection->client.process);
	request_free(request);
	chore_cancel(&connection->chore);
	ticket_free(&connection->ticket);
	json_object_put(connection->question);
	free(connection->address);
	free(connection->sought);
	free(connection->complaint);
	free(connection);
	part_done(web->with);
}

/* Many clients drop the body of an error, so it also goes to their stderr. */
static void tell(const struct web_connection *connection, const char *text)
{
	const struct web *web = connection->web;

	if (connection->client.process >= 0 && !web->handlers->is_agents_own(web->context))
		caller_tell(connection->client.process, text, false);
}

static struct request new_request(const struct web_connection *connection, json_object *said)
{
	static const char *const keys[] = { "method", "path", "query",	   "tls",
					    "size",   "body", "operations" };
	struct request request = net_request(host_of(connection), port_of(connection));

	request.kind = KIND_HTTP;
	request.is_agents_own = connection->web->handlers->is_agents_own(connection->web->context);
	str_replace(&request.asked_by, connection->client.request.asked_by);
	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		if (json_object_object_get(said, keys[i]))
			json_set(request.input, keys[i],
				 json_object_get(json_object_object_get(said, keys[i])));
	if (connection->client.route)
		json_set_bool(request.input, "tls", connection->client.route->upstream.has_tls);
	return request;
}

static void on_denied(void *context, const char *reason)
{
	struct web_connection *connection = context;
	scoped_free char *summary = request_summary(&connection->ticket.request);
	scoped_free char *text = xasprintf("%.300s: denied: %s", summary, reason);

	connection->stage = IDLE;
	if (!peer_is_open(&connection->gateway))
		return;
	tell(connection, text);
	peer_send(&connection->gateway, message_denial(reason));
}

static void on_allowed(void *context)
{
	struct web_connection *connection = context;
	struct lender *lender = connection->web->lender;

	connection->stage = BORROWING;
	if (connection->lent != NO_SOURCE && !lender_knows_login(lender, connection->lent))
		return;

	json_object *leave = message_new(MSG_OK);
	connection->stage = ALLOWED;
	lender_give_leave(lender, connection->source, connection->lent, connection->question,
			  leave);
	str_replace(&connection->sought, json_get_string(leave, "leads", NULL));
	peer_send(&connection->gateway, leave);
}

void web_resume(struct web *web)
{
	list_each(connection, web->connections)
		if (connection->stage == BORROWING)
			on_allowed(connection);
}

static void submit(struct web_connection *connection)
{
	connection->stage = ASKING;
	inbox_submit(connection->web->with->inbox, &connection->ticket);
}

static void refuse_request(struct web_connection *connection, const char *reason)
{
	inbox_deny(connection->web->with->inbox, &connection->ticket, BY_SANDBOX, reason);
}

static void on_examined(void *context, struct message *result, const struct error *err)
{
	static const char *const keys[] = { "operations", "refs", "commits", "lost" };
	struct web_connection *connection = context;

	if (!result) {
		refuse_request(connection, err->text);
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		json_set(connection->ticket.request.input, keys[i],
			 json_object_get(json_object_object_get(result->body, keys[i])));
	submit(connection);
}

/* Once for each program and host. Says whether this is the first time. */
static bool note_trust(const struct web_connection *connection)
{
	struct strv *known = &connection->web->distrusts;
	const char *asked_by = connection->client.request.asked_by;
	scoped_free char *key = xasprintf("%s %s", host_of(connection), asked_by ? asked_by : "");
	bool is_new = !strv_contains(known, key) && known->count < DISTRUSTS_MAX;

	if (is_new)
		strv_push(known, key);
	return is_new;
}

static void take_question(struct web_connection *connection, json_object *question)
{
	static const struct ticket_handlers handlers = { .allowed = on_allowed,
							 .denied = on_denied };
	const struct web *web = connection->web;
	struct push push = { web->with->run, .question = question };
	int shown = STR_INDEX(login_shown_names, json_get_string(question, "shows", NULL));
	struct error err;

	if (!connection->question)
		note_trust(connection);
	json_object_put(connection->question);
	connection->question = json_object_get(question);
	json_set_string(question, "host", host_of(connection));
	json_set_int(question, "port", port_of(connection));
	ticket_free(&connection->ticket);
	connection->ticket = (struct ticket){ new_request(connection, question), &handlers,
					      .owner = connection };

	json_object *input = connection->ticket.request.input;
	connection->source = lender_find(web->lender, input);
	connection->lent = shown < 0 || connection->client.route ?
				   NO_SOURCE :
				   lender_choose(web->lender, input, (enum login_shown)shown);
	if (connection->lent != NO_SOURCE) {
		scoped_free char *whose =
			xasprintf("with your login from %s",
				  web->lender->sources.items[connection->lent].said_by);

		json_set_string(input, "login", whose);
	}
	connection->stage = EXAMINING;
	if (connection->source != NO_SOURCE)
		push.remote = web->lender->sources.items[connection->source].name;
	if (!json_get(question, "commands", json_type_array))
		submit(connection);
	else if (chore_start(&connection->chore, web->with->loop,
			     (struct chore_order){ push_examine, .subject = &push }, on_examined,
			     connection, &err) < 0)
		refuse_request(connection, err.text);
}

static void on_dialed(void *context, struct message *result, const struct error *err)
{
	struct web_connection *connection = context;
	struct request *request = &connection->client.request;
	struct inbox *inbox = connection->web->with->inbox;
	const char *refusal = result ? json_get_string(result->body, "refusal", NULL) : NULL;
	struct error failure = { 0 };

	connection->stage = ALLOWED;
	if (refusal) {
		str_replace(&request->rule, json_get_string(result->body, "rule", NULL));
		inbox_refuse(inbox, request, request->rule ? BY_RULE : BY_SANDBOX, refusal);
		on_denied(connection, refusal);
		return;
	}
	if (!connection->is_journalled)
		connection->is_journalled = inbox_permit(inbox, request, BY_DEFAULT,
							 "a request on it was allowed",
							 &failure) == 0;
	if (connection->is_journalled && result && result->fd_count > 0) {
		str_replace(&connection->address, json_get_string(result->body, "address", NULL));
		peer_send_fds(&connection->gateway, message_new(MSG_OK), result->fds, 1);
		return;
	}
	if (connection->is_journalled)
		error_set(&failure, "%s", result ? "the keeper is out of descriptors" : err->text);
	peer_send(&connection->gateway, message_error(&failure));
}

static void dial_server(struct web_connection *connection)
{
	const struct web *web = connection->web;
	struct dial dial = { web->with, host_of(connection), port_of(connection),
			     .is_users_choice = connection->client.route != NULL };
	struct error err;

	lender_bound_dial(web->lender, &dial);
	connection->stage = DIALING;
	if (chore_start(&connection->chore, web->with->loop,
			(struct chore_order){ dial_out, .subject = &dial }, on_dialed, connection,
			&err) < 0)
		on_dialed(connection, NULL, &err);
}

static void list_blocked(const struct web_connection *connection, json_object *said,
			 const char *reason)
{
	scoped_request struct request request = new_request(connection, said);
	scoped_free char *summary = request_summary(&request);
	scoped_free char *text = xasprintf("%.300s: %s", summary, reason);

	inbox_refuse(connection->web->with->inbox, &request, BY_SANDBOX, reason);
	tell(connection, text);
}

static void explain_distrust(const struct web_connection *connection)
{
	const struct rule *rule = rulebook_find_http(&connection->web->with->inbox->rules,
						     host_of(connection), port_of(connection));
	scoped_free char *place = endpoint_format(host_of(connection), port_of(connection));
	scoped_free char *lift =
		rule && str_after(rule->source, OWN_SOURCE) ? xstrdup("") :
		rule ? xasprintf("take out the rules on http for it (%.200s), and ", rule->source) :
		       xstrdup("revoke the grant on http for it, and ");
	scoped_free char *reason =
		xasprintf("the client hung up at the run's own certificate, so it pins the "
			  "server's or has its own list of "
			  "authorities; have it trust " INSIDE_TRUST
			  "/all.pem, or else %slet it through unread with --allow-net %s",
			  lift, place);

	list_blocked(connection, NULL, reason);
}

static void take_complaint(struct web_connection *connection, json_object *complaint)
{
	const char *text = json_get_string(complaint, "text", "");

	if (json_get_bool(complaint, "isDistrust")) {
		if (note_trust(connection))
			explain_distrust(connection);
		return;
	}
	str_replace(&connection->complaint, text);
	if (json_get_bool(complaint, "isRefusal") || !connection->is_journalled)
		list_blocked(connection, complaint, text);
}

static void take_answer(const struct web_connection *connection, json_object *report)
{
	routes_take_answer(connection->client.route->routes, report);
	connection->web->handlers->answered(connection->web->context, report);
}

/* A gateway reads what a run wrote, so it is believed only in its turn. */
static void on_message(void *context, struct message *message)
{
	struct web_connection *connection = context;
	const struct web *web = connection->web;
	bool is_allowed = connection->stage == ALLOWED;

	if (message->type == MSG_ASK_HTTP && (is_allowed || connection->stage == IDLE))
		take_question(connection, message->body);
	else if (message->type == MSG_DIAL && is_allowed)
		dial_server(connection);
	else if (message->type == MSG_LEADS && is_allowed && connection->source != NO_SOURCE)
		lender_follow(web->lender, connection->source, message->body, connection->sought,
			      connection->address);
	else if (message->type == MSG_ANSWERED && connection->client.route)
		take_answer(connection, message->body);
	else if (message->type == MSG_ERROR)
		take_complaint(connection, message->body);
	else
		close_connection(connection);
}

static void on_gateway_ended(void *context)
{
	struct web_connection *connection = context;
	const char *failure = connection->question || connection->complaint ?
				      NULL :
				      gateways_complaint(connection->web->gateways);

	if (failure)
		list_blocked(connection, NULL, failure);
	close_connection(connection);
}

void web_take(struct web *web, struct web_client client)
{
	static const struct peer_handlers handlers = { on_message, on_gateway_ended };
	struct web_connection *connection = NEW(struct web_connection, web, client,
						.opened_ms = clock_awake_ms(),
						.next = web->connections);
	json_object *orders = client.route ? route_orders(client.route) : message_new(MSG_SPAWN);
	struct error err;

	web->connections = connection;
	web->count++;
	json_set_bool(client.request.input, "judged", true);
	json_set_string(orders, "host", host_of(connection));
	json_set_int(orders, "port", port_of(connection));
	setsockopt(client.socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));

	int messages = gateways_start(web->gateways, orders, &client.socket, 1, &err);
	if (messages >= 0) {
		peer_open(&connection->gateway, web->with->loop, messages, &handlers, connection);
		return;
	}
	list_blocked(connection, NULL, err.text);
	close_connection(connection);
}

void web_add_load(const struct web *web, struct network_load *load)
{
	load->carried += web->carried;
	list_each(connection, web->connections) {
		struct tcp_info info = measure(connection);

		load->carried += (int64_t)(info.tcpi_bytes_received + info.tcpi_bytes_acked);
		load->awaits_answer |= connection->stage >= BORROWING &&
				       info.tcpi_last_data_recv < info.tcpi_last_data_sent;
	}
}

int64_t web_most_sent(const struct web *web)
{
	int64_t most = 0;

	list_each(connection, web->connections)
		most = MAX(most, (int64_t)measure(connection).tcpi_bytes_received);
	return most;
}

void web_list(const struct web *web, json_object *list, size_t most)
{
	for (const struct web_connection *connection = web->connections;
	     connection && json_count(list) < most; connection = connection->next) {
		scoped_free char *place = request_summary(&connection->client.request);
		struct traffic traffic = traffic_of(connection);
		json_object *item = json_object_new_object();

		json_set_string(item, "place", place);
		json_set_string(item, "state", connection->stage == ASKING ? "waiting" : "open");
		json_set_int(item, "bytesSent", traffic.sent);
		json_set_int(item, "bytesReceived", traffic.received);
		json_object_array_add(list, item);
	}
}

void web_end(struct web *web, bool all)
{
	list_each_safe(connection, web->connections)
		if (all || connection->stage == EXAMINING || connection->stage == ASKING)
			close_connection(connection);
}

void web_close(struct web *web)
{
	web_end(web, true);
	strv_free(&web->distrusts);
}
