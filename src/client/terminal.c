#include "paddock/client/terminal.h"

#include "paddock/base/fd.h"
#include "paddock/base/pump.h"
#include "paddock/base/signals.h"
#include "paddock/client/feed.h"
#include "paddock/client/launch.h"
#include "paddock/client/orders.h"
#include "paddock/client/stdio.h"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#define REPLAY_BYTES 65536

#define TITLE_SAVE "\033[22;2t"
#define TITLE_RESTORE "\033[23;2t"
#define TITLE_WAITING "\033]2;paddock: a request waits (Ctrl-] shows it)\a"
#define ALTERNATE_SCREEN "\033[?1049"

/* Ends a sequence that was cut short, then undoes what a full-screen program may have turned on. */
#define MODES_RESET                                                                                \
	"\030\033[m\033[?25h\033[?1l\033>\033[?7h\033(B\0337\033[r\0338"                           \
	"\033[?1000l\033[?1002l\033[?1003l\033[?1004l\033[?1006l\033[?2004l\033[?2026l"            \
	"\033[<99u\033[>4m"

/* Ctrl-] as terminals send it: plainly, in kitty's encoding, and in xterm's. */
static const char *const leave_keys[] = { "\035", "\033[93;5u", "\033[27;5;93~" };

struct session {
	struct loop loop;
	struct signals signals;
	struct feed feed;
	struct pump screen, keys;
	int ours[2], theirs[2]; /* the ends of the pipes for keys and for output */
	struct termios modes;
	bool is_raw, in_alternate, has_title;
	bool is_new;	     /* just attached, and the run's state is not yet known */
	const char *request; /* whose terminal this is; NULL for the run's */
	enum leaving leaving;
};

static void say(struct session *session, const char *text)
{
	outlet_write(&session->screen.to, text, strlen(text));
}

static void leave(struct session *session, enum leaving leaving)
{
	if (!session->loop.stopped)
		session->leaving = leaving;
	loop_stop(&session->loop);
}

static void on_asked(void *context, const struct request *request)
{
	struct session *session = context;

	(void)request;
	say(session, session->has_title ? "\a" : TITLE_SAVE TITLE_WAITING "\a");
	session->has_title = true;
}

static void on_change(void *context)
{
	struct session *session = context;
	const struct run *run = &session->feed.snapshot.run;

	if (session->is_new && run->status.state == RUN_PAUSED)
		say(session, "\r\npaddock: this run is paused; Ctrl-] and then p resumes it\r\n");
	session->is_new = false;
	if (session->has_title && run->status.pending + run->status.prompts == 0) {
		say(session, TITLE_RESTORE);
		session->has_title = false;
	}
	if (run->status.prompts > 0 && !session->has_title && !session->request)
		on_asked(session, NULL);
	if ((session->request || !run_is_live(run)) && !pump_is_open(&session->screen))
		leave(session, LEFT_AT_END);
}

static void on_keys_done(void *context)
{
	struct session *session = context;
	struct termios modes;

	if (tcgetattr(STDIN_FILENO, &modes) < 0)
		leave(session, LEFT_BY_HANGUP);
}

static size_t scan_keys(void *context, const char *bytes, size_t length)
{
	size_t before = length;

	for (size_t i = 0; i < ARRAY_LEN(leave_keys); i++) {
		const char *key = memmem(bytes, before, leave_keys[i], strlen(leave_keys[i]));

		before = key ? (size_t)(key - bytes) : before;
	}
	if (before < length)
		leave(context, LEFT_BY_KEY);
	return before;
}

/* Leaving the alternate screen moves the cursor, so it may be asked for only if we are in it. */
static size_t scan_output(void *context, const char *bytes, size_t length)
{
	struct session *session = context;
	const char *end = bytes + length;
	size_t size = strlen(ALTERNATE_SCREEN);

	for (const char *at = bytes;
	     (at = memmem(at, (size_t)(end - at), ALTERNATE_SCREEN, size));) {
		at += size;
		if (at < end)
			session->in_alternate = *at == 'h';
	}
	return length;
}

static json_object *sized_message(const struct session *session, enum message_type type)
{
	struct window window = stdio_window(STDOUT_FILENO);
	json_object *body = message_new(type);

	json_set_string(body, "request", session->request);
	json_set_int(body, "columns", window.columns);
	json_set_int(body, "rows", window.rows);
	return body;
}

static void on_signal(void *context, int number)
{
	struct session *session = context;

	if (number == SIGHUP || (session->request && number != SIGWINCH)) {
		leave(session, LEFT_BY_HANGUP);
		return;
	}

	json_object *order = number == SIGWINCH ? sized_message(session, MSG_RESIZE) :
						  message_new(MSG_SIGNAL);
	json_set_int(order, "number", number);
	peer_send(&session->feed.keeper, order);
}

static int prepare(struct session *session, struct error *err)
{
	static const int handled[] = { SIGWINCH, SIGHUP, SIGTERM, SIGINT, SIGQUIT, 0 };

	*session = (struct session){ .loop.epoll = -1, .ours = { -1, -1 }, .theirs = { -1, -1 } };
	if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &session->modes) < 0)
		return error_set(err, "attaching takes a terminal; \"paddock logs -f\" needs none");
	signal(SIGPIPE, SIG_IGN);
	if (fd_pipe(&session->theirs[0], &session->ours[0], err) < 0 ||
	    fd_pipe(&session->ours[1], &session->theirs[1], err) < 0 ||
	    loop_open(&session->loop, err) < 0)
		return -1;
	return signals_open(&session->signals, &session->loop, handled, on_signal, session, err);
}

static void connect_terminal(struct session *session, const struct client *client, int socket)
{
	static const struct feed_handlers handlers = { .changed = on_change, .asked = on_asked };
	struct termios raw = session->modes;

	cfmakeraw(&raw);
	session->is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
	fd_close(&session->theirs[0]);
	fd_close(&session->theirs[1]);
	fd_set_nonblocking(session->ours[0]);
	feed_open(&session->feed, &session->loop, client, socket, &handlers, session);
	pump_open(&session->keys, &session->loop, stdio_reopen(STDIN_FILENO, O_RDONLY),
		  fd_take(&session->ours[0]), on_keys_done, session);
	pump_open(&session->screen, &session->loop, fd_take(&session->ours[1]),
		  stdio_reopen(STDOUT_FILENO, O_WRONLY), on_change, session);
	session->keys.tap = scan_keys;
	session->screen.tap = scan_output;
}

static void restore_terminal(const struct session *session, const struct run *run)
{
	scoped_buf struct buf codes = { 0 };

	buf_puts(&codes, session->has_title ? TITLE_RESTORE : "");
	if (run_is_live(run) || run->status.end_reason != END_EXIT)
		buf_puts(&codes, MODES_RESET);
	buf_puts(&codes, session->in_alternate ? ALTERNATE_SCREEN "l" : "");
	fd_write_all(STDOUT_FILENO, codes.data, codes.length);
	tcsetattr(STDIN_FILENO, TCSADRAIN, &session->modes);
}

static int finish(struct session *session, bool connected, struct run *run, struct error *err)
{
	bool served = connected && loop_run(&session->loop, err) == 0;

	if (connected)
		run_take_status(run, &session->feed.snapshot.run);
	if (session->is_raw)
		restore_terminal(session, run);
	for (int i = 0; i < 2; i++) {
		fd_close(&session->ours[i]);
		fd_close(&session->theirs[i]);
	}
	pump_close(&session->keys);
	pump_close(&session->screen);
	feed_close(&session->feed);
	signals_close(&session->signals);
	loop_close(&session->loop);
	return served ? (int)session->leaving : -1;
}

int terminal_launch(struct client *client, const struct plan *plan,
		    void (*notice)(void *context, const char *text), struct run *run,
		    struct error *err)
{
	struct session session;
	int socket = -1;

	if (prepare(&session, err) == 0) {
		struct launch launch = {
			.plan = plan,
			.output = session.theirs[1],
			.errors = -1,
			.input = session.theirs[0],
			.window = stdio_window(STDOUT_FILENO),
			.notice = notice,
		};

		socket = client_launch(client, &launch, run->id, err);
	}
	if (socket >= 0) {
		str_copy(session.feed.snapshot.run.id, RUN_ID_SIZE, run->id);
		connect_terminal(&session, client, socket);
	}
	return finish(&session, socket >= 0, run, err);
}

/* Shows the end of what came before `position`, from the start of a line. */
static void replay(struct session *session, const struct client *client, const char *id,
		   int64_t position)
{
	scoped_playback struct playback playback = PLAYBACK_INIT;
	scoped_free char *bytes = xcalloc(1, REPLAY_BYTES);
	int64_t start = MAX(position - REPLAY_BYTES, 0), skipped;
	struct error ignored;

	playback_open(&playback, client_open_folder(client, id, &ignored), start);

	ssize_t got = playback_read(&playback, bytes, (size_t)(position - start), &skipped);
	const char *line = start > 0 ? memchr(bytes, '\n', (size_t)got) : NULL;
	const char *from = line ? line + 1 : bytes;
	size_t length = (size_t)(bytes + got - from);

	outlet_write(&session->screen.to, from, scan_output(session, from, length));
}

static int ask_to_attach(struct session *session, const struct client *client,
			 const struct run *run, struct error *err)
{
	scoped_fd int socket = order_connect(client, run, err);
	scoped_message struct message answer = { 0 };

	if (socket < 0)
		return -1;
	if (message_send(socket, sized_message(session, MSG_ATTACH),
			 (int[]){ session->theirs[1], session->theirs[0] }, 2, err) < 0 ||
	    message_expect(socket, MSG_OK, &answer, err) < 0)
		return order_explain(run, err);
	str_copy(session->feed.snapshot.run.id, RUN_ID_SIZE, run->id);
	connect_terminal(session, client, fd_take(&socket));
	session->is_new = !session->request;
	if (session->request)
		say(session,
		    "paddock: the host command's own terminal, never recorded; Ctrl-] leaves\r\n");
	else
		replay(session, client, run->id, json_get_int(answer.body, "position", 0));
	return 0;
}

int terminal_attach(struct client *client, struct run *run, const char *request, struct error *err)
{
	struct session session;

	if (run_is_live(run) && !run->plan.pty && !request)
		return error_set(err,
				 "%s has no terminal; \"paddock logs -f %s\" follows its output",
				 run->plan.name, run_short_id(run->id));

	bool connected = prepare(&session, err) == 0;
	session.request = request;
	connected = connected && ask_to_attach(&session, client, run, err) == 0;
	return finish(&session, connected, run, err);
}
