#include "routes.h"

#include <errno.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/user.h"
#include "paddock/net/listen.h"
#include "paddock/sandbox/environment.h"
#include "paddock/wire/message.h"
#include "renewal.h"

/* Below 1024, where nothing in a run can listen. */
#define FIRST_PORT 700
/* Claude Code knows a key by its last twenty characters. */
#define STAND_IN_END "stand-in-for-the-key"

static void on_client(void *context)
{
	struct route *route = context;
	int client = fd_accept(route->listener.fd, 0);

	if (client >= 0)
		route->routes->accepted(route->routes->context, route, client);
}

/* With the host's network no connect() is held, so the port is real. A key needs its stand-in. */
static int listen_on_host(struct route *route, struct error *err)
{
	route->port = 0;

	int listener = listen_on_loopback(&route->port);
	if (listener < 0)
		return error_errno(err, "cannot open a port for the gateway");
	watch_input(&route->listener, route->routes->with->loop, listener, on_client, route);
	return 0;
}

/* Keys that a run finds behind one variable share a route. */
static struct route *find_route(struct routes *routes, struct credential credential,
				struct error *err)
{
	struct route *route = routes->items;

	for (; route < routes->items + routes->count; route++)
		if (str_eq(route->url_env, credential.url_env))
			return route;
	*route = (struct route){ routes, credential.url_env, json_object_new_array(),
				 .port = FIRST_PORT + (int)routes->count++ };
	if (upstream_parse(credential.url, &route->upstream, err) < 0 ||
	    (routes->with->run->plan.net == NET_HOST && listen_on_host(route, err) < 0))
		return NULL;
	return route;
}

static int add_key(struct routes *routes, struct credential credential, struct strv *environment,
		   struct error *err)
{
	struct route *route = find_route(routes, credential, err);
	char random[32], hex[DIGEST_TEXT_SIZE];

	if (!route)
		return -1;
	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return error_errno(err, "cannot make a stand-in for %s", credential.env);
	digest_bytes(random, sizeof(random), hex);

	scoped_free char *stand_in = xasprintf("%s=paddock-%.32s-" STAND_IN_END, credential.env,
					       hex);
	scoped_free char *url = xasprintf("%s=http://127.0.0.1:%d%s", credential.url_env,
					  route->port, route->upstream.path);
	json_object *key = json_object_new_object();

	json_set_string(key, "standIn", strchr(stand_in, '=') + 1);
	json_set_string(key, "key", user_getenv(credential.env));
	json_set_string(key, "header", credential.header);
	json_object_array_add(route->keys, key);
	environment_put(environment, stand_in);
	environment_put(environment, url);
	if (!credential.command) {
		unsetenv(credential.env); /* or a host command could print it into the run */
		return 0;
	}
	json_set_bool(key, "isRenewed", true);
	json_set_string(key, "region", credential.region);

	struct renewal *renewal = renewal_start(routes->with, credential.command, key, err);
	if (!renewal)
		return -1;
	renewal->later = routes->renewals;
	routes->renewals = renewal;
	return 0;
}

/* Its last word, which leaves out a "Bearer"; NULL if that is a mere label. */
static const char *secret_in_header(const char *line)
{
	const char *value = strchr(line, ':') + 1;

	value = strrchr(value, ' ') ? strrchr(value, ' ') + 1 : value;
	size_t least = (size_t)SECRET_MIN_BYTES * (strpbrk(value, "0123456789") ? 1 : 2);
	return strlen(value) >= least ? value : NULL;
}

/* They go only where the agent's own keys go, and stay outside as those do. */
static void add_headers(struct routes *routes, const struct strv *lines)
{
	const struct plan *plan = &routes->with->run->plan;
	scoped_strv struct strv keys = { 0 };
	json_object *written;

	json_get_strv(plan->profile, "keys", &keys);
	json_each(written, plan->credentials) {
		struct route *route = find_route(routes, credential_of(written), IGNORED);

		if (route->headers.count == 0 && strv_contains(&keys, credential_of(written).env))
			strv_extend(&route->headers, lines);
	}
	strv_each(line, lines)
		if (secret_in_header(line))
			redactor_add(&routes->with->run->redactor, secret_in_header(line));
}

int routes_prepare(struct routes *routes, const struct strv *headers, struct interior *interior,
		   struct error *err)
{
	json_object *credentials = routes->with->run->plan.credentials, *written;
	struct strv *environment = &interior->environment;

	if (!credentials)
		return 0;
	routes->items = xcalloc(json_count(credentials), sizeof(struct route));
	json_each(written, credentials)
		if (add_key(routes, credential_of(written), environment, err) < 0)
			return -1;
	add_headers(routes, headers);

	/* A proxy could not reach the gateway. */
	for (size_t i = 0; routes->with->run->plan.net == NET_HOST && i < 2; i++) {
		const char *name = i ? "NO_PROXY" : "no_proxy",
			   *other = i ? "no_proxy" : "NO_PROXY";
		const char *list = user_getenv(name) ? user_getenv(name) : user_getenv(other);
		scoped_free char *longer = xasprintf("%s=127.0.0.1%s%s", name, list ? "," : "",
						     list ? list : "");

		environment_put(environment, longer);
	}
	return gateways_hold(routes->gateways, &interior->layout, err);
}

const struct route *routes_find(const struct routes *routes, int port)
{
	for (size_t i = 0; i < routes->count; i++)
		if (routes->items[i].port == port)
			return &routes->items[i];
	return NULL;
}

json_object *route_orders(const struct route *route)
{
	json_object *orders = message_new(MSG_SPAWN);
	scoped_strv struct strv masked = { 0 };
	scoped_free char *place = endpoint_format(route->upstream.host, route->upstream.port);
	scoped_free char *origin = xasprintf("%s://%s", route->upstream.has_tls ? "https" : "http",
					     place);

	json_set_string(orders, "origin", origin);
	json_set_string(orders, "path", route->upstream.path);
	json_set(orders, "keys", json_object_get(route->keys));
	json_set_strv(orders, "headers", &route->headers);
	strv_each(header, &route->headers)
		if (secret_in_header(header))
			strv_push(&masked, secret_in_header(header));
	json_set_strv(orders, "masked", &masked);
	return orders;
}

static void read_messages(void *context)
{
	struct gateway_link *link = context;
	scoped_message struct message said = { 0 };
	struct error err;

	while (watch_is_open(&link->messages)) {
		if (message_receive(link->messages.fd, &said, &err) < 0) {
			if (err.code == EAGAIN)
				return;
			watch_close(&link->messages);
		} else if (said.type == MSG_ANSWERED) {
			link->answered(link->context, said.body);
		} else {
			str_replace(&link->complaint, json_get_string(said.body, "text", NULL));
		}
	}
}

int route_start_gateway(const struct route *route, int server, struct gateway_link *link,
			struct error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return error_errno(err, "cannot start the gateway");

	scoped_fd int ours = pair[0];
	scoped_fd int theirs = pair[1];
	int messages = gateways_start(route->routes->gateways, route_orders(route),
				      (int[]){ theirs, server }, 2, err);

	if (messages < 0)
		return -1;
	watch_input(&link->messages, route->routes->with->loop, messages, read_messages, link);
	link->gateways = route->routes->gateways;
	return fd_take(&ours);
}

const char *gateway_complaint(struct gateway_link *link)
{
	read_messages(link);
	return link->complaint || !link->gateways ? link->complaint :
						    gateways_complaint(link->gateways);
}

void gateway_link_close(struct gateway_link *link)
{
	watch_close(&link->messages);
	free(TAKE(link->complaint));
}

void routes_take_answer(struct routes *routes, json_object *report)
{
	int64_t status = json_get_int(report, "status", 0);

	for (struct renewal *each = routes->renewals; each && (status == 401 || status == 403);
	     each = each->later)
		renewal_hasten(each);
}

void routes_stop_listening(struct routes *routes)
{
	for (size_t i = 0; i < routes->count; i++)
		watch_close(&routes->items[i].listener);
}

void routes_close(struct routes *routes)
{
	routes_stop_listening(routes);
	for (struct renewal *renewal; (renewal = routes->renewals); renewal_free(renewal))
		routes->renewals = renewal->later;
	for (size_t i = 0; i < routes->count; i++) {
		json_object_put(routes->items[i].keys);
		strv_free(&routes->items[i].headers);
	}
	free(routes->items);
}
