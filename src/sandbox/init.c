#include "paddock/sandbox/init.h"

#include "paddock/base/fs.h"
#include "paddock/base/proc.h"
#include "paddock/base/signals.h"
#include "paddock/base/units.h"
#include "paddock/model/plan.h"
#include "paddock/sandbox/command.h"
#include "paddock/sandbox/landlock.h"
#include "paddock/sandbox/mounts.h"
#include "paddock/sandbox/namespaces.h"
#include "paddock/wire/socket.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

struct init {
	int keeper;
	int terminal; /* held open, so that the pty outlasts a command that closes it */
	pid_t command;
};

static int open_terminal(struct init *init, json_object *seal, struct error *err)
{
	scoped_fd int master = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
	struct winsize size = {
		.ws_col = (unsigned short)json_get_int(seal, "columns", 0),
		.ws_row = (unsigned short)json_get_int(seal, "rows", 0),
	};
	struct termios modes;

	if (master >= 0 && unlockpt(master) == 0 && ioctl(master, TIOCSWINSZ, &size) == 0)
		init->terminal = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (init->terminal < 0 || tcgetattr(init->terminal, &modes) < 0)
		return error_errno(err, "cannot create the run's terminal");
	modes.c_iflag |= IUTF8;
	tcsetattr(init->terminal, TCSANOW, &modes);
	return fd_take(&master);
}

static int open_gate(const struct mounts *mounts, struct error *err)
{
	return socket_listen(mounts->root, &INSIDE_GATE[1], err);
}

/* Answers with the gate socket, and the pty's master if one is wanted. */
static int build_walls(struct init *init, struct error *err)
{
	scoped_message struct message message = { 0 };
	scoped_strv struct strv writable = { 0 };
	struct mounts mounts;

	if (mounts_begin(&mounts, err) < 0)
		return err->code == EPERM || err->code == EACCES ? namespaces_explain(err) : -1;
	for (;;) {
		if (message_receive(init->keeper, &message, err) < 0)
			return -1;
		if (message.type == MSG_SEAL)
			break;

		struct mount_op op = mount_op_from_json(message.body);
		if (mounts_apply(&mounts, &op, err) < 0)
			return -1;
		if (op.writable && op.kind != MOUNT_PIN)
			strv_push(&writable, op.path);
	}

	scoped_fd int gate = open_gate(&mounts, err);
	if (gate < 0 || mounts_enter(&mounts, err) < 0 || landlock_confine(&writable, err) < 0)
		return -1;

	bool wants_terminal = json_get_int(message.body, "columns", 0) > 0;
	scoped_fd int master = wants_terminal ? open_terminal(init, message.body, err) : -1;
	if (wants_terminal && master < 0)
		return -1;
	return message_send(init->keeper, message_new(MSG_OK), (int[]){ gate, master },
			    wants_terminal ? 2 : 1, err);
}

static int start_command(struct init *init, struct error *err)
{
	scoped_message struct message spawn = { 0 };

	if (message_expect(init->keeper, MSG_SPAWN, &spawn, err) < 0)
		return -1;
	init->command = command_start(&spawn, init->terminal, err);
	return init->command < 0 ? -1 : namespaces_drop_privileges(err);
}

static void pass_signal(const struct init *init, json_object *body)
{
	int number = (int)json_get_int(body, "number", 0);

	if (json_get_bool(body, "all"))
		kill(-1, number);
	else if (kill(-init->command, number) < 0)
		kill(init->command, number);
}

/* Says whether the command was among the children that have ended. */
static bool reap(const struct init *init, int *status)
{
	for (pid_t pid; (pid = waitpid(-1, status, WNOHANG | __WALL)) > 0;)
		if (pid == init->command)
			return true;
	return false;
}

static int await_command(const struct init *init, const sigset_t *children, int *status,
			 struct error *err)
{
	scoped_fd int ended = signalfd(-1, children, SFD_CLOEXEC | SFD_NONBLOCK);
	struct pollfd events[] = { { init->keeper, POLLIN, 0 }, { ended, POLLIN, 0 } };

	while (!reap(init, status)) {
		scoped_message struct message message = { 0 };
		struct signalfd_siginfo info;

		if (ended < 0 || (poll(events, ARRAY_LEN(events), -1) < 0 && errno != EINTR))
			return error_errno(err, "cannot wait for the command");
		while (read(ended, &info, sizeof(info)) > 0)
			;
		if (!events[0].revents)
			continue;
		if (message_expect(init->keeper, MSG_SIGNAL, &message, err) < 0)
			return -1;
		pass_signal(init, message.body);
	}
	return 0;
}

/* Once this is sent nothing of the run is left to write, so its keeper can drain its output. */
static void report_end(const struct init *init, int status)
{
	json_object *report = message_new(MSG_EXITED);
	struct rusage used;

	kill(-1, SIGKILL);
	while (waitpid(-1, NULL, __WALL) > 0)
		;
	getrusage(RUSAGE_CHILDREN, &used);
	json_set_int(report, "status", status);
	json_set_int(report, "cpuUs",
		     (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * INT64_C(1000000) +
			     used.ru_utime.tv_usec + used.ru_stime.tv_usec);
	json_set_int(report, "largest", used.ru_maxrss * KIB);
	message_post(init->keeper, report);
}

static int live(struct init *init, uid_t uid, gid_t gid, struct error *err)
{
	sigset_t children;
	int status = 0;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_SETMASK, &children, NULL);
	if (namespaces_complete(uid, gid, err) < 0)
		return -1;
	/* Our memory holds the user's whole environment; the run must not be able to read it. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0)
		return error_errno(err, "cannot protect the run's init");
	if (build_walls(init, err) < 0 || start_command(init, err) < 0 ||
	    await_command(init, &children, &status, err) < 0)
		return -1;
	report_end(init, status);
	return 0;
}

void init_main(int keeper, uid_t uid, gid_t gid)
{
	struct init init = { .keeper = keeper, .terminal = -1 };
	struct error err;

	fd_close_others(&keeper, 1);
	prctl(PR_SET_NAME, "paddock-init");
	if (live(&init, uid, gid, &err) == 0)
		_exit(0);
	message_post(keeper, message_error(&err));
	_exit(STATUS_PADDOCK_FAILED);
}
