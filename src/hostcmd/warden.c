#include "paddock/hostcmd/warden.h"

#include "paddock/base/fs.h"
#include "paddock/base/proc.h"
#include "paddock/base/signals.h"
#include "paddock/cgroup/cgroup.h"
#include "paddock/hostcmd/review.h"
#include "paddock/store/folder.h"
#include "paddock/store/record.h"
#include "paddock/wire/message.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define KILL_ROUNDS 1000
#define KILL_PAUSE_MS 2

struct warden {
	int keeper;
	const struct run *run;
	const struct strv *argv;
	const char *cwd;
	struct state state;
	struct strv writable;
	struct review shown;
	pid_t command;
};

static int list_writable(struct warden *warden, struct error *err)
{
	scoped_strv struct strv ids = { 0 };

	strv_free(&warden->writable);
	strv_extend(&warden->writable, &warden->run->writable);
	state_list_live(&warden->state, &ids);
	for (size_t i = 0; i < ids.count; i++) {
		scoped_run struct run run = { 0 };
		scoped_fd int dir = folder_open(&warden->state, ids.items[i], err);

		if (dir < 0 || str_eq(ids.items[i], warden->run->id) || !folder_is_kept(dir))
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
	review->writable = &warden->writable;
	if (list_writable(warden, err) < 0)
		return -1;
	return review_command(review, warden->argv, err) < 0 ? error_context(err, "on the host") :
							       0;
}

/* Being our current folder holds it, whatever later happens to its name. */
static int show_card(struct warden *warden, struct error *err)
{
	scoped_fd int folder = fs_open_exact(warden->cwd, O_PATH | O_DIRECTORY);

	if (folder < 0 || fchdir(folder) < 0)
		return error_errno(err, "cannot enter %s on the host", warden->cwd);
	if (review_now(warden, &warden->shown, err) < 0)
		return -1;

	json_object *card = message_new(MSG_CARD);
	json_set_string(card, "program", warden->shown.program);
	json_set_strv(card, "flags", &warden->shown.flags);
	return message_send(warden->keeper, card, NULL, 0, err);
}

static int check_card(struct warden *warden, struct error *err)
{
	scoped_message struct message order = { 0 };
	scoped_review struct review now = { 0 };

	if (message_expect(warden->keeper, MSG_CHECK, &order, err) < 0 ||
	    review_now(warden, &now, err) < 0)
		return -1;
	if (!str_eq(buf_text(&now.fingerprint), buf_text(&warden->shown.fingerprint)))
		return error_set(err, "what it would run has changed since it was shown");
	return message_send(warden->keeper, message_new(MSG_OK), NULL, 0, err);
}

static _Noreturn void become_command(const struct warden *warden, const int stdio[3], int failure)
{
	struct error err;

	signals_reset();
	proc_restore_fd_limit();
	if (setsid() < 0 || fd_install_stdio(stdio) < 0 || setenv("PWD", warden->cwd, 1) < 0)
		_exit(STATUS_PADDOCK_FAILED);
	if (failure) {
		dprintf(STDERR_FILENO, "paddock: cannot enter a cgroup: %s\n", strerror(failure));
		_exit(STATUS_PADDOCK_FAILED);
	}
	execvp(warden->shown.program, warden->argv->items);
	proc_exec_error(warden->shown.program, &err);
	dprintf(STDERR_FILENO, "paddock: %s\n", err.text);
	_exit(err.status);
}

/* The folders too, or a power cut could leave the line on disk and no name that leads to it. */
static int sync_decision(const struct warden *warden, int journal, struct error *err)
{
	scoped_fd int dir = folder_open(&warden->state, warden->run->id, err);
	scoped_fd int record = dir < 0 ? -1 : openat(dir, FOLDER_RECORD, O_RDONLY | O_CLOEXEC);

	if (fdatasync(journal) < 0 || fdatasync(record) < 0 || fsync(dir) < 0 ||
	    fsync(warden->state.runs) < 0)
		return error_errno(err, "cannot sync the decision to disk");
	return 0;
}

static int start_command(struct warden *warden, struct error *err)
{
	scoped_message struct message spawn = { 0 };
	struct cgroup_door door = { 0 };
	int failure;

	if (message_expect(warden->keeper, MSG_SPAWN, &spawn, err) < 0)
		return -1;
	if (sync_decision(warden, spawn.fds[WARDEN_JOURNAL], err) < 0)
		return -1;
	/* From here on we must outlive the keeper, to end the tree. */
	prctl(PR_SET_PDEATHSIG, 0);
	door.first_is_v2 = json_get_bool(spawn.body, "v2");
	for (size_t i = WARDEN_DOOR; i < spawn.fd_count; i++)
		door.fds[door.count++] = spawn.fds[i];
	warden->command = cgroup_fork(&door, &failure);
	if (warden->command == 0)
		become_command(warden, spawn.fds + WARDEN_STDIO, failure);
	return warden->command < 0 ? error_errno(err, "cannot start the host command") : 0;
}

static void signal_process(void *number, const struct proc_info *info)
{
	kill(info->pid, *(int *)number);
}

static void signal_tree(int number)
{
	proc_walk(getpid(), signal_process, &number);
}

/* Orphans come to us, so the tree is gone once we have no child. A setuid one may outlast this. */
static void kill_tree(void)
{
	for (int round = 0; round < KILL_ROUNDS; round++) {
		pid_t pid;

		while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
			;
		if (pid < 0)
			return;
		signal_tree(SIGKILL);
		poll(NULL, 0, KILL_PAUSE_MS);
	}
}

static int await_command(const struct warden *warden, const sigset_t *children, int *status,
			 struct error *err)
{
	scoped_fd int ended = signalfd(-1, children, SFD_CLOEXEC | SFD_NONBLOCK);
	struct pollfd events[] = { { warden->keeper, POLLIN, 0 }, { ended, POLLIN, 0 } };

	for (;;) {
		scoped_message struct message order = { 0 };
		struct signalfd_siginfo info;

		for (pid_t pid; (pid = waitpid(-1, status, WNOHANG)) > 0;)
			if (pid == warden->command)
				return 0;
		if (ended < 0 || (poll(events, ARRAY_LEN(events), -1) < 0 && errno != EINTR))
			return error_errno(err, "cannot wait for the host command");
		while (read(ended, &info, sizeof(info)) > 0)
			;
		if (!events[0].revents)
			continue;
		if (message_expect(warden->keeper, MSG_SIGNAL, &order, err) < 0)
			return -1;
		signal_tree((int)json_get_int(order.body, "number", SIGKILL));
		signal_tree(SIGCONT);
	}
}

static int serve(struct warden *warden, int *status, struct error *err)
{
	sigset_t children;

	/* The keeper's TERM, INT and HUP stay blocked: only its word, or its end, stops us. */
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    setsid() < 0)
		return error_errno(err, "cannot start a warden");
	if (state_open(&warden->state, err) < 0 || show_card(warden, err) < 0 ||
	    check_card(warden, err) < 0 || start_command(warden, err) < 0)
		return -1;
	return await_command(warden, &children, status, err);
}

void warden_main(int keeper, const struct run *run, const struct strv *argv, const char *cwd)
{
	struct warden warden = { keeper, run, argv, cwd, .state = STATE_INIT };
	struct error err;
	int status = 0;

	fd_close_others(&keeper, 1);
	prctl(PR_SET_NAME, "paddock-warden");

	bool served = serve(&warden, &status, &err) == 0;
	json_object *last = served ? message_new(MSG_EXITED) : message_error(&err);

	kill_tree();
	if (served)
		json_set_int(last, "status", status);
	message_post(keeper, last);
	_exit(0);
}
