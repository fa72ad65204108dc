#include "ports.h"

#include <errno.h>
#include <sys/socket.h>

#include "diag.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/model/event.h"
#include "paddock/net/listen.h"
#include "paddock/store/journal.h"
#include "routes.h"

#define LISTENERS_MAX 64
#define LOOKS_TO_PUBLISH 2 /* so that those of a test come and go unseen */
#define LOOKS_TO_DROP 3

/* The kernel hands out those above to whoever asks for any port, which no dev server does. */
#define FIRST_SERVER_PORT 1024
#define LAST_SERVER_PORT 32767

struct port {
	struct ports *ports;
	struct publication publication;
	bool is_users_alone;
	struct watch listener;
	int64_t visited_ms;
	struct port *next;
};

static bool is_task(const struct plan *plan)
{
	return !plan->key && !plan->checks_for && (plan->task || plan->mode == MODE_WORKTREE);
}

static void on_visitor(void *context)
{
	struct port *port = context;
	scoped_fd int client = fd_accept(port->listener.fd, SOCK_NONBLOCK);

	if (client < 0 || (port->is_users_alone && !listen_is_own_visitor(client)))
		return;
	port->ports->visited_ms = port->visited_ms = clock_awake_ms();
	port->ports->visited(port->ports->context, port->publication, &client);
}

/* With `takes_any`, a port of the host's that is in use is no obstacle. */
static struct port *open_port(struct ports *ports, struct publication *made, bool takes_any,
			      struct error *err)
{
	const struct part_context *with = ports->with;
	struct run_status *status = &with->run->status;

	if (with->has_command_ended || status->published_count == PUBLICATIONS_MAX) {
		error_set(err, "a run can publish %d ports, and only while it is live",
			  PUBLICATIONS_MAX);
		return NULL;
	}

	/* With no network of its own, its server is on the host's loopback already. */
	bool is_there = !plan_promises(&with->run->plan)->mounts &&
			(takes_any || made->host_port == made->port);
	int listener = is_there ? -1 : listen_on_loopback(&made->host_port);

	if (is_there) {
		made->host_port = made->port;
	} else if (listener < 0 && errno == EADDRINUSE && takes_any) {
		made->host_port = 0;
		listener = listen_on_loopback(&made->host_port);
	}
	if (listener < 0 && !is_there) {
		error_errno(err, "cannot publish on 127.0.0.1:%d", made->host_port);
		error_advise(err, "choose another as HOSTPORT:%d, or any that is free as 0:%d",
			     made->port, made->port);
		return NULL;
	}

	struct port *port = ports->open = NEW(struct port, ports, *made, .next = ports->open);
	if (!is_there)
		watch_input(&port->listener, with->loop, listener, on_visitor, port);
	status->published[status->published_count++] = *made;
	journal_note(with->journal, event_publish(*made));
	return port;
}

int ports_publish(struct ports *ports, const char *text, struct publication *made,
		  struct error *err)
{
	const struct plan *plan = &ports->with->run->plan;

	if (!plan_promises(plan)->network || plan->net == NET_HOST)
		return error_set(
			err, "the run shares the host's loopback, so its ports are there already");
	if (publication_parse(text, made, err) < 0)
		return -1;
	return open_port(ports, made, is_task(plan) && !strchr(text, ':'), err) ? 0 : -1;
}

static void close_port(struct port *port)
{
	list_remove(&port->ports->open, port);
	watch_close(&port->listener);
	free(port);
}

void ports_unpublish(struct ports *ports, struct publication publication)
{
	struct run_status *status = &ports->with->run->status;
	size_t kept = 0;

	list_each_safe(port, ports->open)
		if (port->publication.host_port == publication.host_port)
			close_port(port);
	for (size_t i = 0; i < status->published_count; i++)
		if (status->published[i].host_port != publication.host_port)
			status->published[kept++] = status->published[i];
	status->published_count = kept;
}

int64_t ports_visited_ms(const struct ports *ports, struct publication publication)
{
	list_each(port, ports->open)
		if (port->publication.host_port == publication.host_port)
			return port->visited_ms;
	return -1;
}

/* A debugger's port runs any code for whoever connects, a web page too. */
static bool may_be_server(const struct ports *ports, int number)
{
	static const int debuggers[] = { 2345, 5005, 5678, 9222, 9229 };

	for (size_t i = 0; i < ARRAY_LEN(debuggers); i++)
		if (number == debuggers[i])
			return false;
	list_each(port, ports->open)
		if (port->publication.port == number && !port->is_users_alone)
			return false;
	return number >= FIRST_SERVER_PORT && number <= LAST_SERVER_PORT;
}

static struct server *find_server(struct ports *ports, int number)
{
	struct server *spare = NULL;

	for (struct server *each = ports->servers; each < ports->servers + SERVERS_MAX; each++) {
		if (each->publication.port == number)
			return each;
		if (!each->is_published && each->looks <= 0 &&
		    (!spare || !each->publication.host_port))
			spare = each;
	}
	if (spare)
		*spare = (struct server){ .publication.port = number };
	return spare;
}

static void follow_server(struct ports *ports, struct server *server, bool listens)
{
	server->looks = listens ? CLAMP(server->looks + 1, 1, LOOKS_TO_PUBLISH) :
				  CLAMP(server->looks - 1, -LOOKS_TO_DROP, -1);
	if (server->is_published && server->looks == -LOOKS_TO_DROP) {
		ports_unpublish(ports, server->publication);
		server->is_published = false;
		part_report(ports->with);
	} else if (!server->is_published && server->looks == LOOKS_TO_PUBLISH) {
		struct port *port = open_port(ports, &server->publication, true, IGNORED);

		server->is_published = port != NULL;
		if (!port)
			return;
		port->is_users_alone = true;
		part_report(ports->with);
	}
}

void ports_follow_servers(struct ports *ports, int diag, const struct servers *own)
{
	bool listens[SERVERS_MAX] = { 0 };
	int numbers[LISTENERS_MAX];
	size_t count = 0;

	if (is_task(&ports->with->run->plan))
		count = plan_promises(&ports->with->run->plan)->mounts ?
				diag_list_ports(diag, numbers, LISTENERS_MAX) :
				servers_list_ports(own, numbers, LISTENERS_MAX);
	for (size_t i = 0; i < count; i++) {
		struct server *server = may_be_server(ports, numbers[i]) ?
						find_server(ports, numbers[i]) :
						NULL;

		if (!server)
			continue;
		listens[server - ports->servers] = true;
		follow_server(ports, server, true);
	}
	for (size_t i = 0; i < SERVERS_MAX; i++)
		if (!listens[i])
			follow_server(ports, &ports->servers[i], false);
}

void ports_close(struct ports *ports)
{
	list_each_safe(port, ports->open)
		close_port(port);
}
