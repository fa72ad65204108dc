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

int order_send(const struct client *client, const struct run *run, struct order order,
	       struct error *err)
{
	scoped_fd int socket = order_connect(client, run, err);
	scoped_message struct message answer = { 0 };

	if (socket < 0)
		return -1;
	if (order.type == MSG_APPROVE)
		socket_set_patience(socket, CHECK_PATIENCE_MS);

	json_object *body = message_new(order.type);
	json_set_string(body, "request", order.request);
	json_set_string(body, "reason", order.reason);
	if (message_send(socket, body, NULL, 0, err) < 0 && err->code == EMSGSIZE)
		return error_set(err, "the reason is too long");
	return message_expect(socket, MSG_OK, &answer, err) < 0 ? order_explain(run, err) : 0;
}
