#include "warden.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/cgroup/cgroup.h"
#include "paddock/model/mount.h"
#include "paddock/store/folder.h"
#include "paddock/store/record.h"
#include "paddock/wire/subreaper.h"
#include "scrutiny.h"
#include "stage.h"

struct warden {
	int keeper;
	const struct host_task *task;
	struct state state;
	struct other_runs others;
	struct stage stage;
	bool is_staged;
	struct scrutiny shown;
};

static void note_pins(struct run *run)
{
	strv_each(note, &run->mounts) {
		enum mount_reason reason;
		const char *path = mount_note_parse(note, &reason);

		if (reason == REASON_PIN)
			strv_push(&run->pinned, path);
	}
}

static int list_others(struct warden *warden, struct error *err)
{
	struct other_runs *others = &warden->others;
	scoped_strv struct strv ids = { 0 };

	while (others->count > 0)
		run_free(&others->items[--others->count]);
	state_list_live(&warden->state, &ids);
	others->items = xreallocarray(others->items, ids.count + 1, sizeof(struct run));
	strv_each(id, &ids) {
		scoped_fd int dir = folder_open(&warden->state, id, err);

		if (dir < 0 || str_eq(id, warden->task->run->id) || !folder_is_kept(dir))
			continue;

		struct run *run = &others->items[others->count++];
		*run = (struct run){ 0 };
		if (record_load(run, &warden->state, id, dir, err) < 0 && err->code != ENOENT)
			return error_context(err, "cannot tell what other runs may write");
		note_pins(run);
	}
	return 0;
}

static int scrutiny_now(struct warden *warden, struct scrutiny *scrutiny, struct error *err)
{
	static int (*const reviewers[])(struct scrutiny *, struct error *) = {
		[HOST_TASK_COMMAND] = scrutiny_command,
		[HOST_TASK_SIGNATURE] = scrutiny_signature,
		[HOST_TASK_EDIT] = scrutiny_edit,
	};

	*scrutiny = (struct scrutiny){ warden->task, &warden->others,
				       warden->is_staged ? &warden->stage : NULL,
				       .input = json_object_new_object() };
	if (!plan_promises(&warden->task->run->plan)->files)
		scrutiny_flag(scrutiny,
			      "the run is UNSANDBOXED: it could do this, or anything, unasked");
	if (list_others(warden, err) < 0 || reviewers[warden->task->type](scrutiny, err) < 0)
		return -1;
	if (scrutiny->hashed_bytes <= SCRUTINY_HASHED_MAX_BYTES)
		return 0;
	error_set(err, "the files that it would run are too large to check");
	return error_with_status(err, STATUS_DENIED);
}

/* Being our current folder holds it, whatever later happens to its name. */
static int enter_folder(struct warden *warden, struct error *err)
{
	const struct host_task *task = warden->task;

	if (task->type == HOST_TASK_COMMAND && json_get_string(task->details, "mode", NULL)) {
		int entered = stage_enter(&warden->stage, task, err);

		warden->is_staged = entered > 0;
		if (entered <= 0)
			return entered;
	}

	scoped_fd int folder = fs_open_exact(task->cwd, O_PATH | O_DIRECTORY);
	if (folder < 0 || fchdir(folder) < 0)
		return error_errno(err, "cannot enter %s on the host", task->cwd);
	return 0;
}

static int show_card(struct warden *warden, struct error *err)
{
	scoped_json json_object *card = message_new(MSG_CARD);

	if (warden->task->prepare)
		warden->task->prepare(warden->task->run, card);
	if (enter_folder(warden, err) < 0 || scrutiny_now(warden, &warden->shown, err) < 0)
		return -1;
	if (warden->stage.run)
		json_set_string(warden->shown.input, "files", warden->is_staged ? "run" : "none");

	const char *program = warden->shown.program;
	scoped_free char *real = program ? realpath(program, NULL) : NULL;

	if (real && !str_eq(path_base(real), path_base(program)))
		json_set_string(card, "resolved", real);
	json_set(card, "input", json_object_get(warden->shown.input));
	json_set_string(card, "program", program);
	json_set_strv(card, "flags", &warden->shown.flags);
	json_set_bool(card, "inert", warden->shown.is_inert);
	if (message_send(warden->keeper, TAKE(card), NULL, 0, err) < 0)
		return error_set(err, "the request is too long to show to anybody");
	return 0;
}

static int check_card(struct warden *warden, struct error *err)
{
	scoped_message struct message order = { 0 };
	scoped_scrutiny struct scrutiny now = { 0 };

	if (message_expect(warden->keeper, MSG_CHECK, &order, err) < 0 ||
	    scrutiny_now(warden, &now, err) < 0)
		return -1;
	if (!str_eq(buf_text(&now.fingerprint), buf_text(&warden->shown.fingerprint)))
		return error_set(err, "what it would do has changed since it was shown");
	return message_send(warden->keeper, message_new(MSG_OK), NULL, 0, err);
}

/* Its terminal is only for prompts, which open /dev/tty; gpg's agent has to be told the name. */
static _Noreturn void become_command(const struct scrutiny *scrutiny, int terminal)
{
	const char *name = ttyname(terminal);

	if (ioctl(terminal, TIOCSCTTY, 0) < 0 || setenv("PWD", scrutiny->cwd, 1) < 0 ||
	    (name && setenv("GPG_TTY", name, 1) < 0))
		_exit(STATUS_PADDOCK_FAILED);
	spawn_exec(scrutiny->program, scrutiny->argv.items, environ);
}

static int run_command(const struct warden *warden, struct message *order, int *status,
		       struct error *err)
{
	struct cgroup_entry entry = { .first_is_v2 = json_get_bool(order->body, "v2") };
	const char *result = warden->shown.result;

	for (size_t i = WARDEN_CGROUP; i < order->fd_count; i++)
		entry.fds[entry.count++] = order->fds[i];

	pid_t command = spawn(&(struct spawn){ .given = { order->fds + WARDEN_STDIO, 3 },
					       .kept = FDS(order->fds[WARDEN_TERMINAL]),
					       .has_own_session = true,
					       .cgroup = &entry },
			      err);
	if (command == 0)
		become_command(&warden->shown, order->fds[WARDEN_TERMINAL]);
	if (command < 0)
		return -1;

	scoped_fd int output = result ? message_take_fd(order, WARDEN_STDIO + STDOUT_FILENO) : -1;
	message_free(order);

	struct subreaper subreaper = { warden->keeper, command, .obey = subreaper_pass_signal };
	if (subreaper_await(&subreaper, err) < 0)
		return -1;
	*status = subreaper.status;

	scoped_free char *text = result ? fs_read(AT_FDCWD, result, PIPE_BUF * (size_t)4) : NULL;
	if (text)
		fd_write_all(output, text, strlen(text));
	return 0;
}

static int serve(struct warden *warden, int *status, struct error *err)
{
	scoped_message struct message order = { 0 };

	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return error_errno(err, "cannot start a warden");
	if (state_open(&warden->state, err) < 0 || show_card(warden, err) < 0 ||
	    check_card(warden, err) < 0 ||
	    message_expect(warden->keeper, MSG_SPAWN, &order, err) < 0 ||
	    (!warden->shown.is_inert && folder_sync(&warden->state, warden->task->run->id,
						    order.fds[WARDEN_JOURNAL], err) < 0))
		return -1;
	/* From here on we must outlive the keeper, to end what we start. */
	prctl(PR_SET_PDEATHSIG, 0);
	if (warden->task->type == HOST_TASK_EDIT)
		return edit_install(&warden->shown, err);
	return run_command(warden, &order, status, err);
}

void warden_main(int keeper, const struct host_task *task)
{
	struct warden warden = { keeper, task, .state = STATE_INIT };
	struct error err;
	int status = 0;
	sigset_t all;

	/* Only the keeper's word, or its end, stops a warden. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);

	bool served = serve(&warden, &status, &err) == 0;
	json_object *last = served ? message_new(MSG_EXITED) : message_error(&err);

	proc_kill_descendants();
	if (served && warden.stage.runs_git)
		stage_git_finish(&warden.stage);
	if (served)
		json_set_int(last, "status", status);
	message_post(keeper, last);
	_exit(0);
}
