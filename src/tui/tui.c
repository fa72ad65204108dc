#include "paddock/tui/tui.h"

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/proc.h"
#include "paddock/base/user.h"
#include "paddock/tui/parts.h"
#include "paddock/tui/screen.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define FRAME_MS 30
#define MESSAGE_MS (6 * SECOND_MS)
#define RING_EVERY_MS (5 * SECOND_MS)

void tui_say(struct tui *tui, enum role role, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(tui->message, sizeof(tui->message), format, args);
	va_end(args);
	tui->message_role = role;
	tui->message_until_ms = clock_awake_ms() + MESSAGE_MS;
}

void tui_open_dialog(struct tui *tui, const struct dialog_kind *kind, void *dialog)
{
	if (tui->dialog_kind)
		tui->dialog_kind->free(tui->dialog);
	tui->dialog_kind = kind;
	tui->dialog = dialog;
}

void tui_select_run(struct tui *tui, const char *id)
{
	str_copy(tui->run, sizeof(tui->run), id);
	tui->host_command[0] = '\0';
}

void tui_redraw_in(struct tui *tui, int64_t delay_ms)
{
	timer_hasten(&tui->redraw, delay_ms);
}

static void read_clocks(struct tui *tui)
{
	tui->wall_ms = clock_wall_ms();
	tui->awake_ms = clock_awake_ms();
}

static void draw(void *context)
{
	struct tui *tui = context;

	read_clocks(tui);
	timer_start(&tui->redraw, SECOND_MS - tui->wall_ms % SECOND_MS);
	runs_settle_selection(tui);
	frame_draw(tui, screen_begin_frame());
	screen_end_frame();
}

static void on_change(void *context)
{
	tui_redraw_in(context, FRAME_MS);
}

static void on_asked(void *context)
{
	struct tui *tui = context;

	if (tui->rang_ms && clock_awake_ms() - tui->rang_ms < RING_EVERY_MS)
		return;
	tui->rang_ms = clock_awake_ms();
	screen_ring();
}

static void handle_key(struct tui *tui, struct key key)
{
	read_clocks(tui);
	tui->message_until_ms = 0;
	/* With nothing in view, nothing may be decided. */
	if (tui->is_too_small && key.code != PRESS_ESCAPE && key.code != 'q' &&
	    key.code != CONTROL('C'))
		return;
	if (key.code == CONTROL('L') && !key.is_pasted) {
		screen_refit();
	} else if (tui->dialog_kind) {
		if (key.code == CONTROL('C') && !key.is_pasted)
			key.code = PRESS_ESCAPE;
		if (!tui->dialog_kind->key(tui, tui->dialog, key))
			tui_open_dialog(tui, NULL, NULL);
	} else if (!key.is_pasted) {
		actions_handle(tui, key);
	}
}

static void on_keyboard(void *context)
{
	struct tui *tui = context;
	struct pollfd line = { .fd = STDIN_FILENO };
	struct key key;

	/* What was typed before a hang-up is not acted on: nobody is there to see the result. */
	if (poll(&line, 1, 0) > 0) {
		tui->status = STATUS_SIGNAL_BASE + SIGHUP;
		loop_stop(&tui->loop);
	}
	while (!tui->loop.stopped && screen_read_key(&key))
		handle_key(tui, key);
	tui_redraw_in(tui, 0);
}

static void on_signal(void *context, int number)
{
	struct tui *tui = context;

	if (number == SIGWINCH || number == SIGCONT) {
		screen_refit();
	} else if (number == SIGTSTP) {
		screen_suspend();
	} else {
		tui->status = STATUS_SIGNAL_BASE + number;
		loop_stop(&tui->loop);
	}
	tui_redraw_in(tui, 0);
}

static int show(struct tui *tui, struct error *err)
{
	static const struct board_handlers handlers = { on_change, on_asked };

	if (screen_open(&tui->canvas, err) < 0)
		return -1;
	proc_raise_fd_limit();
	timer_init(&tui->redraw, &tui->loop, draw, tui);
	watch_open(&tui->keyboard, &tui->loop, fd_dup(STDIN_FILENO), on_keyboard, tui);
	watch_want(&tui->keyboard, EPOLLIN);
	board_open(&tui->board, tui->client, &tui->loop, &handlers, tui);
	draw(tui);

	int result = loop_run(&tui->loop, err);
	tui_open_dialog(tui, NULL, NULL);
	output_close(&tui->output);
	board_close(&tui->board);
	watch_close(&tui->keyboard);
	screen_close();
	return result < 0 ? -1 : tui->status;
}

int tui_run(struct client *client, const struct tui_options *options, struct error *err)
{
	static const int handled[] = { SIGWINCH, SIGCONT, SIGTSTP, SIGINT,
				       SIGTERM,	 SIGHUP,  SIGQUIT, 0 };
	struct tui tui = { .client = client, .output.playback = PLAYBACK_INIT };
	const char *theme = options->theme ? options->theme : user_getenv("PADDOCK_THEME");
	int result = -1;

	if (theme_load(&tui.canvas.theme, theme ? theme : "dark", err) < 0 ||
	    loop_open(&tui.loop, err) < 0)
		return -1;
	tui_select_run(&tui, options->selected ? options->selected : "");
	if (options->warning)
		tui_say(&tui, ROLE_WAITING, "%s", options->warning);
	if (signals_open(&tui.signals, &tui.loop, handled, on_signal, &tui, err) == 0)
		result = show(&tui, err);
	signals_close(&tui.signals);
	loop_close(&tui.loop);
	return result;
}
