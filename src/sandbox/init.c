#include "init.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/proc.h"
#include "paddock/base/signals.h"
#include "paddock/cgroup/cgroup.h"
#include "paddock/wire/subreaper.h"
#include "risks.h"

struct init {
	int keeper;
	const struct backend *backend;
	int terminal; /* held open, so that the pty outlasts a command that closes it */
	struct subreaper reaper;
	json_object *spec;
	struct timespec started;
};

/* Without it, a call that is held fails or starts again at each signal. Since Linux 5.19. */
#ifndef SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
#define SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV (1UL << 5)
#endif

static int load_filter(int file, int report, struct error *err)
{
	static struct sock_filter code[BPF_MAXINSNS];
	ssize_t size = pread(file, code, sizeof(code), 0);
	struct sock_fprog program = { (unsigned short)(size / (ssize_t)sizeof(*code)), code };
	unsigned long flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW |
			      SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
	scoped_fd int listener = size <= 0 ? -1 :
					     (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
							  flags, &program);

	if (listener >= 0)
		return message_send(report, message_new(MSG_LISTENER), &listener, 1, err);
	error_errno(err, "cannot load the seccomp filter");
	if (err->code == EBUSY)
		return error_advise(err, "another supervisor already listens to this process");
	return error_advise(err, "Paddock needs Linux 6.1 or later, with seccomp");
}

static int take_stdio(const struct message *order, int terminal, struct error *err)
{
	int stdio[] = { terminal, terminal, terminal };

	if (terminal < 0)
		memcpy(stdio, order->fds + SPAWN_STDIO, sizeof(stdio));
	/* The run's own: through a descriptor of the host's, root could change the node's mode. */
	if (json_get_bool(order->body, "noInput"))
		stdio[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
	if ((terminal < 0 ? setsid() < 0 :
			    setpgid(0, 0) < 0 || tcsetpgrp(terminal, getpid()) < 0) ||
	    fd_install_stdio(stdio) < 0)
		return error_errno(err, "cannot give the command its input and output");
	return 0;
}

static int become_command(const struct message *order, json_object *spec, int terminal,
			  const struct backend *backend, struct error *err)
{
	const char *cwd = json_get_string(spec, "cwd", "/");
	bool is_steward = json_get_bool(spec, "steward");
	rlim_t processes = (rlim_t)json_get_int(spec, "processes", 0);
	rlim_t file_size = (rlim_t)json_get_int(spec, "fileSize", 0);
	scoped_strv struct strv argv = { 0 };
	scoped_strv struct strv environment = { 0 };

	json_get_strv(spec, "argv", &argv);
	json_get_strv(spec, "environment", &environment);
	if (take_stdio(order, terminal, err) < 0 ||
	    (backend->enter && backend->enter(is_steward, err) < 0))
		return -1;
	signals_reset();
	if (chdir(cwd) < 0)
		return error_errno(err, "cannot enter %s in the sandbox", cwd);
	/* A lower limit of the user's own makes this fail, and then holds in its place. */
	if (processes)
		setrlimit(RLIMIT_NPROC, &(struct rlimit){ processes, processes });
	if (file_size)
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ file_size, file_size });
	if (!json_get_bool(order->body, "filter"))
		message_post(order->fds[SPAWN_REPORT], message_new(MSG_LISTENER));
	else if (load_filter(order->fds[SPAWN_FILTER], order->fds[SPAWN_REPORT], err) < 0)
		return -1;
	proc_restore_fd_limit();
	environ = environment.items;
	/* The keeper must read this exec too. No process of the run's exists yet that could. */
	if (!is_steward)
		prctl(PR_SET_DUMPABLE, 1);
	execvp(argv.items[0], argv.items);
	return proc_exec_error(argv.items[0], err);
}

/* On `terminal`, unless that is -1. */
static pid_t command_start(const struct message *order, json_object *spec, int terminal,
			   const struct backend *backend, struct error *err)
{
	struct cgroup_entry entry = { .first_is_v2 = json_get_bool(order->body, "v2") };
	struct error failure = { 0 };

	for (size_t i = SPAWN_STDIO + (terminal < 0 ? 3 : 0); i < order->fd_count; i++)
		entry.fds[entry.count++] = order->fds[i];

	/* Its signals are reset later: SIGTTOU must be blocked while it takes the terminal. */
	pid_t pid = spawn(&(struct spawn){ .keeps_all_fds = true,
					   .keeps_signals = true,
					   .outlives_parent = true,
					   .cgroup = &entry,
					   .failure = &failure },
			  err);
	if (pid != 0)
		return pid < 0 ? error_errno(err, "cannot start the command") : pid;
	if (failure.code)
		*err = failure;
	else
		become_command(order, spec, terminal, backend, err);
	/* If the exec had to wait for a person, the launch is over; a denial has been explained. */
	if (message_send(order->fds[SPAWN_REPORT], message_error(err), NULL, 0, IGNORED) < 0 &&
	    err->code != EPERM)
		dprintf(STDERR_FILENO, "paddock: %s\n", err->text);
	_exit(err->status ? err->status : STATUS_PADDOCK_FAILED);
}

static int open_terminal(struct init *init, json_object *seal, int *master, struct error *err)
{
	*master = pty_open((int)json_get_int(seal, "columns", 0),
			   (int)json_get_int(seal, "rows", 0), &init->terminal, err);
	if (*master < 0)
		return -1;
	/* As a shell does. The kernel drops Ctrl-Z for a command that leads its own session. */
	if (setsid() < 0 || ioctl(init->terminal, TIOCSCTTY, 0) < 0)
		return error_errno(err, "cannot take the run's terminal");
	return init->backend->add_terminal ? init->backend->add_terminal(init->terminal, err) : 0;
}

static int prepare(struct init *init, bool intercepts, struct error *err)
{
	scoped_message struct message seal = { 0 };
	scoped_message struct message ready = { .body = message_new(MSG_OK) };
	int fds[READY_COUNT], present = 0;

	memset(fds, -1, sizeof(fds));
	if ((intercepts && namespaces_open_sockets(fds + READY_NET_SOCKETS, err) < 0) ||
	    init->backend->build(init->keeper, &seal, fds, err) < 0 ||
	    (json_get_int(seal.body, "columns", 0) > 0 &&
	     open_terminal(init, seal.body, &fds[READY_TERMINAL], err) < 0))
		return -1;
	for (int i = 0; i < READY_COUNT; i++) {
		if (fds[i] >= 0)
			ready.fds[ready.fd_count++] = fds[i];
		present |= (fds[i] >= 0) << i;
	}
	json_set_int(ready.body, "present", present);
	return message_send(init->keeper, TAKE(ready.body), ready.fds, ready.fd_count, err);
}

static int start_command(struct init *init, struct error *err)
{
	scoped_message struct message order = { 0 };

	if (message_expect(init->keeper, MSG_SPAWN, &order, err) < 0)
		return -1;
	init->spec = message_unpack(order.fds[SPAWN_SPEC], err);
	if (!init->spec)
		return -1;
	clock_gettime(CLOCK_REALTIME_COARSE, &init->started); /* the clock that files go by */
	init->reaper.command = command_start(&order, init->spec, init->terminal, init->backend,
					     err);
	if (init->reaper.command < 0)
		return -1;
	init->reaper.reports_stops = init->terminal >= 0;
	if (json_get_bool(init->spec, "steward"))
		init->reaper.command = AWAIT_NOTHING;
	return init->backend->step_down ? init->backend->step_down(err) : 0;
}

/* It is started as the command was. If that fails, its keeper sees its sockets close. */
static void start_steward(const struct init *init, const struct message *order)
{
	scoped_json json_object *spec = json_object_new_object();
	struct error err;
	scoped_json json_object *own = message_unpack(order->fds[SPAWN_SPEC], &err);

	if (!own)
		return;
	json_merge(spec, init->spec);
	json_merge(spec, own);
	command_start(order, spec, -1, init->backend, &err);
}

static void obey(struct subreaper *reaper, struct message *order)
{
	const struct init *init = reaper->context;
	int number = (int)json_get_int(order->body, "number", 0);
	bool is_for_all = json_get_bool(order->body, "all");

	if (is_for_all && (number == SIGSTOP || number == SIGCONT))
		reaper->reports_stops = init->terminal >= 0 && number == SIGCONT;
	if (order->type == MSG_SPAWN)
		start_steward(init, order);
	else if (is_for_all)
		init->backend->signal_all(number);
	else if (reaper->command > 0 && kill(-reaper->command, number) < 0)
		kill(reaper->command, number);
	/* A run with no command of its own ends as it is told to. */
	if (reaper->command <= 0 && is_for_all && (number == SIGTERM || number == SIGKILL)) {
		reaper->command = AWAIT_ALL;
		reaper->status = number;
	}
}

/* Done here, where no link can lead outside, and while the keeper is busy clearing up. */
static void report_risks(const struct init *init)
{
	const char *workspace = json_get_string(init->spec, "workspace", NULL);
	json_object *findings = message_new(MSG_FINDINGS);
	scoped_strv struct strv paths = { 0 };

	if (workspace)
		risks_find(workspace, init->started, &paths);
	json_set_strv(findings, "paths", &paths);
	message_post(init->keeper, findings);
}

void init_main(const struct init_input *input)
{
	struct init init = { input->keeper, input->backend, .terminal = -1,
			     .reaper = { input->keeper, .obey = obey, .context = &init } };
	struct error err;
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);

	bool served = init.backend->take_charge(input, &err) == 0 &&
		      prepare(&init, input->net == NET_POLICY && init.backend->namespaces, &err) ==
			      0 &&
		      start_command(&init, &err) == 0 && subreaper_await(&init.reaper, &err) == 0;
	init.backend->kill_all();
	if (!served) {
		message_post(init.keeper, message_error(&err));
		_exit(STATUS_PADDOCK_FAILED);
	}
	/* Nothing of the run is left to write, so its keeper can drain its output. */
	message_post(init.keeper, subreaper_report(&init.reaper));
	report_risks(&init);

	/* Exiting takes the namespaces down: work that is best left until the end is announced. */
	poll(&(struct pollfd){ .fd = init.keeper, .events = POLLRDHUP }, 1, -1);
	_exit(0);
}
