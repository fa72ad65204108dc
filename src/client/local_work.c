/* The way to a run's work, whether its keeper has that or it has ended. */
#include <errno.h>

#include "local_runs.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/store/folder.h"
#include "paddock/wire/socket.h"
#include "paddock/workspace/workspace.h"

bool local_has_changes(int dir)
{
	return fs_exists(dir, FOLDER_CHANGES "/" CHANGES_START) ||
	       fs_exists(dir, FOLDER_CHANGES "/upper") || fs_exists(dir, FOLDER_CHANGES "/repo");
}

int local_explain_absence(const struct run *run, int dir, struct error *err)
{
	scoped_free char *successor = fs_read_line(dir, FOLDER_SUCCESSOR);

	if (successor && run_id_is_valid(successor))
		error_set(err, "its work went on in run %s, which has the changes",
			  run_short_id(successor));
	else
		error_set(err, "its changes have been discarded");
	error_context(err, "%s", run_short_id(run->id));
	err->code = ENOENT;
	return -1;
}

int local_open_work(const struct client *client, const struct run *run, struct error *err)
{
	if (run_has_not_started(run))
		return error_set(err, "%s has not started", run->plan.name);
	if (!run->plan.workspace)
		return error_set(err, "a run in %s mode has no workspace",
				 run_mode_names[run->plan.mode]);

	scoped_fd int dir = local_open_folder(client, run->id, err);
	if (dir >= 0 && plan_keeps_changes(&run->plan) && !local_has_changes(dir))
		return local_explain_absence(run, dir, err);
	return fd_take(&dir);
}

int local_outwait(const struct client *client, const struct run *run, struct run *ended,
		  struct error *err)
{
	str_copy(ended->id, sizeof(ended->id), run->id);
	return err->code != ESRCH ? -1 : local_await_end(client, ended, END_PATIENCE_MS, err);
}

int local_ask_to_alter(const struct client *client, const struct run *run, json_object *order,
		       struct progress progress, json_object **result, struct error *err)
{
	scoped_json json_object *owned = order;
	scoped_fd int socket = order_connect(client, run, err);
	scoped_message struct message answer = { 0 };

	if (socket < 0)
		return -1;
	socket_set_patience(socket, 0);

	int status = message_send(socket, TAKE(owned), NULL, 0, err);
	while (status == 0 && (status = message_receive(socket, &answer, err)) == 0 &&
	       answer.type == MSG_NOTICE)
		progress_tell(progress, "%s", json_get_string(answer.body, "text", ""));
	if (status < 0 && err->code == EMSGSIZE)
		return error_set(err, "those are too many paths to send; name their folders");
	if (status < 0)
		return order_explain(run, err);
	if (answer.type != MSG_OK)
		return message_to_error(&answer, err);

	const char *problem = json_get_string(answer.body, "problem", NULL);
	*result = message_unpack(answer.fds[0], err);
	if (problem)
		return error_set(err, "%s", problem);
	return *result ? 0 : -1;
}

int local_ask_for_survey(const struct client *client, const struct run *run, bool is_checkpoint,
			 struct error *err)
{
	scoped_fd int socket = order_connect(client, run, err);
	scoped_message struct message answer = { 0 };

	if (socket < 0)
		return -1;

	json_object *order = message_new(MSG_SURVEY);
	json_set_bool(order, "isCheckpoint", is_checkpoint);
	socket_set_patience(socket, 0);
	if (message_send(socket, order, NULL, 0, err) < 0 ||
	    message_expect(socket, MSG_OK, &answer, err) < 0)
		return order_explain(run, err);
	return 0;
}

void local_catch_up(const struct client *client, const struct run *run)
{
	if (run_is_live(run))
		local_ask_for_survey(client, run, true, IGNORED);
}
