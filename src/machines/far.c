#include "far.h"

#include <errno.h>
#include <sys/file.h>

#include "courier.h"
#include "far_work.h"
#include "homecoming.h"
#include "mirror.h"
#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/client/local.h"
#include "paddock/net/listen.h"
#include "paddock/wire/socket.h"
#include "protocol.h"
#include "shapes.h"

#define PORTS_MAX 256

static void list(const struct client *client, bool all, struct strv *ids)
{
	mirror_list(far_of(client)->mirror, all, ids);
}

static int load(const struct client *client, const char *id, struct run *run, struct error *err)
{
	const struct far *far = far_of(client);
	scoped_json json_object *summary = mirror_read_summary(far->mirror, id);
	scoped_run struct run loaded = { .dir = path_join(far->mirror_path, id) };

	if (!summary) {
		error_set(err, "%s has no run %.40s", far->machine.name, id);
		err->code = ENOENT;
		return -1;
	}
	str_copy(loaded.id, sizeof(loaded.id), id);
	if (run_from_record(&loaded, json_get(summary, "record", json_type_object), err) < 0)
		return -1;
	loaded.plan.machine = xstrdup(far->machine.name);
	loaded.status.is_cut_off = json_get_bool(summary, "isCutOff");
	run_free(run);
	*run = loaded;
	loaded = (struct run){ 0 };
	return 0;
}

static char *successor(const struct client *client, const char *id)
{
	scoped_json json_object *summary = mirror_read_summary(far_of(client)->mirror, id);
	const char *next = json_get_string(summary, "successor", "");

	return run_id_is_valid(next) && strcmp(next, id) != 0 &&
			       !local_has_run(far_of(client)->here, next) ?
		       xstrdup(next) :
		       NULL;
}

static void unapplied(const struct client *client, const char *id, struct strv *paths)
{
	scoped_json json_object *summary = mirror_read_summary(far_of(client)->mirror, id);
	size_t first = paths->count;

	json_get_strv(summary, "unapplied", paths);
	if (paths->count > first) {
		scoped_free char *repository = paths->items[first];

		paths->items[first] = xasprintf("%s:%s", far_of(client)->machine.name, repository);
	}
}

static bool is_survey_due(const struct client *client, const struct run *run)
{
	scoped_json json_object *summary = mirror_read_summary(far_of(client)->mirror, run->id);

	return json_get_bool(summary, "isSurveyDue");
}

static int open_for_run(const struct client *client, const char *op, const char *id,
			struct error *err)
{
	json_object *request = protocol_request(op);

	json_set_string(request, "id", id);
	return courier_open(far_of(client)->control, request, err);
}

static int connect_to_keeper(const struct client *client, const char *id, int patience_ms,
			     struct error *err)
{
	int socket = open_for_run(client, "keeper", id, err);

	if (socket >= 0)
		socket_set_patience(socket, patience_ms);
	return socket;
}

/* They are followed for as long as the folder is open. */
static int open_records(const struct client *client, const char *id, const char *job,
			struct error *err)
{
	scoped_fd int dir = run_id_is_valid(id) ? fs_open_folder(far_of(client)->mirror, id) : -1;

	if (job)
		return error_set(err, "\"paddock --on %s logs\" has a job's output",
				 far_of(client)->machine.name);
	if (dir < 0 || flock(dir, LOCK_SH) < 0)
		return error_errno(err, "cannot open %s", id);

	scoped_fd int unheard = open_for_run(client, "records", id, err);
	return unheard < 0 ? -1 : fd_take(&dir);
}

static int await_records(const struct client *client, const char *id, struct error *err)
{
	scoped_fd int socket = open_for_run(client, "records", id, err);
	scoped_message struct message answer = { 0 };

	return socket < 0 ? -1 : message_expect(socket, MSG_OK, &answer, err);
}

static int open_blocked(const struct client *client, const char *id)
{
	scoped_free char *path = path_join(id, MIRROR_BLOCKED);

	return openat(far_of(client)->mirror, path, O_RDONLY | O_CLOEXEC);
}

static void send_news_to(const struct client *client, int socket)
{
	courier_hand(far_of(client)->control, protocol_request("news"), socket, IGNORED);
}

/* The kernel chooses the port, so that the far side cannot stand in for a server of the user's. */
static int reach_port(const struct client *client, const struct run *run, int port)
{
	struct far *far = far_of(client);
	scoped_free char *key = xasprintf("%d", port);
	int here = (int)json_get_int(far->ports, key, 0);
	scoped_fd int listener = here || json_object_object_length(far->ports) == PORTS_MAX ?
					 -1 :
					 listen_on_loopback(&here);

	(void)run;
	if (listener >= 0) {
		json_object *request = protocol_request("forward");

		json_set_int(request, "port", port);
		json_set_int(far->ports, key, here);
		courier_hand(far->control, request, listener, IGNORED);
	}
	return here;
}

static int start(const struct client *client, const struct launch *launch, bool is_task,
		 char id[RUN_ID_SIZE], struct error *err)
{
	scoped_far_call struct far_call call = { far_ask("launch", NULL),
						 .progress = { launch->notice, launch->context } };

	if (launch->output >= 0)
		return error_set(err, "\"paddock --on %s run\" starts a run there on this terminal",
				 far_of(client)->machine.name);
	json_set(call.asked, "plan", whole_plan_to_json(launch->plan));
	json_set_bool(call.asked, "isTask", is_task);
	json_set_int(call.asked, "columns", launch->window.columns);
	json_set_int(call.asked, "rows", launch->window.rows);

	int result = far_call(far_of(client), &call, err);
	str_copy(id, RUN_ID_SIZE, json_get_string(call.result, "id", ""));
	return result >= 0 && !run_id_is_valid(id) ? error_set(err, "it has given the run no id") :
						     result;
}

static int launch(const struct client *client, const struct launch *launch, char id[RUN_ID_SIZE],
		  struct error *err)
{
	return start(client, launch, false, id, err) < 0 ? -1 :
							   open_for_run(client, "keeper", id, err);
}

static int start_task(const struct client *client, const struct launch *launch,
		      char id[RUN_ID_SIZE], struct error *err)
{
	return start(client, launch, true, id, err);
}

/* Takes over `asked`. The plan is marked, and so can only ever be launched there. */
static int fetch_plan(const struct client *client, json_object *asked, const char *how,
		      struct plan *plan, struct error *err)
{
	scoped_far_call struct far_call call = { .asked = asked };

	json_set_string(asked, "how", how);
	str_replace(&plan->machine, far_of(client)->machine.name);
	return far_call(far_of(client), &call, err) < 0 ?
		       -1 :
		       whole_plan_from_json(plan, json_get(call.result, "plan", json_type_object),
					    err);
}

static int plan_rerun(const struct client *client, const struct run *run,
		      const struct strv *command, struct plan *plan, struct error *err)
{
	json_object *asked = far_ask("plan", run);

	json_set_strv(asked, "command", command);
	return fetch_plan(client, asked, "rerun", plan, err);
}

static int plan_continue(const struct client *client, const struct run *run, struct plan *plan,
			 struct error *err)
{
	return fetch_plan(client, far_ask("plan", run), "continue", plan, err);
}

static int plan_fork(const struct client *client, const struct run *run, int64_t from,
		     const char *prompt, struct plan *plan, struct error *err)
{
	json_object *asked = far_ask("plan", run);

	json_set_int(asked, "from", from);
	json_set_string(asked, "prompt", prompt);
	return fetch_plan(client, asked, "fork", plan, err);
}

static void processes(const struct client *client, const struct run *run, pid_t init,
		      struct processes *list)
{
	struct far *far = far_of(client);
	json_object *asked = far_ask("processes", run);

	/* The rates are since the reading before, by the clock there. */
	if (far->processes.result && str_eq(far->processes.run, run->id))
		json_merge(asked, far->processes.result);
	json_set_string(asked, "name", "processes");
	json_set_int(asked, "init", init);
	processes_free(list);
	fields_read(processes_fields, list, far_call_again(far, &far->processes, run, asked));
	for (size_t i = 0; i < list->count; i++)
		list->items[i].depth = CLAMP(list->items[i].depth, 0, (int)i);
	list->read_ms = clock_awake_ms();
}

static json_object *outbox(const struct client *client, const struct run *run, int64_t hashed_bytes)
{
	struct far *far = far_of(client);
	json_object *asked = far_ask("outbox", run);

	json_set_int(asked, "hashedBytes", hashed_bytes);
	return json_object_get(
		json_get(far_call_again(far, &far->outbox, run, asked), "files", json_type_array));
}

#define PLAIN(op, name)                                                                            \
	static int far_##op(const struct client *client, const struct run *run, struct error *err) \
	{                                                                                          \
		scoped_far_call struct far_call call = { .asked = far_ask(name, run) };            \
                                                                                                   \
		return far_call(far_of(client), &call, err);                                       \
	}

PLAIN(cancel, "cancel")
PLAIN(dismiss, "dismiss")
PLAIN(remove, "remove")
PLAIN(discard, "discard")
PLAIN(check_removal, "checkRemoval")

static void close_far(struct client *client)
{
	struct far *far = far_of(client);
	struct standing_call *standing[] = { &far->processes, &far->outbox };

	for (size_t i = 0; i < ARRAY_LEN(standing); i++) {
		fd_close(&standing[i]->socket);
		json_release(&standing[i]->result);
	}
	fd_close(&far->control);
	fd_close(&far->mirror);
	free(far->mirror_path);
	json_release(&far->ports);
	machine_free(&far->machine);
	free(TAKE(client->data));
}

/* The operations that only commands use are missing, as the machine's own Paddock does those
 * commands. */
static const struct client_ops far_ops = {
	.close = close_far,
	.list = list,
	.load = load,
	.successor = successor,
	.launch = launch,
	.plan_rerun = plan_rerun,
	.connect = connect_to_keeper,
	.open_records = open_records,
	.processes = processes,
	.start_task = start_task,
	.cancel = far_cancel,
	.plan_continue = plan_continue,
	.dismiss = far_dismiss,
	.remove = far_remove,
	.diff = far_diff,
	.apply = homecoming_apply,
	.discard = far_discard,
	.check_removal = far_check_removal,
	.unapplied = unapplied,
	.outbox = outbox,
	.checkpoints = far_checkpoints,
	.rewind = far_rewind,
	.is_survey_due = is_survey_due,
	.survey = far_survey,
	.check = far_check,
	.last_check = far_last_check,
	.sync = homecoming_sync,
	.merge = homecoming_merge,
	.publish = homecoming_publish,
	.follow_pull = homecoming_follow_pull,
	.review = homecoming_review,
	.hand_over = far_hand_over,
	.read_file = far_read_file,
	.edit = far_edit,
	.blame = far_blame,
	.plan_fork = plan_fork,
	.put_away = far_put_away,
	.send_news_to = send_news_to,
	.await_records = await_records,
	.open_blocked = open_blocked,
	.reach_port = reach_port,
};

int far_open(struct client *client, const struct client *here, const char *name, bool is_lasting,
	     struct error *err)
{
	struct far *far = NEW(struct far, .here = here, .control = -1, .mirror = -1,
			      .is_lasting = is_lasting, .processes.socket = -1, .outbox.socket = -1,
			      .ports = json_object_new_object());

	*client = (struct client){ &far_ops, .data = far };
	if (machine_load(&far->machine, name, err) < 0 ||
	    (far->mirror = mirror_make(local_state_path(here), &far->mirror_path, err)) < 0)
		return -1;
	far->control = courier_start(&(struct courier_order){ &far->machine, far->mirror,
							      far->mirror_path, is_lasting },
				     err);
	return far->control < 0 || (!is_lasting && courier_await(far->control, NULL, err) < 0) ?
		       -1 :
		       0;
}
