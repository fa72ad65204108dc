#include "paddock/client/launch.h"

#include "paddock/base/fd.h"
#include "paddock/cgroup/site.h"
#include "paddock/wire/message.h"
#include "paddock/wire/socket.h"

#include <errno.h>

static int send_launch(int socket, const struct launch *launch, struct error *err)
{
	const int given[] = { launch->output, launch->errors, launch->input };
	json_object *body = message_new(MSG_LAUNCH);
	int fds[ARRAY_LEN(given)];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(given); i++)
		if (given[i] >= 0)
			fds[count++] = given[i];
	json_set_int(body, "columns", launch->window.columns);
	json_set_int(body, "rows", launch->window.rows);
	json_set_bool(body, "bound", launch->bound);
	json_set_bool(body, "input", launch->input >= 0);
	return message_send(socket, body, fds, count, err);
}

static int try_launch(const struct client *client, const struct launch *launch,
		      const struct strv *prefix, char id[RUN_ID_SIZE], struct error *err)
{
	scoped_message struct message answer = { 0 };
	scoped_fd int ours = -1;
	scoped_fd int keepers = -1;

	if (socket_pair(&ours, &keepers, err) < 0 || send_launch(ours, launch, err) < 0 ||
	    client->start_keeper(launch->plan, keepers, prefix, err) < 0)
		return -1;
	fd_close(&keepers);
	while (message_receive(ours, &answer, err) == 0) {
		if (answer.type == MSG_ERROR)
			return message_to_error(&answer, err);
		if (answer.type == MSG_NOTICE)
			launch->notice(launch->context, json_get_string(answer.body, "text", ""));
		if (answer.type == MSG_STARTED) {
			str_copy(id, RUN_ID_SIZE, json_get_string(answer.body, "id", ""));
			return fd_take(&ours);
		}
	}
	return -1;
}

int client_launch(struct client *client, const struct launch *launch, char id[RUN_ID_SIZE],
		  struct error *err)
{
	scoped_strv struct strv prefix = { 0 };
	bool in_scope = cgroup_scope_command(&prefix);

	for (size_t i = 0; i < launch->plan->notices.count; i++)
		launch->notice(launch->context, launch->plan->notices.items[i]);

	scoped_fd int socket = try_launch(client, launch, &prefix, id, err);

	/* Silence means that systemd refused the scope, and no keeper ever ran. */
	if (socket < 0 && in_scope && err->code == EPIPE) {
		strv_free(&prefix);
		socket = try_launch(client, launch, &prefix, id, err);
	}
	if (socket < 0)
		return err->code == EPIPE ? error_set(err, "the run's keeper died as it started") :
					    -1;
	/* The first run of all has only now made the state folder. */
	if (client->state.live < 0 && client_open(client, err) < 0)
		return -1;
	return fd_take(&socket);
}
