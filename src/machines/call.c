#include "call.h"

#include <errno.h>

#include "courier.h"
#include "mirror.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/wire/socket.h"
#include "protocol.h"

json_object *far_ask(const char *name, const struct run *run)
{
	json_object *asked = json_object_new_object();

	json_set_string(asked, "name", name);
	json_set_string(asked, "run", run ? run->id : NULL);
	return asked;
}

/* If the machine is down the socket is closed already, and holds the reason. */
static int begin(const struct far *far, json_object *asked, const struct buf *sent, int input,
		 struct error *err)
{
	scoped_json json_object *owned = asked;
	scoped_fd int socket = courier_open(far->control, protocol_request("call"), err);

	if (socket < 0 || (protocol_send_input(socket, MSG_FAR, TAKE(owned),
					       sent ? sent : &(struct buf){ 0 }, input, err) < 0 &&
			   err->code != EPIPE))
		return -1;
	return fd_take(&socket);
}

static int finish(const struct far *far, struct far_call *call, json_object *reply,
		  struct error *err)
{
	static const char *const summaries[] = { "summary", "started" };
	int64_t outcome = json_get_int(reply, "outcome", -1);

	for (size_t i = 0; far->mirror >= 0 && i < ARRAY_LEN(summaries); i++)
		mirror_put_summary(far->mirror, json_get(reply, summaries[i], json_type_object),
				   IGNORED);
	call->result = json_object_get(json_get(reply, "result", json_type_object));
	if (outcome >= 0)
		return outcome > 0;
	error_set(err, "%s", json_get_string(reply, "problem", "no reason was given"));
	err->code = (int)json_get_int(reply, "code", 0);
	return error_with_status(err, (int)json_get_int(reply, "status", 0) & UINT8_MAX);
}

int far_call(const struct far *far, struct far_call *call, struct error *err)
{
	scoped_fd int socket = begin(far, TAKE(call->asked), call->sent,
				     call->input ? *call->input : -1, err);
	scoped_message struct message message = { 0 };

	if (call->input)
		fd_close(call->input);
	for (int64_t until_ms = clock_awake_ms() + call->patience_ms; socket >= 0;) {
		if (call->patience_ms && clock_awake_ms() >= until_ms)
			return error_set(err, "%s does not answer", far->machine.name);
		if (call->patience_ms)
			socket_set_patience(socket, (int)MAX(until_ms - clock_awake_ms(), 1));

		scoped_json json_object *contents = protocol_receive(socket, &message, err);
		const char *text = json_get_string(contents, "text", NULL);

		if (!contents && (err->code == EAGAIN || err->code == EPIPE))
			return error_set(err, "%s does not answer", far->machine.name);
		if (!contents)
			break;
		buf_truncate(&call->received, 0);
		protocol_read_bytes(&message, &call->received);
		if (message.type == MSG_OK)
			return finish(far, call, contents, err);
		if (text)
			progress_tell(call->progress, "%s", text);
		else if (call->news && call->news(call->context, contents, &call->received) < 0)
			return 0;
	}
	return -1;
}

json_object *far_call_again(const struct far *far, struct standing_call *standing,
			    const struct run *run, json_object *asked)
{
	scoped_json json_object *owned = asked;
	scoped_message struct message message = { 0 };
	struct error err = { 0 };

	if (!str_eq(standing->run, run->id)) {
		str_copy(standing->run, sizeof(standing->run), run->id);
		json_release(&standing->result);
		fd_close(&standing->socket);
	}

	scoped_json json_object *reply = standing->socket < 0 ?
						 NULL :
						 protocol_receive(standing->socket, &message, &err);
	if (reply) {
		json_release(&standing->result);
		standing->result = json_object_get(json_get(reply, "result", json_type_object));
	}
	if (reply || err.code != EAGAIN) {
		fd_close(&standing->socket);
		standing->socket = begin(far, TAKE(owned), NULL, -1, &err);
		fd_set_nonblocking(standing->socket);
	}
	return standing->result;
}

void far_call_free(struct far_call *call)
{
	json_release(&call->asked);
	json_release(&call->result);
	buf_free(&call->received);
}
