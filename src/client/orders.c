#include "paddock/client/orders.h"

#include "paddock/base/fd.h"
#include "paddock/wire/socket.h"

#include <errno.h>

#define PATIENCE_MS 3000
#define CHECK_PATIENCE_MS 30000 /* approving may take hashing a large program */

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

	err->code = ENOENT;
	if (run_is_live(run))
		socket = socket_connect(client->state.live, run->id, PATIENCE_MS, err);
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
	return 0;
}
