#include "paddock/net/network.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "dial.h"
#include "link.h"
#include "lookups.h"
#include "paddock/base/caller.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/model/url.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/store/grants.h"
#include "ports.h"
#include "refusal.h"
#include "routes.h"
#include "servers.h"
#include "web.h"

#define CONNECTIONS_MAX 1024
#define GATEWAYS_MAX 256 /* each is a process, outside the run's limits */
#define DIALS_MAX 32
#define LISTED_MAX 100
#define LINGER_MS (2 * SECOND_MS)
#define TOO_MANY "the run has too many connections open"

/* Any call of the inbox that may deny it can free it. */
struct connection {
	const struct part_context *with;
	struct network *network;
	enum { LEARNING, ASKING, QUEUED, DIALING, LINKED, REFUSING } stage;
	bool is_inbound;
	const struct route *route; /* if it goes through a gateway */
	struct gateway_link gateway;
	struct ticket ticket;
	char *host;
	int port;
	int client;	    /* whoever connected, until a link or a refusal has it; or -1 */
	struct watch asker; /* a pidfd */
	bool is_abandoned;
	struct chore dial;
	char *address;
	int64_t linked_ms;
	struct link link;
	struct refusal refusal;
	struct connection *next;
};

struct network {
	const struct part_context *with;
	const struct network_handlers *handlers;
	void *context;
	struct interceptor interceptor;
	struct lookups lookups;
	struct servers servers;
	struct gateways programs;
	struct routes routes;
	struct lender lender;
	struct web web;
	struct connection *connections; /* newest first */
	size_t count, gateways, dials;
	int64_t carried; /* by connections that have closed */
	struct ports ports;
	struct timer linger;
};

static void start_dials(struct network *network);

static void note_end(struct connection *connection, const char *failure)
{
	struct network *network = connection->network;
	const struct request *request = &connection->ticket.request;
	const struct link_end *ends = connection->link.ends;
	struct traffic traffic = { ends[SIDE_RUN].carried, ends[SIDE_WORLD].carried,
				   failure ? 0 : clock_awake_ms() - connection->linked_ms };
	/* A gateway says what went wrong before it hangs up on the run. */
	const char *complaint = gateway_complaint(&connection->gateway);

	failure = failure ? failure : complaint;
	network->carried += traffic.sent + traffic.received;
	network->handlers->sent(network->context, traffic.sent);
	tally_traffic(&network->with->inbox->tally, request, connection->ticket.by,
		      event_net_end(request, connection->address, traffic, failure), traffic);
}

static void close_connection(void *context)
{
	struct connection *connection = context;
	struct network *network = connection->network;

	if (connection->stage == LINKED || connection->stage == DIALING ||
	    connection->stage == QUEUED)
		note_end(connection, connection->stage == LINKED ? NULL : "the run ended first");
	list_remove(&network->connections, connection);
	network->count--;
	network->gateways -= connection->route != NULL;
	gateway_link_close(&connection->gateway);
	fd_close(&connection->client);
	watch_close(&connection->asker);
	chore_cancel(&connection->dial);
	link_close(&connection->link);
	refusal_close(&connection->refusal);
	ticket_free(&connection->ticket);
	free(connection->host);
	free(connection->address);
	free(connection);
	part_done(network->with);
}

static void on_untold(void *context, const char *text)
{
	const struct connection *connection = context;
	const struct network *network = connection->network;

	if (watch_is_open(&connection->asker) &&
	    !network->handlers->is_agents_own(network->context))
		caller_tell(connection->asker.fd, text, false);
}

static void turn_away(struct connection *connection, const char *text, bool is_denial)
{
	static const struct refusal_handlers handlers = { on_untold, close_connection };
	struct refusal_reason reason = { text, is_denial, connection->port };

	connection->stage = REFUSING;
	watch_want(&connection->asker, 0);
	if (connection->client < 0)
		on_untold(connection, text);
	if (connection->client < 0 || connection->is_abandoned)
		close_connection(connection);
	else
		refusal_open(&connection->refusal, connection->with->loop,
			     fd_take(&connection->client), reason, &handlers, connection);
}

static void fail(struct connection *connection, const char *failure)
{
	note_end(connection, failure);
	turn_away(connection, failure, false);
}

static void on_denied(void *context, const char *reason)
{
	struct connection *connection = context;
	scoped_free char *place = endpoint_format(connection->host, connection->port);
	scoped_free char *text = xasprintf("%s: denied: %s", place, reason);

	turn_away(connection, text, true);
}

static void carry(struct connection *connection, struct message *dialed)
{
	struct error err;
	int server = connection->route ? route_start_gateway(connection->route, dialed->fds[0],
							     &connection->gateway, &err) :
					 message_take_fd(dialed, 0);

	if (server < 0) {
		fail(connection, err.text);
		return;
	}

	int client = fd_take(&connection->client);
	connection->stage = LINKED;
	connection->linked_ms = clock_awake_ms();
	str_replace(&connection->address, json_get_string(dialed->body, "address", NULL));
	watch_close(&connection->asker);
	link_open(&connection->link, connection->with->loop,
		  connection->is_inbound ? server : client,
		  connection->is_inbound ? client : server, close_connection, connection);
	if (connection->is_abandoned)
		link_wind_up(&connection->link);
}

static void on_dialed(void *context, struct message *result, const struct error *err)
{
	struct connection *connection = context;
	struct network *network = connection->network;
	struct request *request = &connection->ticket.request;
	const char *refusal = result ? json_get_string(result->body, "refusal", NULL) : NULL;

	network->dials--;
	if (refusal) {
		str_replace(&request->rule, json_get_string(result->body, "rule", NULL));
		inbox_refuse(network->with->inbox, request, request->rule ? BY_RULE : BY_SANDBOX,
			     refusal);
		on_denied(connection, refusal);
	} else if (result && result->fd_count > 0) {
		carry(connection, result);
	} else {
		fail(connection, result ? "the keeper is out of descriptors" : err->text);
	}
	start_dials(network);
}

static struct connection *oldest_queued(const struct network *network)
{
	struct connection *oldest = NULL;

	list_each(connection, network->connections)
		if (connection->stage == QUEUED)
			oldest = connection;
	return oldest;
}

static void start_dials(struct network *network)
{
	const int *handles = network->with->sandbox->handles;
	struct connection *connection;
	struct error err;

	while (network->dials < DIALS_MAX && (connection = oldest_queued(network))) {
		struct dial dial = { network->with, connection->host, connection->port,
				     .is_users_choice = connection->route != NULL };
		struct chore_order order = { connection->is_inbound ? dial_in : dial_out, &dial,
					     .needs = { handles[HANDLE_USERS],
							handles[HANDLE_NETWORK] } };

		connection->stage = DIALING;
		if (chore_start(&connection->dial, network->with->loop, order, on_dialed,
				connection, &err) == 0)
			network->dials++;
		else
			fail(connection, err.text);
	}
}

static bool has_room_for_gateway(const struct network *network)
{
	return network->gateways + network->web.count < GATEWAYS_MAX;
}

static bool is_judged(const struct network *network, const struct request *request)
{
	return inbox_judges_http(network->with->inbox, json_get_string(request->input, "host", ""),
				 (int)json_get_int(request->input, "port", 0));
}

/* From here on its requests are judged, and not the connection. */
static void hand_to_gateway(struct connection *connection)
{
	struct network *network = connection->network;
	struct request request = net_request(connection->host, connection->port);

	if (!connection->route && !has_room_for_gateway(network)) {
		inbox_refuse(network->with->inbox, &request, BY_SANDBOX, TOO_MANY);
		request_free(&request);
		on_denied(connection, TOO_MANY);
		return;
	}
	request.asked_by = TAKE(connection->ticket.request.asked_by);
	request.is_agents_own = connection->ticket.request.is_agents_own;
	web_take(&network->web,
		 (struct web_client){
			 request, connection->route, fd_take(&connection->client),
			 watch_is_open(&connection->asker) ? fd_dup(connection->asker.fd) : -1 });
	close_connection(connection);
}

/* A person is asked only once it is known that the host is none of the user's registries. */
static void decide(struct connection *connection)
{
	struct network *network = connection->network;
	struct inbox *inbox = network->with->inbox;
	const struct request *request = &connection->ticket.request;
	bool may_be_registry = network->lender.asks_managers &&
			       (connection->port == HTTPS_PORT || connection->port == HTTP_PORT);

	connection->stage = ASKING;
	if (connection->client >= 0 && is_judged(network, request) &&
	    !inbox_forbids(inbox, request))
		hand_to_gateway(connection);
	else if (may_be_registry && inbox_would_ask(inbox, request) &&
		 !lender_knows_registries(&network->lender))
		connection->stage = LEARNING;
	else
		inbox_submit(inbox, &connection->ticket);
}

static void on_lender_ready(void *context)
{
	struct network *network = context;

	web_resume(&network->web);
	list_each_safe(connection, network->connections)
		if (connection->stage == LEARNING)
			decide(connection);
}

static void on_allowed(void *context)
{
	struct connection *connection = context;

	watch_want(&connection->asker, 0);
	if (connection->client < 0) {
		close_connection(connection);
		return;
	}
	if (json_get_bool(connection->ticket.request.input, "downloadsOnly")) {
		hand_to_gateway(connection);
		return;
	}
	connection->stage = QUEUED;
	start_dials(connection->network);
}

/* Not when only its socket closes: a client that gave up will try again, and can be granted. */
static void on_asker_ended(void *context)
{
	struct connection *connection = context;

	connection->is_abandoned = true;
	if (connection->stage == LEARNING)
		close_connection(connection);
	else
		inbox_withdraw(connection->with->inbox, &connection->ticket);
}

static void on_answered(void *context, json_object *report)
{
	struct network *network = context;

	routes_take_answer(&network->routes, report);
	network->handlers->answered(network->context, report);
}

/* Takes over the request and `client`, which is -1 if it has been refused already. */
static struct connection *add_connection(struct network *network, struct request *request,
					 const struct route *route, int client)
{
	static const struct ticket_handlers handlers = { .allowed = on_allowed,
							 .denied = on_denied };
	struct connection *connection = xcalloc(1, sizeof(*connection));

	*connection = (struct connection){
		.with = network->with,
		.network = network,
		.ticket = { *request, &handlers, .owner = connection },
		.host = xstrdup(json_get_string(request->input, "host", "")),
		.port = (int)json_get_int(request->input, "port", 0),
		.client = client,
		.route = route,
		.gateway = { on_answered, .context = network },
		.next = network->connections,
	};
	*request = (struct request){ 0 };
	network->connections = connection;
	network->count++;
	network->gateways += route != NULL;
	connection->ticket.request.is_agents_own =
		network->handlers->is_agents_own(network->context);
	if (route)
		json_set_bool(connection->ticket.request.input, "gateway", true);
	return connection;
}

static void permit(struct connection *connection, const char *reason)
{
	struct error err;

	if (inbox_permit(connection->with->inbox, &connection->ticket.request, BY_DEFAULT, reason,
			 &err) < 0)
		close_connection(connection);
	else
		on_allowed(connection);
}

static void on_route_client(void *context, const struct route *route, int client)
{
	struct network *network = context;
	scoped_request struct request request = net_request(route->upstream.host,
							    route->upstream.port);

	if (!has_room_for_gateway(network))
		fd_close(&client);
	else
		permit(add_connection(network, &request, route, client),
		       "the run has the host's network");
}

/* A port that the run has published would only lead back to it. */
static bool leads_to_host(struct network *network, const struct connect_call *connect,
			  const struct request *request)
{
	const struct part_context *with = network->with;
	enum listening who = plan_promises(&with->run->plan)->mounts ?
				     interceptor_who_listens(&network->interceptor,
							     &connect->address, connect->port) :
				     servers_who_listens(&network->servers, connect->port);

	for (size_t i = 0; i < with->run->status.published_count; i++)
		if (with->run->status.published[i].host_port == connect->port)
			return false;
	return who == LISTENS_ON_HOST ||
	       (who == LISTENS_UNKNOWN && (inbox_foresee(with->inbox, request) == ACTION_ALLOW ||
					   is_judged(network, request)));
}

int network_connect(struct network *network, struct connect_call *call)
{
	struct inbox *inbox = network->with->inbox;
	bool is_loopback = address_is_loopback(&call->address);
	char text[ADDRESS_TEXT_SIZE];
	const char *host = names_cover(&call->address) ?
				   names_find(&network->interceptor.names, &call->address) :
				   place_name(&call->address, text);

	if (!host || !interceptor_is_open(&network->interceptor))
		return CONNECT_STAYS_INSIDE;

	const struct route *route = is_loopback ? routes_find(&network->routes, call->port) : NULL;
	scoped_request struct request request = net_request(route ? route->upstream.host : host,
							    route ? route->upstream.port :
								    call->port);

	is_loopback &= !route;
	if (is_loopback && !leads_to_host(network, call, &request))
		return CONNECT_STAYS_INSIDE;
	request.asked_by = sandbox_describe_caller(network->with->sandbox, call->pid, true);
	if (network->count >= CONNECTIONS_MAX || (route && !has_room_for_gateway(network))) {
		inbox_refuse(inbox, &request, BY_SANDBOX, TOO_MANY);
		return ENOBUFS;
	}

	/* A program may only be checking whether its own server is up, and must not be misled. */
	bool is_closed = is_loopback && inbox_foresee(inbox, &request) == ACTION_DENY &&
			 !is_judged(network, &request);
	int runs_end = is_closed ? -1 : interceptor_catch(&network->interceptor, call->socket);

	if (!is_closed && runs_end < 0)
		return errno;

	struct connection *connection = add_connection(network, &request, route, runs_end);
	watch_input(&connection->asker, network->with->loop, fd_take(&call->process),
		    on_asker_ended, connection);
	decide(connection);
	return is_closed ? ECONNREFUSED : 0;
}

static void on_visitor(void *context, struct publication publication, int *client)
{
	struct network *network = context;

	if (network->count >= CONNECTIONS_MAX)
		return;

	struct request request = net_request("localhost", publication.port);
	str_replace(&request.tool_name, "inbound");
	json_set_int(request.input, "hostPort", publication.host_port);

	struct connection *connection = add_connection(network, &request, NULL, fd_take(client));
	connection->is_inbound = true;
	permit(connection, "the port is published");
}

int network_publish(struct network *network, const char *text, struct publication *made,
		    struct error *err)
{
	return ports_publish(&network->ports, text, made, err);
}

void network_unpublish(struct network *network, struct publication publication)
{
	ports_unpublish(&network->ports, publication);
}

/* With no `host_port`, at any. */
static bool has_visitor(const struct network *network, int host_port)
{
	list_each(each, network->connections)
		if (each->is_inbound && (!host_port || json_get_int(each->ticket.request.input,
								    "hostPort", 0) == host_port))
			return true;
	return false;
}

int64_t network_visited_ms(const struct network *network, struct publication publication)
{
	int64_t visited_ms = ports_visited_ms(&network->ports, publication);

	return visited_ms >= 0 && has_visitor(network, publication.host_port) ? clock_awake_ms() :
										MAX(visited_ms, 0);
}

struct network_load network_load(const struct network *network)
{
	struct network_load load = { .carried = network->carried };

	list_each(connection, network->connections) {
		const struct link *link = &connection->link;

		load.carried += link->ends[SIDE_RUN].carried + link->ends[SIDE_WORLD].carried;
		load.awaits_answer |= !connection->is_inbound && link_awaits_answer(link);
	}
	web_add_load(&network->web, &load);
	return load;
}

int64_t network_most_sent(const struct network *network)
{
	int64_t most = web_most_sent(&network->web);

	list_each(connection, network->connections)
		most = MAX(most, connection->link.ends[SIDE_RUN].carried);
	return most;
}

json_object *network_to_json(const struct network *network)
{
	static const char *const stages[] = { "waiting",    "waiting", "connecting",
					      "connecting", "open",    "refused" };
	json_object *list = json_object_new_array();

	for (const struct connection *connection = network->connections;
	     connection && json_object_array_length(list) < LISTED_MAX;
	     connection = connection->next) {
		const struct request *request = &connection->ticket.request;
		scoped_free char *place = request_summary(request);
		json_object *item = json_object_new_object();

		json_set_string(item, "place", place);
		json_set_string(item, "state", stages[connection->stage]);
		json_set_int(item, "bytesSent", connection->link.ends[SIDE_RUN].carried);
		json_set_int(item, "bytesReceived", connection->link.ends[SIDE_WORLD].carried);
		json_object_array_add(list, item);
	}
	web_list(&network->web, list, LISTED_MAX);
	return list;
}

int network_intercept(struct network *network, int sockets[NET_SOCKET_COUNT], struct error *err)
{
	const struct part_context *with = network->with;

	if (with->run->plan.net != NET_POLICY)
		return 0;
	network->lookups = (struct lookups){ with->inbox, &network->interceptor,
					     .init = with->sandbox->init };
	if (sockets[NET_SOCKET_DNS] < 0)
		return interceptor_open_on_host(&network->interceptor, with->loop, lookups_take,
						&network->lookups, err);
	interceptor_open(&network->interceptor, with->loop, sockets, lookups_take,
			 &network->lookups);
	return 0;
}

int network_open_dns_line(struct network *network, bool is_nonblocking)
{
	return interceptor_open_line(&network->interceptor, is_nonblocking);
}

bool network_is_dns_line(const struct network *network, int socket)
{
	struct stat info;

	return fstat(socket, &info) == 0 && S_ISSOCK(info.st_mode) &&
	       interceptor_has_line(&network->interceptor, info.st_ino);
}

void network_note_listener(struct network *network, int socket)
{
	servers_note(&network->servers, socket);
}

bool network_has_own_listener(const struct network *network, int port)
{
	return servers_who_listens(&network->servers, port) == LISTENS_INSIDE;
}

bool network_has_abstract_listener(const struct network *network, const char *name, size_t length)
{
	return servers_have_abstract(&network->servers, name, length);
}

/* An agent has one from the start, since its programs could not be made to trust it once a person
 * has chosen "downloads only". */
static bool needs_authority(const struct part_context *with)
{
	const struct plan *plan = &with->run->plan;
	scoped_grants struct grants grants = { 0 };
	bool is_needed = plan->downloads || (plan->agent && !plan->is_login);
	json_object *rule;

	if (plan->net != NET_POLICY)
		return false;
	json_each(rule, json_get(plan->policy, "rules", json_type_array))
		is_needed |= str_eq(json_get_string(rule, "on", ""), request_kind_names[KIND_HTTP]);
	if (!is_needed)
		grants_load(with->state, &grants);
	for (size_t i = 0; i < grants.count; i++)
		is_needed |= grants.items[i].on == KIND_HTTP &&
			     grant_holds(&grants.items[i], with->run->id, plan->workspace);
	return is_needed;
}

int network_prepare(struct network *network, const struct strv *headers, struct interior *interior,
		    struct error *err)
{
	const struct part_context *with = network->with;

	lender_open(&network->lender);
	with->inbox->can_judge_http = needs_authority(with);
	if (with->inbox->can_judge_http &&
	    gateways_add_authority(&network->programs, interior, err) < 0)
		return -1;
	return routes_prepare(&network->routes, headers, interior, err);
}

const char *network_authority_pin(const struct network *network)
{
	return json_get_string(network->programs.authority, "pin", NULL);
}

struct network *network_open(const struct part_context *with,
			     const struct network_handlers *handlers, void *context)
{
	struct network *network = xcalloc(1, sizeof(*network));

	*network = (struct network){
		with,
		handlers,
		context,
		.programs = { .with = with },
		.routes = { with, &network->programs, on_route_client, .context = network },
		.lender = { with, on_lender_ready, .context = network },
		.web = { with, &network->programs, &network->lender, handlers, .context = context },
		.ports = { with, on_visitor, .context = network }
	};
	return network;
}

static void look(void *part)
{
	struct network *network = part;

	network->handlers->sent(network->context, network_most_sent(network));
	if (interceptor_is_open(&network->interceptor))
		ports_follow_servers(&network->ports, network->interceptor.inner_diag,
				     &network->servers);
}

static int64_t active_ms(const void *part)
{
	const struct network *network = part;

	return has_visitor(network, 0) ? clock_awake_ms() : network->ports.visited_ms;
}

static void stop_listening(struct network *network)
{
	ports_close(&network->ports);
	routes_stop_listening(&network->routes);
	lookups_close(&network->lookups);
	interceptor_close(&network->interceptor);
}

static void close_all(void *context)
{
	struct network *network = context;

	web_end(&network->web, true);
	while (network->connections)
		close_connection(network->connections);
}

/* What a run sent just before its end is still delivered, if that is quick. */
static void end(void *part)
{
	struct network *network = part;

	stop_listening(network);
	web_end(&network->web, false);
	list_each_safe(connection, network->connections) {
		connection->is_abandoned = true;
		if (connection->stage == ASKING)
			inbox_withdraw(network->with->inbox, &connection->ticket);
		else if (connection->stage == LINKED)
			link_wind_up(&connection->link);
		else if (connection->stage == REFUSING || connection->stage == LEARNING)
			close_connection(connection);
	}
	timer_init(&network->linger, network->with->loop, close_all, network);
	timer_start(&network->linger, network->with->ordered_end == END_KILLED ? 0 : LINGER_MS);
}

static bool settle(void *part)
{
	const struct network *network = part;

	return network->count + network->web.count == 0;
}

static void close_part(void *part)
{
	struct network *network = part;

	stop_listening(network);
	close_all(network);
	timer_stop(&network->linger);
	web_close(&network->web);
	lender_close(&network->lender);
	routes_close(&network->routes);
	servers_free(&network->servers);
	gateways_close(&network->programs);
	free(network);
}

const struct part_type network_part = {
	.look = look,
	.active_ms = active_ms,
	.end = end,
	.settle = settle,
	.close = close_part,
};
