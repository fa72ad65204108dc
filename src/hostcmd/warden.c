#include "paddock/hostcmd/warden.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/signals.h"
#include "paddock/cgroup/cgroup.h"
#include "paddock/hostcmd/review.h"
#include "paddock/store/folder.h"
#include "paddock/store/record.h"
#include "paddock/wire/subreaper.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

struct warden {
	int keeper;
	const struct errand *errand;
	struct state state;
	struct strv writable;
	struct review shown;
};

static int list_writable(struct warden *warden, struct error *err)
{
	const struct run *own = warden->errand->run;
	scoped_strv struct strv ids = { 0 };

	strv_free(&warden->writable);
	strv_extend(&warden->writable, &own->writable);
	state_list_live(&warden->state, &ids);
	for (size_t i = 0; i < ids.count; i++) {
		scoped_run struct run run = { 0 };
		scoped_fd int dir = folder_open(&warden->state, ids.items[i], err);

		if (dir < 0 || str_eq(ids.items[i], own->id) || !folder_is_kept(dir))
			continue;
		if (record_load(&run, &warden->state, ids.items[i], dir, err) < 0 &&
		    err->code != ENOENT)
			return error_context(err, "cannot tell what other runs may write");
		strv_extend(&warden->writable, &run.writable);
	}
	return 0;
}

static int review_now(struct warden *warden, struct review *review, struct error *err)
{
	static int (*const reviewers[])(struct review *, struct error *) = {
		[ERRAND_COMMAND] = review_command,
		[ERRAND_SIGNATURE] = review_signature,
		[ERRAND_EDIT] = review_edit,
	};

	*review = (struct review){ warden->errand, &warden->writable,
				   .input = json_object_new_object() };
	if (!plan_has_walls(&warden->errand->run->plan))
		review_flag(review,
			    "the run is UNSANDBOXED: it could do this, or anything, unasked");
	if (list_writable(warden, err) < 0 || reviewers[warden->errand->type](review, err) < 0)
		return -1;
	if (review->hashed_bytes <= REVIEW_HASHED_MAX_BYTES)
		return 0;
	error_set(err, "the files that it would run are too large to check");
	return error_with_status(err, STATUS_DENIED);
}

/* Being our current folder holds it, whatever later happens to its name. */
static int show_card(struct warden *warden, struct error *err)
{
	scoped_fd int folder = fs_open_exact(warden->errand->cwd, O_PATH | O_DIRECTORY);

	if (folder < 0 || fchdir(folder) < 0)
		return error_errno(err, "cannot enter %s on the host", warden->errand->cwd);
	if (review_now(warden, &warden->shown, err) < 0)
		return -1;

	const char *program = warden->shown.program;
	scoped_free char *real = program ? realpath(program, NULL) : NULL;
	json_object *card = message_new(MSG_CARD);

	if (real && !str_eq(path_base(real), path_base(program)))
		json_set_string(card, "resolved", real);
	json_set(card, "input", json_object_get(warden->shown.input));
	json_set_string(card, "program", warden->shown.program);
	json_set_strv(card, "flags", &warden->shown.flags);
	json_set_bool(card, "inert", warden->shown.is_inert);
	if (message_send(warden->keeper, card, NULL, 0, err) < 0)
		return error_set(err, "the request is too long to show to anybody");
	return 0;
}

static int check_card(struct warden *warden, struct error *err)
{
	scoped_message struct message order = { 0 };
	scoped_review struct review now = { 0 };

	if (message_expect(warden->keeper, MSG_CHECK, &order, err) < 0 ||
	    review_now(warden, &now, err) < 0)
		return -1;
	if (!str_eq(buf_text(&now.fingerprint), buf_text(&warden->shown.fingerprint)))
		return error_set(err, "what it would do has changed since it was shown");
	return message_send(warden->keeper, message_new(MSG_OK), NULL, 0, err);
}

/* Its terminal is only for prompts, which open /dev/tty; gpg's agent has to be told the name. */
static _Noreturn void become_command(const struct review *review, const int *fds, int failure)
{
	const char *terminal = ttyname(fds[WARDEN_TERMINAL]);
	struct error err;

	signals_reset();
	proc_restore_fd_limit();
	if (setsid() < 0 || ioctl(fds[WARDEN_TERMINAL], TIOCSCTTY, 0) < 0 ||
	    fd_install_stdio(fds + WARDEN_STDIO) < 0 || setenv("PWD", review->cwd, 1) < 0 ||
	    (terminal && setenv("GPG_TTY", terminal, 1) < 0))
		_exit(STATUS_PADDOCK_FAILED);
	if (failure) {
		dprintf(STDERR_FILENO, "paddock: cannot enter a cgroup: %s\n", strerror(failure));
		_exit(STATUS_PADDOCK_FAILED);
	}
	execvp(review->program, review->argv.items);
	proc_exec_error(review->program, &err);
	dprintf(STDERR_FILENO, "paddock: %s\n", err.text);
	_exit(err.status);
}

static void signal_tree(struct subreaper *subreaper, struct message *order)
{
	(void)subreaper;
	proc_signal_descendants((int)json_get_int(order->body, "number", SIGKILL));
	proc_signal_descendants(SIGCONT);
}

static int run_command(const struct warden *warden, struct message *spawn, int *status,
		       struct error *err)
{
	struct cgroup_door door = { .first_is_v2 = json_get_bool(spawn->body, "v2") };
	const char *result = warden->shown.result;
	int failure;

	for (size_t i = WARDEN_DOOR; i < spawn->fd_count; i++)
		door.fds[door.count++] = spawn->fds[i];

	pid_t command = cgroup_fork(&door, &failure);
	if (command == 0)
		become_command(&warden->shown, spawn->fds, failure);
	if (command < 0)
		return error_errno(err, "cannot start the host command");

	scoped_fd int output = result ? message_take_fd(spawn, WARDEN_STDIO + STDOUT_FILENO) : -1;
	message_free(spawn);

	struct subreaper subreaper = { warden->keeper, command, .obey = signal_tree };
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
	scoped_message struct message spawn = { 0 };

	/* The keeper's signals stay blocked: only its word, or its end, stops us. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    setsid() < 0)
		return error_errno(err, "cannot start a warden");
	if (state_open(&warden->state, err) < 0 || show_card(warden, err) < 0 ||
	    check_card(warden, err) < 0 ||
	    message_expect(warden->keeper, MSG_SPAWN, &spawn, err) < 0 ||
	    (!warden->shown.is_inert && folder_sync(&warden->state, warden->errand->run->id,
						    spawn.fds[WARDEN_JOURNAL], err) < 0))
		return -1;
	/* From here on we must outlive the keeper, to end what we start. */
	prctl(PR_SET_PDEATHSIG, 0);
	if (warden->errand->type == ERRAND_EDIT)
		return edit_install(&warden->shown, err);
	return run_command(warden, &spawn, status, err);
}

void warden_main(int keeper, const struct errand *errand)
{
	struct warden warden = { keeper, errand, .state = STATE_INIT };
	struct error err;
	int status = 0;

	fd_close_others(&keeper, 1);
	prctl(PR_SET_NAME, "paddock-warden");

	bool served = serve(&warden, &status, &err) == 0;
	json_object *last = served ? message_new(MSG_EXITED) : message_error(&err);

	proc_kill_descendants();
	if (served)
		json_set_int(last, "status", status);
	message_post(keeper, last);
	_exit(0);
}
