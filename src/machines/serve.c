#include "paddock/machines/serve.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#include "answers.h"
#include "deputed.h"
#include "index.h"
#include "paddock/base/fd.h"
#include "paddock/base/spawn.h"
#include "paddock/client/local.h"
#include "paddock/model/address.h"
#include "paddock/trunk/trunk.h"
#include "paddock/wire/socket.h"

#define KEEPER_PATIENCE_MS 10

struct server {
	struct client *client;
	struct loop loop;
	struct error *err;
	int result;
};

static const struct {
	const char *op;
	void (*serve)(struct client *client, int socket, json_object *request);
} workers[] = {
	{ "index", index_serve },
	{ "records", records_serve },
	{ "call", answers_serve },
	{ "command", deputed_serve },
};

/* A merge is not cut short by a link that drops. */
static int start_worker(struct server *server, size_t which, json_object *request)
{
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;

	if (socket_pair(&ours, &theirs, IGNORED) < 0)
		return -1;

	pid_t pid = spawn(&(struct spawn){ .name = "paddock-call",
					   .given = NO_STDIO,
					   .kept = FDS(theirs),
					   .outlives_parent = true,
					   .has_own_session = true },
			  IGNORED);
	if (pid == 0) {
		struct client client = { .start_keeper = server->client->start_keeper };

		signal(SIGPIPE, SIG_IGN);
		if (local_open(&client, IGNORED) == 0)
			workers[which].serve(&client, theirs, request);
		_exit(0);
	}
	return pid < 0 ? -1 : fd_take(&ours);
}

static int reach_port(int port)
{
	struct address own = address_of_v4(INADDR_LOOPBACK);
	union socket_address name = address_to_socket(&own, port, AF_INET);
	scoped_fd int server = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	return connect(server, &name.any, sizeof(name.v4)) < 0 && errno != EINPROGRESS ?
		       -1 :
		       fd_take(&server);
}

static int on_opened(void *context, json_object *request)
{
	struct server *server = context;
	const char *op = json_get_string(request, "op", ""),
		   *id = json_get_string(request, "id", "");

	if (str_eq(op, "keeper") && run_id_is_valid(id))
		return server->client->ops->connect(server->client, id, KEEPER_PATIENCE_MS,
						    IGNORED);
	if (str_eq(op, "port"))
		return reach_port((int)json_get_int(request, "port", 0));
	for (size_t i = 0; i < ARRAY_LEN(workers); i++)
		if (str_eq(op, workers[i].op))
			return start_worker(server, i, request);
	return -1;
}

static void on_ended(void *context, const struct error *cause)
{
	struct server *server = context;

	*server->err = *cause;
	server->result = cause->code == EPIPE ? 0 : -1;
	loop_stop(&server->loop);
}

int serve_link(struct client *client, struct error *err)
{
	static const struct trunk_handlers handlers = { on_opened, .ended = on_ended };
	struct server server = { client, .err = err };

	if (isatty(STDIN_FILENO))
		return error_set(err, "serve is for another Paddock to start, with no terminal: "
				      "drop -t or --pty from the machine's command");
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_IGN);
	if (local_create(client, err) < 0 || loop_open(&server.loop, err) < 0)
		return -1;

	struct trunk *trunk = trunk_start(&server.loop, fd_dup(STDIN_FILENO), fd_dup(STDOUT_FILENO),
					  &handlers, &server);
	int result = loop_run(&server.loop, err);

	trunk_end(trunk, NULL);
	loop_close(&server.loop);
	return result < 0 ? -1 : server.result;
}
