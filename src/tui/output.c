#include "paddock/tui/parts.h"

#include <stdio.h>

#define FOLLOW_BYTES (128 * KIB)
#define HISTORY_BYTES (512 * KIB)
#define HISTORY_ROWS 2000

void output_close(struct output_view *view)
{
	term_free(TAKE(view->term));
	playback_close(&view->playback);
}

/*
 * Following, a pty's output is played at the size that the run has. Scrolled, it is played into a
 * terminal tall enough to hold the history, and then stands still.
 */
static struct window window_for(const struct output_view *view, const struct run *run)
{
	struct window own = run->plan.pty ? playback_window(&view->playback) : (struct window){ 0 };
	struct window window = own.columns ? own :
					     (struct window){ (uint16_t)view->area.width,
							      (uint16_t)(view->area.height + 1) };

	if (view->is_scrolled)
		window.rows = HISTORY_ROWS;
	return window;
}

static void play(struct output_view *view, bool from_line_start)
{
	char chunk[32768];
	int64_t skipped;

	for (int64_t total = 0; total <= HISTORY_BYTES;) {
		ssize_t got = playback_read(&view->playback, chunk, sizeof(chunk), &skipped);
		const char *line = from_line_start ? memchr(chunk, '\n', (size_t)got) : NULL;
		const char *start = line ? line + 1 : chunk;
		static const char gap[] = "\r\n\033[m[some output was not kept]\r\n";

		if (got == 0)
			return;
		if (skipped > 0 && !from_line_start)
			term_feed(view->term, gap, strlen(gap));
		term_feed(view->term, start, (size_t)(chunk + got - start));
		from_line_start = false;
		total += got;
	}
}

static void restart(struct tui *tui, const struct run *run, struct window window)
{
	struct output_view *view = &tui->output;
	int64_t start = playback_end(&view->playback) -
			(view->is_scrolled ? HISTORY_BYTES : FOLLOW_BYTES);

	playback_seek(&view->playback, MAX(start, 0));
	term_free(view->term);
	view->term = term_new(window.columns, window.rows, run->plan.pty);
	view->window = window;
	play(view, start > 0);
}

static void catch_up(struct tui *tui, const struct run *run)
{
	struct output_view *view = &tui->output;
	struct error gone;

	if (!str_eq(view->run, run->id)) {
		output_close(view);
		*view = (struct output_view){ .area = view->area };
		str_copy(view->run, sizeof(view->run), run->id);
		playback_open(&view->playback, client_open_folder(tui->client, run->id, &gone), 0);
	}

	struct window window = window_for(view, run);
	int64_t behind = run->status.output_bytes - view->playback.position;

	if (!view->term || window.columns != view->window.columns ||
	    window.rows != view->window.rows || (behind > FOLLOW_BYTES && !view->is_scrolled))
		restart(tui, run, window);
	else if (behind > 0 && !view->is_scrolled)
		play(view, false);
}

static void draw_grid(struct tui *tui, struct term_grid grid)
{
	struct output_view *view = &tui->output;
	int hidden_rows = MAX(grid.used_rows - view->area.height, 0);

	view->back = MIN(view->back, hidden_rows);
	view->left = CLAMP(view->left, 0, grid.columns - view->area.width);
	for (int y = 0; y < MIN(view->area.height, grid.used_rows); y++) {
		const struct term_cell *row = grid.cells + (size_t)(hidden_rows - view->back + y) *
								   (size_t)grid.columns;
		struct pen pen = pen_at(&tui->canvas, view->area, y);

		for (int x = view->left; x < grid.columns && pen.x < pen.right; x++)
			pen_cell(&pen, &row[x]);
	}
}

static void draw_risks(const struct tui *tui, const struct run *run)
{
	struct rect area = tui->output.area;
	struct pen pen = pen_at(&tui->canvas,
				(struct rect){ area.x, area.y + area.height, area.width, 1 }, 0);
	scoped_free char *list = strv_join(&run->risky_changes, ", ");

	pen_printf(&pen, ROLE_WAITING, "Changed, and your tools may run: %s", list);
}

static void draw(struct tui *tui, struct rect area, enum role border)
{
	const struct board_run *entry = board_find(&tui->board, tui->run);
	struct output_view *view = &tui->output;

	view->area = canvas_box(&tui->canvas, area, "2 Output", NULL, border);
	if (!entry)
		return;

	const struct run *run = run_of(entry);
	scoped_free char *title = xasprintf("2 Output: %s%s",
					    plan_has_walls(&run->plan) ? "" : "UNSANDBOXED ",
					    run->plan.name);
	char note[UNIT_TEXT_SIZE] = "following";

	/* Its last row is for what the run has left behind. */
	view->area.height -= run->risky_changes.count > 0;
	catch_up(tui, run);
	if (view->is_scrolled)
		str_copy(note, sizeof(note), "scrolled; f follows");
	else if (!run_is_live(run))
		snprintf(note, sizeof(note), "exit %d", run->status.exit_code);
	canvas_box(&tui->canvas, area, title, note, border);
	draw_grid(tui, term_grid(view->term));
	if (run->risky_changes.count > 0)
		draw_risks(tui, run);
	if (view->playback.position == 0) {
		struct pen pen = pen_at(&tui->canvas, view->area, 0);

		pen_text(&pen, ROLE_DIM,
			 run_is_live(run) ? "No output yet." : "It printed nothing.");
	}
}

void output_follow(struct tui *tui)
{
	tui->output.is_scrolled = false;
	tui->output.back = 0;
}

void output_pan(struct tui *tui, int columns)
{
	tui->output.left = MAX(tui->output.left + columns, 0);
}

static void move(struct tui *tui, int rows)
{
	struct output_view *view = &tui->output;

	view->back = CLAMP(view->back - rows, 0, HISTORY_ROWS);
	view->is_scrolled = view->back > 0;
}

const struct pane pane_output = { draw, move, runs_open_selected };
