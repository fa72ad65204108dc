#include "paddock/client/attend.h"

#include <fcntl.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/proc.h"

static void on_heard(void *context, const struct message *message)
{
	const struct attendance *attendance = context;
	scoped_request struct request request = { 0 };

	if (message->type == MSG_NOTICE)
		attendance->box->notice(NULL, json_get_string(message->body, "text", ""));
	if (message->type != MSG_REQUEST || !attendance->asked)
		return;
	request_from_json(&request, json_get(message->body, "request", json_type_object));
	attendance->asked(NULL, &request);
}

static void feed(void *context, int to, int unread)
{
	struct attendance *attendance = context;

	if (attendance->input == STDIN_FILENO) {
		input_open(&attendance->typed, &attendance->loop, to, unread, false);
	} else if (attendance->input >= 0) {
		fd_set_nonblocking(to);
		pump_open(&attendance->sent, &attendance->loop, fd_dup(attendance->input), to, NULL,
			  NULL);
	} else {
		close(to);
	}
}

static void on_done(void *context)
{
	loop_stop(&((struct attendance *)context)->loop);
}

/* A second one gives up on a command that takes no notice, and its keeper then ends it. */
static void on_signal(void *context, int number)
{
	struct attendance *attendance = context;
	json_object *order = message_new(MSG_SIGNAL);

	json_set_int(order, "number", number);
	peer_send(&attendance->remote.keeper, order);
	pump_close(&attendance->sent);
	if (attendance->signal == number || !peer_is_open(&attendance->remote.keeper)) {
		error_set(&attendance->remote.failure, "interrupted");
		error_with_status(&attendance->remote.failure, STATUS_SIGNAL_BASE + number);
		loop_stop(&attendance->loop);
	}
	attendance->signal = number;
}

int attend(struct attendance *attendance, struct box *box, json_object *order, struct error *err)
{
	static const struct remote_handlers handlers = { on_heard, feed, on_done };
	static const int forwarded[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0 };
	scoped_fd int socket = box_submit(box, order, err);
	struct remote *remote = &attendance->remote;

	if (socket < 0 || loop_open(&attendance->loop, err) < 0)
		return -1;
	attendance->box = box;
	signal(SIGPIPE, SIG_IGN);
	remote_open(remote, &attendance->loop, fd_take(&socket), &handlers, attendance);
	for (size_t i = 0; i < ARRAY_LEN(remote->outputs); i++) {
		remote->outputs[i] = attendance->outputs[i] < 0 ?
					     -1 :
					     stdio_reopen(attendance->outputs[i], O_WRONLY);
		remote->captures[i].most = attendance->most;
	}
	if (signals_open(&attendance->signals, &attendance->loop, forwarded, on_signal, attendance,
			 err) < 0)
		return -1;

	int result = loop_run(&attendance->loop, err);
	signals_close(&attendance->signals);
	if (result == 0 && !remote->outcome)
		*err = remote->failure;
	return remote->outcome ? result : -1;
}

void attendance_close(struct attendance *attendance)
{
	if (!attendance->box)
		return;
	input_close(&attendance->typed);
	pump_close(&attendance->sent);
	remote_close(&attendance->remote);
	loop_close(&attendance->loop);
}
