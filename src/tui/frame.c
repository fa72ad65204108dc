/* The frame: the loop, the stack of views, and the lines above and below them. */
#include "frame.h"
#include "tally.h"

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/signals.h"
#include "paddock/base/user.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#define REDRAW_MS 30
#define SLICE_MS 4
#define LOOK_AGAIN_MS 200
#define COPY_MAX_BYTES 100000
#define MESSAGE_MS (6 * SECOND_MS)

enum { LEAST_COLUMNS = 40, LEAST_ROWS = 10, ROOMY_COLUMNS = 100 };

struct open_view {
	const struct view_kind *kind;
	void *state;
	struct binding *bindings;
	char run[RUN_ID_SIZE]; /* its subject's, or "" */
	struct open_view *below;
};

struct frame {
	struct client *client;
	struct frame_options options;
	struct loop loop;
	struct signals signals;
	struct watch keyboard;
	struct timer redraw, work;
	int64_t wall_ms, awake_ms, drawn_ms, pressed_ms;
	int64_t returned_ms; /* to the terminal, by the wall clock */
	struct settings settings;
	char *theme;
	struct board board;
	bool is_too_small;
	int status;

	struct open_view *view; /* the one on top */
	const struct dialog_kind *dialog_kind;
	void *dialog;
	const struct dialog_kind *next_kind; /* of one that waits for that to close */
	void *next_dialog;
	json_object *drafts;

	char message[FRAME_MESSAGE_SIZE];
	enum role message_role;
	int64_t message_until_ms;
};

struct client *frame_client(const struct frame *frame)
{
	return frame->client;
}

struct loop *frame_loop(struct frame *frame)
{
	return &frame->loop;
}

struct board *frame_board(struct frame *frame)
{
	return &frame->board;
}

const struct settings *frame_settings(const struct frame *frame)
{
	return &frame->settings;
}

int64_t frame_wall_ms(const struct frame *frame)
{
	return frame->wall_ms;
}

int64_t frame_awake_ms(const struct frame *frame)
{
	return frame->awake_ms;
}

int64_t frame_pressed_ms(const struct frame *frame)
{
	return frame->pressed_ms;
}

void frame_leave_terminal(struct frame *frame)
{
	static const char clear[] = "\033[H\033[2J";

	(void)frame;
	screen_leave();
	fd_write_all(STDOUT_FILENO, clear, strlen(clear));
}

void frame_return_to_terminal(struct frame *frame)
{
	screen_return();
	frame->returned_ms = clock_wall_ms();
}

void frame_say(struct frame *frame, enum role role, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(frame->message, sizeof(frame->message), format, args);
	va_end(args);
	frame->message_role = role;
	frame->message_until_ms = clock_awake_ms() + MESSAGE_MS;
}

void frame_say_notice(void *frame, const char *text)
{
	frame_say(frame, ROLE_WAITING, "%s", text);
	frame_draw_now(frame);
}

void frame_redraw_in(struct frame *frame, int64_t delay_ms)
{
	timer_hasten(&frame->redraw, delay_ms);
}

void frame_redraw(void *frame)
{
	frame_redraw_in(frame, 0);
}

void frame_copy(struct frame *frame, const char *text)
{
	size_t length = strlen(text);

	if (length == 0 || length > COPY_MAX_BYTES) {
		frame_say(frame, ROLE_TEXT,
			  length ? "That is more than terminals will copy." :
				   "There is nothing to copy.");
		return;
	}
	screen_copy(text);
	frame_say(frame, ROLE_TEXT, "Copied, if the terminal allows it: %.*s",
		  (int)strcspn(text, "\n"), text);
}

/* One that cannot be read is named, and passed over at the next press. */
void frame_next_theme(void *context, struct keystroke key)
{
	struct frame *frame = context;
	scoped_strv struct strv names = { 0 };
	struct error err;

	(void)key;
	theme_list(&names);

	int present = str_index((const char *const *)names.items, names.count, frame->theme);
	str_replace(&frame->theme, names.items[(size_t)(present + 1) % names.count]);
	if (canvas_load_theme(frame->theme, &err) < 0)
		frame_say(frame, ROLE_BAD, "%s", err.text);
	else
		frame_say(frame, ROLE_TEXT, "Theme: %s (\"theme\" in settings.json keeps it)",
			  frame->theme);
}

void frame_open_dialog(struct frame *frame, const struct dialog_kind *kind, void *dialog)
{
	if (frame->dialog_kind && frame->dialog_kind->free)
		frame->dialog_kind->free(frame->dialog);
	frame->dialog_kind = kind;
	frame->dialog = dialog;
	if (!kind && frame->next_kind)
		frame_open_dialog(frame, TAKE(frame->next_kind), frame->next_dialog);
}

void frame_open_dialog_later(struct frame *frame, const struct dialog_kind *kind, void *dialog)
{
	if (frame->next_kind)
		frame->next_kind->free(frame->next_dialog);
	frame->next_kind = kind;
	frame->next_dialog = dialog;
	if (!frame->dialog_kind)
		frame_open_dialog(frame, NULL, NULL);
}

bool frame_has_dialog(const struct frame *frame)
{
	return frame->dialog_kind != NULL;
}

json_object *frame_drafts(struct frame *frame)
{
	return frame->drafts;
}

void frame_keep_draft(struct frame *frame, const char *name, const char *text)
{
	const char *kept = json_get_string(frame->drafts, name, "");
	scoped_free char *both = xasprintf("%s%s%s", kept, *kept && *text ? "\n" : "", text);

	json_set_string(frame->drafts, name, both);
}

/* A copy of the table, with the openers in the place of OPENER_BINDINGS. */
static struct binding *expand_bindings(const struct frame *frame, const struct binding *row)
{
	struct buf table = { 0 };

	for (; row->shown; row++) {
		if (*row->shown) {
			buf_append(&table, row, sizeof(*row));
			continue;
		}
		for (const struct view_kind *const *kind = frame->options.views; *kind; kind++) {
			struct binding opener = (*kind)->opener;

			opener.act = row->act;
			if (opener.shown)
				buf_append(&table, &opener, sizeof(opener));
		}
	}
	buf_append(&table, row, sizeof(*row));
	return (void *)table.data;
}

static void close_view(struct frame *frame)
{
	struct open_view *view = frame->view;

	frame->view = view->below;
	view->kind->close(view->state);
	free(view->state);
	free(view->bindings);
	free(view);
}

int frame_open_view(struct frame *frame, const char *name, const struct view_subject *subject,
		    struct error *err)
{
	const struct view_kind *const *kind = frame->options.views;

	while (*kind && !str_eq((*kind)->name, name))
		kind++;
	if (!*kind)
		return error_set(err, "there is no view \"%s\"", name);

	struct open_view *view = NEW(struct open_view, *kind, xcalloc(1, (*kind)->size),
				     expand_bindings(frame, (*kind)->bindings),
				     .below = frame->view);

	str_copy(view->run, sizeof(view->run), subject->run ? subject->run : "");
	frame->view = view;
	if ((*kind)->open(view->state, frame, subject, err) == 0)
		return 0;
	close_view(frame);
	return -1;
}

void frame_show(struct frame *frame, const char *name, const struct view_subject *subject)
{
	struct error err;

	if (frame_open_view(frame, name, subject, &err) < 0)
		frame_say(frame, ROLE_BAD, "%s", err.text);
}

static bool binding_has_key(const struct binding *binding, struct keystroke key)
{
	for (size_t i = 0; key.code != 0 && i < ARRAY_LEN(binding->keys); i++)
		if (binding->keys[i] == key.code)
			return true;
	return false;
}

const struct view_kind *frame_view_for(const struct frame *frame, struct keystroke key)
{
	const struct view_kind *const *kind = frame->options.views;

	while (*kind && !binding_has_key(&(*kind)->opener, key))
		kind++;
	return *kind;
}

static void close_all(struct frame *frame)
{
	while (frame->dialog_kind || frame->view) {
		if (frame->dialog_kind)
			frame_open_dialog(frame, NULL, NULL);
		else
			close_view(frame);
	}
}

bool frame_go_back(struct frame *frame)
{
	if (!frame->view->below)
		return false;
	close_view(frame);
	return true;
}

const struct binding *frame_bindings(const struct frame *frame)
{
	return frame->view->bindings;
}

static void draw_too_small(struct rect screen, int waiting)
{
	struct pen pen = pen_at(screen, 0);

	pen_printf(&pen, waiting ? ROLE_ALARM : ROLE_TEXT, "%d waiting", waiting);
	pen = pen_at(screen, 1);
	pen_printf(&pen, ROLE_DIM, "paddock needs %dx%d", LEAST_COLUMNS, LEAST_ROWS);
}

/* A pair of keys is shown as one hint. */
static void draw_hint(struct pen *pen, const struct binding *action)
{
	bool is_pair = action->shown[1] == ' ' && strcspn(action->shown + 2, " ") == 1;
	scoped_free char *keys = xstrndup(action->shown, is_pair ? 3 : strcspn(action->shown, " "));

	pen_hint(pen, keys, action->hint, true);
}

static void draw_hints(const struct frame *frame, struct pen *pen)
{
	bool is_roomy = pen->right >= ROOMY_COLUMNS;
	const char *always = is_roomy ? ": find  ? help  q quit" : "? help  q quit";
	const struct open_view *view = frame->view;
	struct pen end = *pen;

	end.x = pen->right - (int)strlen(always);
	pen->right = end.x - 2;
	if (is_roomy)
		pen_hint(&end, ":", "find", true);
	pen_hint(&end, "?", "help", true);
	pen_hint(&end, "q", view->below ? "back" : "quit", true);
	if (view->kind->draw_hints && !view->kind->draw_hints(view->state, pen))
		return;
	for (const struct binding *binding = view->bindings; binding->hint; binding++)
		draw_hint(pen, binding);
}

static void draw_all(struct frame *frame, struct rect screen)
{
	struct tally tally = tally_of(&frame->board);
	struct rect inset = rect_inset(screen), body = rect_rows(screen, 1, screen.height - 2);
	struct pen bottom = pen_at(inset, screen.height - 1);
	scoped_free char *title = tally_title(&tally);

	screen_set_title(title);
	frame->is_too_small = screen.width < LEAST_COLUMNS || screen.height < LEAST_ROWS;
	if (frame->is_too_small) {
		draw_too_small(screen, tally.waiting);
		return;
	}
	tally_draw(&tally, pen_at(inset, 0), frame->wall_ms);
	canvas_set_backdrop(frame->dialog_kind && !frame->dialog_kind->is_a_line);
	frame->view->kind->draw(frame->view->state, body);
	canvas_set_backdrop(false);
	if (frame->dialog_kind)
		frame->dialog_kind->draw(frame->dialog, body);
	else if (frame->awake_ms < frame->message_until_ms && *frame->message)
		pen_text(&bottom, frame->message_role, frame->message);
	else
		draw_hints(frame, &bottom);
}

static void read_clocks(struct frame *frame)
{
	frame->wall_ms = clock_wall_ms();
	frame->awake_ms = clock_awake_ms();
}

void frame_draw_now(void *context)
{
	struct frame *frame = context;

	read_clocks(frame);
	frame->drawn_ms = frame->awake_ms;
	timer_start(&frame->redraw, SECOND_MS - frame->wall_ms % SECOND_MS);
	draw_all(frame, screen_begin_frame());
	screen_end_frame();
}

/* Whatever takes long is done here, a slice at a time, between keys. */
static void work(void *context)
{
	struct frame *frame = context;
	struct board *board = &frame->board;
	const struct open_view *view = frame->view;
	int64_t deadline_ms = clock_awake_ms() + SLICE_MS, changes = board->denials.changes;
	enum work_state state = view->kind->work ? view->kind->work(view->state, deadline_ms) :
						   WORK_DONE;

	if (board->log_count > 0)
		state = board_read_logs(board, deadline_ms) ? WORK_BUSY : MAX(state, WORK_WAITING);
	if (board->denials.changes != changes)
		frame_redraw_in(frame, REDRAW_MS);
	if (state != WORK_DONE)
		timer_start(&frame->work, state == WORK_BUSY ? 0 : LOOK_AGAIN_MS);
}

/* Unless it is watched, what is routine waits for the redraw that each second brings anyway. */
static void on_change(void *context, const struct run *routine)
{
	struct frame *frame = context;
	const struct open_view *view = frame->view;

	if (!routine || (view->kind->is_watching ? view->kind->is_watching(view->state, routine) :
						   str_eq(view->run, routine->id)))
		frame_redraw_in(frame, MAX(frame->drawn_ms + REDRAW_MS - clock_awake_ms(), 1));
}

/* What came while the user was attached to a run has rung there. */
static void on_alert(void *context, const struct run *run, const char *text, int64_t at_ms)
{
	struct frame *frame = context;
	scoped_buf struct buf codes = { 0 };
	struct error err;

	if (at_ms < frame->returned_ms)
		return;
	if (run->plan.machine &&
	    board_run_notice_command(&frame->board, &frame->settings, run, text, &err) < 0)
		frame_say(frame, ROLE_BAD, "noticeCommand: %s", err.text);
	settings_spell_notice(&frame->settings, text, &codes);
	screen_send(buf_text(&codes));
}

static const struct binding *find_binding(const struct binding *table, struct keystroke key)
{
	while (table->shown && !binding_has_key(table, key))
		table++;
	return table->shown ? table : NULL;
}

/* The action may close the view, and with it the table. */
void frame_act(struct frame *frame, struct keystroke key)
{
	const struct binding *own = find_binding(frame->view->bindings, key);
	const struct binding *common = find_binding(frame->options.bindings, key);

	if (own && own->act == GO_BACK)
		frame_go_back(frame);
	else if (own)
		own->act(frame->view->state, key);
	else if (common)
		common->act(frame, key);
}

void frame_press(struct frame *frame, struct keystroke key)
{
	read_clocks(frame);
	frame->message_until_ms = 0;
	frame->pressed_ms = frame->awake_ms;
	/* With nothing in view, nothing may be decided. */
	if (frame->is_too_small && key.code != PRESS_ESCAPE && key.code != 'q' &&
	    key.code != CONTROL('C'))
		return;
	if (key.code == CONTROL('L') && !key.is_pasted) {
		screen_refit();
	} else if (frame->dialog_kind) {
		if (key.code == CONTROL('C') && !key.is_pasted)
			key.code = PRESS_ESCAPE;
		if (!frame->dialog_kind->key(frame->dialog, key))
			frame_open_dialog(frame, NULL, NULL);
	} else if (!key.is_pasted) {
		frame_act(frame, key);
	}
}

static void on_keyboard(void *context)
{
	struct frame *frame = context;
	struct pollfd line = { .fd = STDIN_FILENO };
	struct keystroke key;

	/* What was typed before a hang-up is not acted on: nobody is there to see the result. */
	if (poll(&line, 1, 0) > 0) {
		frame->status = STATUS_SIGNAL_BASE + SIGHUP;
		loop_stop(&frame->loop);
	}
	/* A key that was typed ahead finds done what the one before started, if that is quick. */
	for (int64_t late_ms = clock_awake_ms() + REDRAW_MS;
	     !frame->loop.stopped && screen_read_key(&key);) {
		if (key.code != 0)
			frame_press(frame, key);
		if (clock_awake_ms() < late_ms)
			work(frame);
	}
	timer_hasten(&frame->work, 0);
	if (!frame->loop.stopped)
		frame_draw_now(frame);
}

static void on_signal(void *context, int number)
{
	struct frame *frame = context;

	if (number == SIGWINCH || number == SIGCONT) {
		screen_refit();
	} else if (number == SIGTSTP) {
		screen_suspend();
	} else {
		frame->status = STATUS_SIGNAL_BASE + number;
		loop_stop(&frame->loop);
	}
	frame_redraw_in(frame, 0);
}

/* If stdin has brought a log, the keys come from the terminal all the same. */
static int find_keyboard(struct error *err)
{
	scoped_fd int terminal = isatty(STDIN_FILENO) ? -1 : open("/dev/tty", O_RDWR | O_CLOEXEC);

	if (!isatty(STDIN_FILENO) && (terminal < 0 || dup2(terminal, STDIN_FILENO) < 0))
		return error_errno(err, "cannot read keys from the terminal");
	return 0;
}

int frame_run(struct frame *frame, struct error *err)
{
	static const int handled[] = { SIGWINCH, SIGCONT, SIGTSTP, SIGINT,
				       SIGTERM,	 SIGHUP,  SIGQUIT, 0 };
	bool has_mouse = frame->options.has_mouse || frame->settings.has_mouse;

	if (signals_open(&frame->signals, &frame->loop, handled, on_signal, frame, err) < 0 ||
	    find_keyboard(err) < 0 || screen_open(has_mouse, err) < 0)
		return -1;
	watch_input(&frame->keyboard, &frame->loop, fd_dup(STDIN_FILENO), on_keyboard, frame);
	frame->client->is_hurried = true;
	work(frame);
	frame_draw_now(frame);

	int result = loop_run(&frame->loop, err);
	close_all(frame);
	watch_close(&frame->keyboard);
	screen_close();
	return result < 0 ? -1 : frame->status;
}

static int load_look(struct frame *frame, struct error *err)
{
	const char *named = frame->options.theme ? frame->options.theme :
						   user_getenv("PADDOCK_THEME");

	if (settings_load(&frame->settings, err) < 0)
		return -1;

	const char *usual = frame->settings.theme ? frame->settings.theme : "dark";
	frame->theme = xstrdup(named ? named : usual);
	if (canvas_load_theme(frame->theme, err) == 0)
		return 0;
	return named || !frame->settings.theme ? -1 : error_context(err, "settings.json");
}

static int open_board(struct frame *frame, struct error *err)
{
	static const struct board_handlers handlers = { on_change, on_alert };
	const struct strv *paths = frame->options.followed;

	board_open(&frame->board, frame->client, &frame->loop, frame->options.most_ended, &handlers,
		   frame);
	for (size_t i = 0; paths && i < paths->count; i++) {
		if (board_follow(&frame->board, paths->items[i], err) < 0)
			return -1;
		if (frame->board.logs[i].reader.fd < 0)
			frame_say(frame, ROLE_WAITING, "%s does not exist yet, and is waited for.",
				  paths->items[i]);
	}
	return 0;
}

struct frame *frame_new(struct client *client, const struct frame_options *options,
			struct error *err)
{
	struct frame *frame = NEW(struct frame, client, *options, .loop.epoll = -1,
				  .drafts = json_object_new_object());

	proc_raise_fd_limit();
	timer_init(&frame->redraw, &frame->loop, frame_draw_now, frame);
	timer_init(&frame->work, &frame->loop, work, frame);
	if (loop_open(&frame->loop, err) == 0 && load_look(frame, err) == 0 &&
	    open_board(frame, err) == 0)
		return frame;
	frame_free(frame);
	return NULL;
}

void frame_free(struct frame *frame)
{
	close_all(frame);
	board_close(&frame->board);
	settings_free(&frame->settings);
	free(frame->theme);
	json_object_put(frame->drafts);
	signals_close(&frame->signals);
	loop_close(&frame->loop);
	free(frame);
}
