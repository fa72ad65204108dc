/* Joins the user's terminal to a run's pty, and puts it back afterwards. */
#include "paddock/client/terminal.h"

#include "paddock/base/fd.h"
#include "paddock/base/pump.h"
#include "paddock/base/signals.h"
#include "paddock/base/text.h"
#include "paddock/client/feed.h"
#include "paddock/client/recording.h"
#include "paddock/client/stdio.h"
#include "paddock/client/stream.h"
#include "paddock/kinds/kinds.h"
#include "paddock/policy/settings.h"
#include "paddock/term/modes.h"
#include "typing.h"

#include <fcntl.h>
#include <signal.h>
#include <termios.h>

#define TITLE_SAVE "\033[22;2t"
#define TITLE_RESTORE "\033[23;2t"
#define TITLE_ATTACHED "\033]2;paddock: Ctrl-] opens the dashboard from %s\a"
#define TITLE_NOBODY "\033]2;paddock: no other run needs you\a\a"
#define TITLE_WAITING "\033]2;paddock: a request waits (Ctrl-] shows it)\a"

struct session {
	struct loop loop;
	struct signals signals;
	struct feed feed;
	struct run_stream *all; /* live runs, for their notices */
	struct strv needy;	/* the ids of those that need a person */
	struct pump screen, keys;
	int ours[2], theirs[2]; /* the ends of the pipes for keys and for output */
	struct termios modes;
	struct settings settings;
	struct typing typing;
	struct scanner printed;
	struct modes switched; /* by the run, in the user's terminal */
	bool is_raw, has_title, is_suspended;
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

/* The run has the screen, so this goes by the bell or a notification. */
static void tell(void *context, const char *text)
{
	struct session *session = context;
	scoped_buf struct buf codes = { 0 };

	settings_spell_notice(&session->settings, text, &codes);
	say(session, buf_text(&codes));
}

/* Of this run only a request is out of sight. */
static void on_update(void *context, const struct update *update)
{
	struct session *session = context;
	const struct run *run = update->snapshot ? &update->snapshot->run : NULL;

	if (update->kind == UPDATE_ALERT)
		tell(session, json_get_string(update->event, "text", ""));
	if (!run || (update->kind != UPDATE_RUN_CHANGED && update->kind != UPDATE_RUN_GONE))
		return;
	strv_remove(&session->needy, run->id);
	if (update->kind == UPDATE_RUN_CHANGED && run_need(run) &&
	    (run_need(run) == ATTENTION_APPROVAL ||
	     !str_eq(run->id, session->feed.snapshot.run.id)))
		strv_push(&session->needy, run->id);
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
	if (!session->has_title &&
	    run->status.pending + (session->request ? 0 : run->status.prompts) > 0) {
		say(session, TITLE_SAVE TITLE_WAITING);
		session->has_title = true;
	}
	session->is_suspended |= run->status.is_suspended && !session->request;
	if (session->is_suspended)
		pump_drain(&session->screen);
	if ((session->request || session->is_suspended || !run_is_live(run)) &&
	    !pump_is_open(&session->screen))
		leave(session,
		      session->is_suspended && run_is_live(run) ? LEFT_SUSPENDED : LEFT_AT_END);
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
	struct session *session = context;

	int key = typing_take(&session->typing, bytes, length);

	if (key == NEXT_KEY && session->needy.count == 0)
		say(session, TITLE_NOBODY);
	else if (key)
		leave(session, key == LEAVE_KEY ? LEFT_BY_KEY : LEFT_FOR_NEXT);
	return 0;
}

static size_t scan_output(void *context, const char *bytes, size_t length)
{
	struct session *session = context;
	struct sequence sequence;

	for (size_t at = 0; at < length;) {
		at += scanner_next(&session->printed, bytes + at, length - at, &sequence);
		modes_take(&session->switched, &sequence);
	}
	return length;
}

static json_object *sized_message(const struct session *session, enum message_type type)
{
	struct terminal_size window = stdio_window(STDOUT_FILENO);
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

	*session = (struct session){
		.loop.epoll = -1, .ours = { -1, -1 }, .theirs = { -1, -1 }, .switched = MODES_INIT
	};
	/* What is wrong with them is for the dashboard to say. */
	settings_load(&session->settings, err);
	if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &session->modes) < 0)
		return error_set(err, "attaching takes a terminal; \"paddock logs -f\" needs none");
	signal(SIGPIPE, SIG_IGN);
	if (fd_pipe(&session->theirs[0], &session->ours[0], err) < 0 ||
	    fd_pipe(&session->ours[1], &session->theirs[1], err) < 0 ||
	    loop_open(&session->loop, err) < 0)
		return -1;
	return signals_open(&session->signals, &session->loop, handled, on_signal, session, err);
}

static void connect_terminal(struct session *session, const struct client *client,
			     const struct run *run, int socket)
{
	static const struct feed_handlers handlers = { .changed = on_change };
	struct termios raw = session->modes;

	cfmakeraw(&raw);
	session->is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
	fd_close(&session->theirs[0]);
	fd_close(&session->theirs[1]);
	fd_set_nonblocking(session->ours[0]);
	fd_set_nonblocking(session->ours[1]);
	str_copy(session->feed.snapshot.run.id, RUN_ID_SIZE, run->id);
	feed_open(&session->feed, &session->loop, client, socket, &handlers, session);
	pump_open(&session->keys, &session->loop, stdio_reopen(STDIN_FILENO, O_RDONLY),
		  fd_take(&session->ours[0]), on_keys_done, session);
	pump_open(&session->screen, &session->loop, fd_take(&session->ours[1]),
		  stdio_reopen(STDOUT_FILENO, O_WRONLY), on_change, session);
	session->typing = (struct typing){ &session->keys.to, client, .tell = tell,
					   .context = session, .has_next = run_has_agent(run) };
	if (run->plan.agent && plan_promises(&run->plan)->files && !session->request)
		session->typing.agents_run = session->feed.snapshot.run.id;
	typing_open(&session->typing, &session->loop);
	session->keys.tap = scan_keys;
	session->screen.tap = scan_output;

	scoped_free char *name = text_inert(run->plan.name);
	scoped_free char *title = xasprintf(TITLE_SAVE TITLE_ATTACHED, name);
	say(session, title);
	session->all = stream_open(client, &session->loop, (struct stream_wants){ .alerts = true },
				   on_update, session);
}

static void restore_terminal(const struct session *session, const struct run *run)
{
	scoped_buf struct buf codes = { 0 };

	buf_puts(&codes, session->has_title ? TITLE_RESTORE : "");
	buf_puts(&codes, TITLE_RESTORE);
	if (run_is_live(run) || run->status.end_reason != END_EXIT ||
	    modes_are_unusual(&session->switched))
		modes_spell_reset(&session->switched, &codes);
	/* What the run had drawn below its cursor would lie in the way of whatever comes next. */
	buf_puts(&codes, session->leaving == LEFT_BY_KEY || session->leaving == LEFT_FOR_NEXT ?
				 "\r\n\033[J" :
				 "");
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
	typing_close(&session->typing);
	pump_close(&session->keys);
	pump_close(&session->screen);
	feed_close(&session->feed);
	stream_close(session->all);
	strv_free(&session->needy);
	settings_free(&session->settings);
	signals_close(&session->signals);
	loop_close(&session->loop);
	return served ? (int)session->leaving : -1;
}

int terminal_launch(struct client *client, void (*notice)(void *context, const char *text),
		    struct run *run, struct error *err)
{
	struct session session;

	if (prepare(&session, err) < 0)
		return finish(&session, false, run, err);

	struct launch launch = { &run->plan,
				 .output = session.theirs[1],
				 .errors = -1,
				 .input = session.theirs[0],
				 .window = stdio_window(STDOUT_FILENO),
				 .notice = notice };
	int socket = client->ops->launch(client, &launch, run->id, err);
	if (socket >= 0)
		connect_terminal(&session, client, run, socket);
	return finish(&session, socket >= 0, run, err);
}

static void restore_screen(struct session *session, const struct client *client, const char *id,
			   int64_t position)
{
	scoped_buf struct buf codes = { 0 };
	scoped_recording struct recording *recording = recording_open(client, id, NULL, IGNORED);

	if (position > 0 && client->ops->await_records)
		client->ops->await_records(client, id, IGNORED);
	if (position > 0)
		render_codes(recording, position, stdio_window(STDOUT_FILENO), &codes);
	outlet_write(&session->screen.to, codes.data,
		     scan_output(session, codes.data, codes.length));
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
	connect_terminal(session, client, run, fd_take(&socket));
	session->is_new = !session->request;
	if (session->request)
		say(session,
		    "paddock: the host command's own terminal, never recorded; Ctrl-] leaves\r\n");
	else
		restore_screen(session, client, run->id, json_get_int(answer.body, "position", 0));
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
