/* This machine's runs, in its state folder: listing, loading, removing and launching. */
#include "local_runs.h"

#include "paddock/agents/profile.h"
#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/library.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/cgroup/cgroup.h"
#include "paddock/checkpoint/disarm.h"
#include "paddock/checkpoint/take.h"
#include "paddock/client/planning.h"
#include "paddock/images/images.h"
#include "paddock/logview/reader.h"
#include "paddock/model/credential.h"
#include "paddock/model/event.h"
#include "paddock/sandbox/interior.h"
#include "paddock/sandbox/shares.h"
#include "paddock/store/folder.h"
#include "paddock/store/keys.h"
#include "paddock/store/metrics.h"
#include "paddock/store/queue.h"
#include "paddock/store/record.h"
#include "paddock/store/recording.h"
#include "paddock/store/task.h"
#include "paddock/wire/chore.h"
#include "paddock/wire/socket.h"
#include "paddock/workspace/apply.h"
#include "paddock/workspace/skipworktree.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/inotify.h>

#define LOST_READINGS 3600
#define END_LOOK_MS 10

int local_open_folder(const struct client *client, const char *id, struct error *err)
{
	errno = ENOENT;
	if (local_state(client)->runs < 0)
		return error_errno(err, "cannot open %s", id);
	int dir = folder_open(local_state(client), id, err);
	if (dir >= 0 || err->code != ENOENT)
		return dir;

	/* A task that is starting gets its folder before it leaves the queue. */
	dir = run_id_is_valid(id) ? queue_open(local_state(client), id) : -1;
	return dir >= 0 ? dir : folder_open(local_state(client), id, err);
}

int local_open_records(const struct client *client, const char *id, const char *job,
		       struct error *err)
{
	scoped_fd int dir = local_open_folder(client, id, err);

	if (dir < 0 || !job)
		return fd_take(&dir);

	scoped_free char *path = path_join(FOLDER_JOBS, job);
	int folder = request_id_is_valid(job) ? fs_open_folder(dir, path) : -1;
	return folder < 0 ? error_set(err, "no output of %s is kept", job) : folder;
}

char *local_successor(const struct client *client, const char *id)
{
	scoped_free char *path = path_join(id, FOLDER_SUCCESSOR);

	return fs_read_line(local_state(client)->runs, path);
}

/* The first run of all makes the state folder, perhaps after the client was opened. */
static int look_for_state(const struct client *client, struct error *err)
{
	struct state *state = local_state(client);

	if (state->runs >= 0 && state->live >= 0)
		return 0;
	state_close(state);
	return state_open(state, err);
}

static void note_host_command(struct run *run, json_object *event)
{
	const char *name = json_get_string(event, "event", "");
	const char *id = json_get_string(event, "toolCallId", "");

	if (str_eq(name, "host.start"))
		strv_push(&run->unknown_outcomes, id);
	else if (str_eq(name, "host.end"))
		strv_remove(&run->unknown_outcomes, id);
}

void reconstruct_lost_run(struct run *run, int dir)
{
	scoped_free struct usage *readings = xcalloc(LOST_READINGS, sizeof(*readings));
	scoped_log_reader struct log_reader journal = LOG_READER_INIT;
	scoped_playback struct playback output = PLAYBACK_INIT;
	scoped_json json_object *event = NULL;
	struct run_status *status = &run->status;

	*status = (struct run_status){ .state = RUN_ENDED,
				       .checkpoints = status->checkpoints,
				       .end_reason = END_LOST,
				       .exit_code = STATUS_PADDOCK_FAILED };
	record_load_conversation(run, dir);
	status->is_cut_off = status->agent.attention && plan_runs_agent(&run->plan);
	status->agent.is_in_turn = false;
	if (status->agent.attention && status->agent.attention != ATTENTION_DONE &&
	    status->agent.attention != ATTENTION_ERROR)
		status->agent.attention = ATTENTION_IDLE;
	for (size_t i = 0, count = metrics_read_last(dir, readings, LOST_READINGS); i < count;
	     i++) {
		status->duration_ms = readings[i].at_ms;
		status->usage.cpu_us = readings[i].cpu_us;
		status->usage.memory_peak = MAX(status->usage.memory_peak, readings[i].memory);
	}
	playback_open(&output, fd_dup(dir), 0);
	status->output_bytes = playback_end(&output);
	log_reader_open(&journal, openat(dir, FOLDER_JOURNAL, O_RDONLY | O_CLOEXEC));
	for (enum log_result result = LOG_EVENT; result == LOG_EVENT || result == LOG_BAD_LINE;) {
		result = log_read(&journal, false, &event, IGNORED);
		status->blocked += result == LOG_EVENT && event_is_blocked(event);
		note_host_command(run, event);
		event_count_folded(result == LOG_EVENT ? event : NULL, status->folded);
	}
}

struct lost_run {
	struct run *run;
	int dir;
};

static int take_last_checkpoint(const void *subject, struct message *result, struct error *err)
{
	const struct lost_run *lost = subject;

	node_override_modes();
	if (checkpoints_end(lost->run, lost->dir, false, err) < 0)
		return -1;
	run_findings_add_json(result->body, lost->run);
	json_set_int(result->body, "count", lost->run->status.checkpoints);
	return 0;
}

/* In a chore, which may change itself to get past the modes that the run has set. */
static void end_checkpoints(struct run *run, int dir)
{
	struct chore_order order = { take_last_checkpoint,
				     &(struct lost_run){ run, dir },
				     { dir } };
	scoped_message struct message result = { 0 };
	struct awaited_chore chore;

	if (chore_begin(&chore, order, IGNORED) < 0 || chore_await(&chore, 0, &result, IGNORED) < 0)
		return;
	run_findings_from_json(run, result.body);
	run->status.checkpoints = json_get_int(result.body, "count", 0);
}

static void remove_placeholders(const struct run *run)
{
	struct git_placeholders held = { 0 };
	enum mount_reason reason;

	strv_each(note, &run->mounts) {
		const char *path = mount_note_parse(note, &reason);
		scoped_free char *folder = path_parent(path);

		if (reason == REASON_PIN && str_eq(path_base(path), GIT_COMMON_FILE))
			git_placeholders_add(&held, folder);
	}
	git_placeholders_release(&held);
}

/* Several clients may do this at once, and a read-only folder may refuse it: neither does harm. */
static void clear_up_lost_run(const struct client *client, struct run *run, int dir)
{
	cgroup_sweep(&run->cgroup_folders, run->id);
	interior_discard(dir);
	reconstruct_lost_run(run, dir);
	if (run->status.checkpoints > 0) {
		end_checkpoints(run, dir);
	} else {
		scoped_inspection struct inspection found = { 0 };

		inspection_disarm(&found, run, dir);
		disarm_note_in(run, dir);
	}
	skip_worktree_end(run, dir, &(int){ -1 });
	remove_placeholders(run);
	if (run->plan.remove)
		folder_remove(local_state(client), run->id, IGNORED);
	else
		record_save(run, dir, IGNORED);
	unlinkat(local_state(client)->live, run->id, 0);
}

int local_load(const struct client *client, const char *id, struct run *run, struct error *err)
{
	bool is_in_runs = fs_exists(local_state(client)->runs, id);
	scoped_fd int dir = local_open_folder(client, id, err);

	if (dir < 0)
		return -1;

	/* The lock first: a keeper writes the outcome before it lets go. */
	bool kept = folder_is_kept(dir);
	scoped_free char *own_id = xstrdup(id); /* which may lie in `run` */

	if (record_load(run, local_state(client), own_id, dir, err) < 0)
		return err->code == ENOENT && !is_in_runs &&
				       fs_exists(local_state(client)->runs, own_id) ?
			       local_load(client, own_id, run, err) :
			       -1;
	if (run_has_not_started(run)) {
		free(run->dir);
		run->dir = queue_path(local_state(client), run->id);
		run->status.is_cut_off = !kept && run_is_live(run) &&
					 !fs_exists(local_state(client)->runs, own_id);
	} else if (!kept && run_is_live(run)) {
		clear_up_lost_run(client, run, dir);
	}
	run->status.is_cut_off = run->status.is_cut_off && !fs_exists(dir, FOLDER_RESTORED);
	run->status.is_put_away = fs_exists(dir, FOLDER_PUT_AWAY);
	if (run->plan.workspace) {
		run->status.standing = (struct standing){ 0 };
		task_file_read(dir, TASK_STANDING, standing_fields, &run->status.standing, IGNORED);
	}
	return 0;
}

int local_await_end(const struct client *client, struct run *run, int64_t patience_ms,
		    struct error *err)
{
	int64_t deadline_ms = clock_awake_ms() + patience_ms;
	scoped_free char *id = xstrdup(run->id);

	while (local_load(client, id, run, err) == 0) {
		if (!run_is_live(run))
			return 0;
		if (clock_awake_ms() >= deadline_ms)
			return error_set(err, "%s is ending; try again when it has",
					 run_short_id(id));
		poll(NULL, 0, END_LOOK_MS);
	}
	return -1;
}

/* Says whether a control socket belongs to a published run. If its launch died, clears that up. */
static bool check_socket(const struct client *client, const char *id)
{
	scoped_fd int hidden = folder_open_hidden(local_state(client), id);
	scoped_run struct run run = { 0 };

	if (hidden < 0 && fs_exists(local_state(client)->runs, id))
		return true;
	if (hidden >= 0 && (folder_is_kept(hidden) || fs_exists(local_state(client)->runs, id)))
		return false;
	if (hidden >= 0 && record_load(&run, local_state(client), id, hidden, IGNORED) == 0)
		cgroup_sweep(&run.cgroup_folders, id);
	folder_remove(local_state(client), id, IGNORED);
	return false;
}

static void list_queued(const struct client *client, bool all, struct strv *ids)
{
	scoped_strv struct strv queued = { 0 };

	queue_list(local_state(client), &queued);
	strv_each(id, &queued) {
		scoped_run struct run run = { 0 };

		if (all || (local_load(client, id, &run, IGNORED) == 0 && run_is_live(&run)))
			strv_push_unique(ids, id);
	}
	if (queued.count > 0)
		strv_sort(ids);
}

void local_list(const struct client *client, bool all, struct strv *ids)
{
	scoped_strv struct strv sockets = { 0 };

	look_for_state(client, IGNORED);
	state_list_live(local_state(client), &sockets);
	strv_each(socket, &sockets)
		if (check_socket(client, socket) && !all)
			strv_push(ids, socket);
	if (all) {
		folder_sweep(local_state(client));
		state_list_runs(local_state(client), ids);
	}
	list_queued(client, all, ids);
}

int local_remove(const struct client *client, const struct run *run, struct error *err)
{
	if (run_is_live(run))
		return error_set(err, "%s has not ended; \"paddock stop %s\" ends it",
				 run->plan.name, run_short_id(run->id));

	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_fd int lock = dir < 0 ? -1 : folder_lock_work(dir, err);

	if ((lock < 0 && err->code == EBUSY) ||
	    folder_remove(local_state(client), run->id, err) < 0)
		return -1;
	if (run->plan.id && queue_remove(local_state(client), run->id, err) < 0)
		return -1;
	if (run->plan.key)
		key_forget(local_state(client), run->plan.key, run->id);
	return 0;
}

bool local_remove_damaged(const struct client *client, const char *id)
{
	scoped_fd int dir = local_open_folder(client, id, IGNORED);

	return dir >= 0 && !folder_is_kept(dir) &&
	       folder_remove(local_state(client), id, IGNORED) == 0;
}

const char *launch_terminal(const struct launch *launch)
{
	if (launch->terminal)
		return launch->terminal;
	return ttyname(isatty(STDERR_FILENO) ? STDERR_FILENO : STDIN_FILENO);
}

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
	json_set_string(body, "terminal", launch_terminal(launch));
	json_set_bool(body, "input", launch->input >= 0);
	return message_send(socket, body, fds, count, err);
}

static int try_launch(const struct client *client, const struct launch *launch,
		      char id[RUN_ID_SIZE], struct error *err)
{
	scoped_message struct message answer = { 0 };
	scoped_fd int ours = -1;
	scoped_fd int keepers = -1;

	if (socket_pair(&ours, &keepers, err) < 0 || send_launch(ours, launch, err) < 0 ||
	    client->start_keeper(launch->plan, keepers, err) < 0)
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

/* A keeper has no stderr on which to say what it could not load. */
static int explain_death(struct error *err)
{
	static const char death[] = "the run's keeper died as it started";

	return library_check(err) < 0 ? error_context(err, death) : error_set(err, death);
}

static int launch_ready(const struct client *client, const struct launch *launch,
			char id[RUN_ID_SIZE], struct error *err)
{
	strv_each(notice, &launch->plan->notices)
		launch->notice(launch->context, notice);

	scoped_fd int socket = try_launch(client, launch, id, err);

	if (socket < 0)
		return err->code == EPIPE ? explain_death(err) : -1;
	return look_for_state(client, err) < 0 ? -1 : fd_take(&socket);
}

int local_launch(const struct client *client, const struct launch *launch, char id[RUN_ID_SIZE],
		 struct error *err)
{
	if (!launch->plan->image)
		return launch_ready(client, launch, id, err);

	scoped_json json_object *written = plan_to_json(launch->plan);
	scoped_plan struct plan plan = { 0 };
	struct launch with_image = *launch;

	if (plan_from_json(&plan, written, err) < 0)
		return -1;
	strv_extend(&plan.notices, &launch->plan->notices);
	strv_extend(&plan.choices, &launch->plan->choices);
	with_image.plan = &plan;

	scoped_fd int held =
		image_provide(&plan, local_state(client)->path,
			      (struct image_progress){ launch->notice, launch->context }, err);
	return held < 0 ? -1 : launch_ready(client, &with_image, id, err);
}

int local_watch(const struct client *client)
{
	const struct state *state = local_state(client);

	if (look_for_state(client, IGNORED) < 0 || state->live < 0)
		return -1;

	scoped_free char *path = path_join(state->path, "runs");
	scoped_free char *queue = queue_path(state, NULL);
	scoped_fd int watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (watcher < 0 || inotify_add_watch(watcher, path, IN_MOVE | IN_DELETE) < 0 ||
	    fs_make_folders(queue, IGNORED) < 0 ||
	    inotify_add_watch(watcher, queue, IN_ATTRIB | IN_DELETE) < 0)
		return -1;
	return fd_take(&watcher);
}

int local_connect(const struct client *client, const char *id, int patience_ms, struct error *err)
{
	return socket_connect(local_state(client)->live, id, patience_ms, err);
}

int local_check_last_apply(const struct run *run, int dir, struct error *err)
{
	if (!apply_is_interrupted(dir))
		return 0;
	return error_set(err, "an apply of it was interrupted; \"paddock apply %s\" finishes that",
			 run_short_id(run->id));
}
