#include "paddock/machines/relay.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <termios.h>

#include "courier.h"
#include "paddock/base/fd.h"
#include "paddock/base/pump.h"
#include "paddock/base/signals.h"
#include "paddock/base/text.h"
#include "paddock/base/user.h"
#include "paddock/client/stdio.h"
#include "paddock/wire/peer.h"
#include "protocol.h"

struct printed {
	struct relay *relay;
	struct pump pump;
	struct text_filter filter;
};

struct relay {
	struct loop loop;
	struct signals signals;
	struct peer far;
	struct pump input;
	struct printed outputs[2];
	int status; /* -1 until it is known */
	bool was_told_to_end;
	struct error *err;
};

static void stop_if_over(struct relay *relay)
{
	if (!peer_is_open(&relay->far) && !pump_is_open(&relay->outputs[0].pump) &&
	    !pump_is_open(&relay->outputs[1].pump))
		loop_stop(&relay->loop);
}

static void on_output_done(void *context)
{
	stop_if_over(((struct printed *)context)->relay);
}

static void on_gone(void *context)
{
	stop_if_over(context);
}

static void on_answer(void *context, struct message *message)
{
	struct relay *relay = context;

	if (message->type == MSG_OK)
		relay->status = (int)json_get_int(message->body, "status", 0) & UINT8_MAX;
	else
		message_to_error(message, relay->err);
	peer_close(&relay->far);
	stop_if_over(relay);
}

static size_t make_inert(void *context, const char *bytes, size_t length)
{
	struct printed *printed = context;
	scoped_buf struct buf text = { 0 };

	text_filter_feed(&printed->filter, bytes, length, &text);
	outlet_write(&printed->pump.to, text.data, text.length);
	return 0;
}

static void add_window(json_object *object)
{
	struct terminal_size window = stdio_window(STDOUT_FILENO);

	json_set_int(object, "columns", window.columns);
	json_set_int(object, "rows", window.rows);
}

static void on_signal(void *context, int number)
{
	struct relay *relay = context;

	/* The second is for this process, whatever the machine has made of the first. */
	if (number != SIGWINCH && relay->was_told_to_end) {
		relay->status = STATUS_SIGNAL_BASE + number;
		loop_stop(&relay->loop);
	}
	relay->was_told_to_end |= number != SIGWINCH;

	json_object *order = number == SIGWINCH ? message_new(MSG_RESIZE) :
						  message_signal(number, false);

	add_window(order);
	peer_send(&relay->far, order);
}

static void ignore(void *context)
{
	(void)context;
}

static int send_order(struct relay *relay, int socket, json_object *order, bool is_raw)
{
	scoped_json json_object *owned = order;
	int ours[3], theirs[3] = { -1, -1, -1 };
	int result = fd_pipe(&theirs[0], &ours[0], relay->err);

	if (result == 0) {
		fd_set_nonblocking(ours[0]);
		pump_open(&relay->input, &relay->loop, stdio_reopen(STDIN_FILENO, O_RDONLY),
			  ours[0], ignore, NULL);
	}
	for (int fd = 1;
	     fd < 3 && result == 0 && (result = fd_pipe(&ours[fd], &theirs[fd], relay->err)) == 0;
	     fd++) {
		struct printed *printed = &relay->outputs[fd - 1];

		printed->relay = relay;
		fd_set_nonblocking(ours[fd]);
		pump_open(&printed->pump, &relay->loop, ours[fd], stdio_reopen(fd, O_WRONLY),
			  on_output_done, printed);
		printed->pump.tap = isatty(fd) && !is_raw ? make_inert : NULL;
	}
	if (result == 0)
		result = protocol_send(socket, MSG_FAR, TAKE(owned),
				       FDS(theirs[0], theirs[1], theirs[2]), relay->err);
	for (int fd = 0; fd < 3; fd++)
		fd_close(&theirs[fd]);
	return result;
}

static int carry(struct relay *relay, int socket, struct relayed relayed)
{
	static const struct peer_handlers handlers = { on_answer, on_gone };
	static const int passed[] = { SIGWINCH, SIGHUP, SIGTERM, SIGINT, SIGQUIT, 0 };
	json_object *order = json_object_new_object();
	struct termios modes, raw;
	bool is_raw = relayed.is_raw;
	bool has_terminal = isatty(STDOUT_FILENO) && tcgetattr(STDIN_FILENO, &modes) == 0;

	json_set_strv(order, "words", relayed.words);
	json_set_string(order, "script", relayed.script);
	json_set_bool(order, "hasTerminal", has_terminal);
	json_set_bool(order, "isRaw", is_raw);
	json_set_string(order, "term", is_raw ? user_getenv("TERM") : NULL);
	add_window(order);
	if (send_order(relay, socket, order, is_raw) < 0 ||
	    signals_open(&relay->signals, &relay->loop, passed, on_signal, relay, relay->err) < 0)
		return -1;
	peer_open(&relay->far, &relay->loop, fd_dup(socket), &handlers, relay);
	if (has_terminal && is_raw) {
		raw = modes;
		cfmakeraw(&raw);
		tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
	}
	error_set(relay->err, "the command has ended with no word of its outcome");
	loop_run(&relay->loop, relay->err);
	if (has_terminal && is_raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
	return pumps_check(&relay->outputs[0].pump, &relay->outputs[1].pump, relay->err) < 0 ?
		       -1 :
		       relay->status;
}

int relay_command(struct relayed relayed, struct error *err)
{
	scoped_fd int control =
		courier_start(&(struct courier_order){ relayed.machine, .mirror = -1 }, err);
	scoped_fd int socket = control < 0 || courier_await(control, NULL, err) < 0 ?
				       -1 :
				       courier_open(control, protocol_request("command"), err);
	struct relay relay = { .status = -1, .err = err };

	signal(SIGPIPE, SIG_IGN);
	if (socket < 0 || loop_open(&relay.loop, err) < 0)
		return -1;

	int status = carry(&relay, socket, relayed);
	for (size_t i = 0; i < ARRAY_LEN(relay.outputs); i++) {
		pump_close(&relay.outputs[i].pump);
		buf_free(&relay.outputs[i].filter.held);
	}
	pump_close(&relay.input);
	peer_close(&relay.far);
	signals_close(&relay.signals);
	loop_close(&relay.loop);
	return status;
}

static void limit_output(void)
{
	struct statvfs disk;
	struct stat info;

	if (fstat(STDOUT_FILENO, &info) == 0 && S_ISREG(info.st_mode) &&
	    fstatvfs(STDOUT_FILENO, &disk) == 0) {
		rlim_t most = (rlim_t)info.st_size + (rlim_t)disk.f_bavail * disk.f_frsize / 2;

		signal(SIGXFSZ, SIG_IGN);
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ most, most });
	}
}

int relay_with(struct relayed relayed, int input, int output, int errors, struct error *err)
{
	pid_t pid = spawn(&(struct spawn){ .given = FDS(input, output, errors) }, err);

	if (pid != 0)
		return pid < 0 ? -1 : spawn_wait(pid);

	limit_output();

	int status = relay_command(relayed, err);
	scoped_free char *problem = text_inert(err->text);

	if (status < 0)
		dprintf(STDERR_FILENO, "paddock: %s\n", problem);
	_exit(status < 0 ? STATUS_PADDOCK_FAILED : status);
}
