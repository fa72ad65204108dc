#include "deputed.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <termios.h>

#include "paddock/base/fd.h"
#include "paddock/base/pump.h"
#include "paddock/base/tree.h"
#include "paddock/base/user.h"
#include "protocol.h"

struct deputed {
	struct loop loop;
	struct watch socket, process;
	pid_t pid;
	int terminal; /* or -1 */
	char *folder; /* of a script; or NULL */
	struct pump keys, screen;
};

static void on_order(void *context)
{
	struct deputed *deputed = context;
	scoped_message struct message order = { 0 };

	if (message_receive(deputed->socket.fd, &order, IGNORED) < 0) {
		kill(-deputed->pid, SIGHUP);
		watch_close(&deputed->socket);
		return;
	}

	struct winsize size = { (unsigned short)json_get_int(order.body, "rows", 0),
				(unsigned short)json_get_int(order.body, "columns", 0), 0, 0 };
	if (order.type == MSG_RESIZE)
		ioctl(deputed->terminal, TIOCSWINSZ, &size);
	else if (order.type == MSG_SIGNAL)
		kill(deputed->pid, (int)json_get_int(order.body, "number", SIGTERM));
}

static void stop_if_over(void *context)
{
	struct deputed *deputed = context;

	if (!watch_is_open(&deputed->process) && !pump_is_open(&deputed->screen))
		loop_stop(&deputed->loop);
}

static void on_exit_of_command(void *context)
{
	struct deputed *deputed = context;

	watch_close(&deputed->process);
	stop_if_over(deputed);
}

static void on_last_key(void *context)
{
	const struct deputed *deputed = context;

	fd_write_all(deputed->terminal, &(char){ CEOF }, 1);
}

/* Unless that is raw, the near side's own terminal echoes and ends lines. */
static int open_terminal(struct deputed *deputed, json_object *order, struct message *message,
			 int *slave, struct error *err)
{
	struct termios modes;

	deputed->terminal = pty_open((int)json_get_int(order, "columns", 0),
				     (int)json_get_int(order, "rows", 0), slave, err);
	if (deputed->terminal < 0)
		return -1;
	if (!json_get_bool(order, "isRaw") && tcgetattr(*slave, &modes) == 0) {
		modes.c_lflag &= ~(tcflag_t)ECHO;
		modes.c_oflag &= ~(tcflag_t)OPOST;
		tcsetattr(*slave, TCSANOW, &modes);
	}
	fd_set_nonblocking(deputed->terminal);
	fd_set_nonblocking(message->fds[1]);
	fd_set_nonblocking(message->fds[2]);
	pump_open(&deputed->keys, &deputed->loop, message_take_fd(message, 1),
		  fd_dup(deputed->terminal), on_last_key, deputed);
	pump_open(&deputed->screen, &deputed->loop, fd_dup(deputed->terminal),
		  message_take_fd(message, 2), stop_if_over, deputed);
	return 0;
}

static int start(struct deputed *deputed, int socket, struct error *err)
{
	scoped_message struct message message = { 0 };
	scoped_json json_object *order = protocol_receive(socket, &message, err);
	scoped_free char *program = order && message.fd_count == 4 ? own_program(err) : NULL;
	scoped_strv struct strv argv = { 0 };
	scoped_fd int slave = -1;

	if (!program || loop_open(&deputed->loop, err) < 0 ||
	    (json_get_bool(order, "hasTerminal") &&
	     open_terminal(deputed, order, &message, &slave, err) < 0))
		return -1;
	if (json_get_string(order, "script", NULL)) {
		deputed->folder = path_for_temporary("paddock-call");
		if (!mkdtemp(deputed->folder) || chdir(deputed->folder) < 0)
			return error_errno(err, "cannot make %s", deputed->folder);
		strv_split(&argv, "sh -c", " ");
		strv_push(&argv, json_get_string(order, "script", ""));
	}
	strv_push(&argv, program);
	json_get_strv(order, "words", &argv);
	deputed->pid = spawn(&(struct spawn){ .given = slave < 0 ?
							       FDS(message.fds[1], message.fds[2],
								   message.fds[3]) :
							       FDS(slave, slave, slave),
					      .has_own_session = true,
					      .outlives_parent = true },
			     err);
	if (deputed->pid != 0)
		return deputed->pid < 0 ? -1 : 0;
	if (slave >= 0) {
		ioctl(STDIN_FILENO, TIOCSCTTY, 0);
		setenv("TERM", json_get_string(order, "term", "dumb"), 1);
	}
	spawn_exec(argv.items[0], argv.items, environ);
}

void deputed_serve(struct client *client, int socket, json_object *request)
{
	struct deputed deputed = { .terminal = -1 };
	struct error err = { 0 };

	(void)client, (void)request;
	if (start(&deputed, socket, &err) < 0) {
		message_post(socket, message_error(&err));
		return;
	}
	watch_input(&deputed.socket, &deputed.loop, socket, on_order, &deputed);
	watch_input(&deputed.process, &deputed.loop, pidfd_open(deputed.pid, 0), on_exit_of_command,
		    &deputed);
	loop_run(&deputed.loop, &err);

	json_object *answer = message_new(MSG_OK);
	json_set_int(answer, "status", spawn_wait(deputed.pid));
	if (deputed.folder)
		tree_remove(AT_FDCWD, deputed.folder, IGNORED);
	if (watch_is_open(&deputed.socket))
		message_post(socket, answer);
}
