/* The pane that shows the selected run's screen, and searches what has scrolled off it. */
#include "paddock/logview/runfacts.h"
#include "pane.h"
#include "viewport.h"

#define PAN_COLUMNS 20

struct output_pane {
	struct pane base;      /* its filter has only a text, which is what is sought */
	char run[RUN_ID_SIZE]; /* that the rest is about */
	bool has_not_started;  /* so it has no recording yet */
	struct renderer renderer;
	int64_t position;
	struct recording *recording; /* or NULL */
	bool is_scrolled, is_unwrapped;
	int back, left;	 /* rows above where following would be, and columns from the start */
	int match;	 /* its line, or -1 */
	int search_step; /* of a search that is due; or 0 */
};

/* Another machine's output comes apart from the news of it. */
static int64_t find_end(const struct output_pane *pane, const struct run *run)
{
	return run->plan.machine ? recording_end(pane->recording) : run->status.output_bytes;
}

/* Scrolled or searched, it stands still, and has the lines that have left the screen. */
static void catch_up(struct output_pane *pane, const struct run *run)
{
	if (!str_eq(pane->run, run->id) || pane->has_not_started != run_has_not_started(run)) {
		recording_close(&pane->recording);
		renderer_close(&pane->renderer);
		filter_clear(&pane->base.filter);
		*pane = (struct output_pane){ pane->base, .is_unwrapped = pane->is_unwrapped,
					      .has_not_started = run_has_not_started(run) };
		str_copy(pane->run, sizeof(pane->run), run->id);
		pane->recording = recording_open(frame_client(pane->base.frame), run->id, NULL,
						 IGNORED);
		renderer_open(&pane->renderer, frame_loop(pane->base.frame), pane->recording,
			      frame_redraw, pane->base.frame);
	}
	pane->position = pane->is_scrolled ? pane->position : find_end(pane, run);

	struct shot shot = viewport_shot(run, pane->position, pane->base.area, !pane->is_unwrapped);
	shot.has_history = pane->is_scrolled;
	if (pane->position > 0)
		renderer_want(&pane->renderer, shot);
}

/* Searches round from the line of the last match, and brings what it finds into view. */
static void search(struct output_pane *pane, int natural_top)
{
	const struct picture *picture = &pane->renderer.picture;
	int count = picture->shape.count, step = pane->search_step, end;
	int from = pane->match < 0 ? count : pane->match;

	pane->search_step = 0;
	pane->match = -1;
	for (int i = 1; i <= count && pane->match < 0; i++) {
		int line = (from + step * i + count) % count;
		int column = viewport_find(picture, line, pane->base.filter.text, 0, &end);

		if (column < 0)
			continue;
		pane->match = line;
		pane->back = natural_top - (line - pane->base.area.height / 2);
		pane->left = end > pane->base.area.width ? column - pane->base.area.width / 2 : 0;
	}
}

static int settle_top(struct output_pane *pane)
{
	const struct picture *picture = &pane->renderer.picture;
	int natural_top = viewport_top(picture, pane->base.area.height);
	bool is_current = pane->renderer.shown.has_history == pane->is_scrolled;

	if (pane->base.filter.text && pane->search_step && is_current)
		search(pane, natural_top);

	int top = CLAMP(natural_top - pane->back, 0,
			picture_used(picture) - pane->base.area.height);
	if (is_current)
		pane->back = natural_top - top;
	pane->left = CLAMP(pane->left, 0, picture->shape.columns - pane->base.area.width);
	return top;
}

static char *describe_search(const struct output_pane *pane)
{
	const struct picture *picture = &pane->renderer.picture;
	int count = 0, rank = 0, end;

	for (int i = 0; i < picture->shape.count; i++) {
		count += viewport_find(picture, i, pane->base.filter.text, 0, &end) >= 0;
		rank = i == pane->match ? count : rank;
	}
	if (count > 0)
		return xasprintf("match %d of %d; n N", rank, count);
	return xstrdup(pane->search_step ? "searching" : "no match");
}

static char *describe(const struct output_pane *pane, const struct run *run)
{
	const struct picture_shape *shape = &pane->renderer.picture.shape;
	struct rect area = pane->base.area;
	char memory[UNIT_TEXT_SIZE];

	if (pane->base.filter.text)
		return describe_search(pane);
	if (pane->is_scrolled)
		return xstrdup("scrolled; f follows");
	if (run_has_not_started(run))
		return xstrdup(run_state_word(run));
	if (!run_is_live(run))
		return xasprintf("exit %d", run->status.exit_code);
	if (shape->is_alternate && (shape->columns > area.width || shape->rows > area.height))
		return xasprintf("part of %dx%d; + zooms", shape->columns, shape->rows);
	/* The list may have no room for these beside what agents say. */
	if (run->status.agent.attention)
		return xasprintf("cpu %.0f%%, %s, following", run->status.usage.cpu_percent,
				 size_format(run->status.usage.memory, memory));
	return xstrdup("following");
}

static int count_findings(const struct run *run)
{
	return (run->destroyed.count > 0) + (run->risky_changes.count > 0);
}

static void draw_findings(const struct output_pane *pane, const struct run *run)
{
	struct rect rows = rect_rows(pane->base.area, pane->base.area.height, count_findings(run));
	struct pen first = pen_at(rows, 0), last = pen_at(rows, rows.height - 1);
	scoped_free char *destroyed = strv_join(&run->destroyed, ", ");
	scoped_free char *risky = strv_join(&run->risky_changes, ", ");

	if (*destroyed)
		pen_printf(&first, ROLE_BAD, "R rewinds the work it destroyed: %s", destroyed);
	if (*risky)
		pen_printf(&last, ROLE_WAITING, "Changed, and your tools may run: %s", risky);
}

static void draw_unstarted(const struct output_pane *pane, const struct run *run)
{
	scoped_sheet struct sheet sheet = { .width = pane->base.area.width, FACT_LABEL_WIDTH };

	run_list_outcome(run, frame_wall_ms(pane->base.frame), sheet_add_fact, &sheet);
	sheet_draw(&sheet, pane->base.area, 0);
}

static void draw(void *state, struct rect area, enum role border)
{
	struct output_pane *pane = state;
	const struct board_run *entry = board_find(pane->base.board, pane->base.selected->run);

	if (!entry) {
		canvas_box(area, "2 Output", NULL, border);
		return;
	}

	const struct run *run = run_of(entry);
	const char *mark = plan_isolation_mark(&run->plan);
	scoped_free char *title = xasprintf("2 Output: %s%s%s", mark ? mark : "", mark ? " " : "",
					    run->plan.name);

	/* Its last rows are for what the run has left behind. */
	pane->base.area.height -= count_findings(run);
	catch_up(pane, run);

	int top = pane->base.top = settle_top(pane);
	scoped_free char *note = describe(pane, run);
	canvas_box(area, title, note, border);
	viewport_draw(&pane->renderer, pane->base.area, top, pane->left, pane->base.filter.text);
	draw_findings(pane, run);
	if (run_has_not_started(run))
		draw_unstarted(pane, run);
	else if (pane->position == 0)
		canvas_text(pane->base.area, 0, ROLE_DIM,
			    run_is_live(run) ? "No output yet." : "It printed nothing.");

	struct rect margin = { area.x + 1, pane->base.area.y, 1, pane->base.area.height };
	if (pane->base.filter.text && pane->match >= 0)
		canvas_text(margin, pane->match - top, ROLE_KEY, ">");
}

/* Drops any search, and goes back to the latest output. */
static void follow(struct output_pane *pane)
{
	pane->is_scrolled = false;
	pane->back = 0;
	filter_clear(&pane->base.filter);
}

static void on_key(void *state, uint32_t code)
{
	struct output_pane *pane = state;

	if (code == 'f')
		follow(pane);
	else if (code == 'w')
		pane->is_unwrapped = !pane->is_unwrapped;
	else if (code == 'h' || code == PRESS_LEFT)
		pane->left = MAX(pane->left - PAN_COLUMNS, 0);
	else if (code == 'l' || code == PRESS_RIGHT)
		pane->left += PAN_COLUMNS;
	else if ((code == 'n' || code == 'N') && pane->base.filter.text)
		pane->search_step = code == 'n' ? -1 : 1;
	else if (code == 'N')
		frame_say(pane->base.frame, ROLE_TEXT,
			  "Nothing is being searched for; press 2 and then /.");
}

static bool is_behind(void *state, const struct run *run)
{
	const struct output_pane *pane = state;

	return str_eq(run->id, pane->base.selected->run) && find_end(pane, run) != pane->position;
}

/* A full screen has no history, and goes on while its other parts are looked at. */
static void move(void *state, int rows)
{
	struct output_pane *pane = state;

	pane->back = CLAMP(pane->back - rows, -MOVE_ALL, MOVE_ALL);
	pane->is_scrolled = pane->base.filter.text ||
			    (pane->back > 0 && !pane->renderer.picture.shape.is_alternate);
}

static int filter(void *state, const char *text, struct error *err)
{
	struct output_pane *pane = state;

	(void)err;
	if (!*text) {
		follow(pane);
		return 0;
	}
	str_replace(&pane->base.filter.text, text);
	pane->is_scrolled = true;
	pane->match = -1;
	pane->search_step = -1;
	return 0;
}

static char *copy(void *state)
{
	struct output_pane *pane = state;
	const struct picture *picture = &pane->renderer.picture;
	struct buf text = { 0 };

	for (int i = pane->base.top;
	     i < MIN(pane->base.top + pane->base.area.height, picture_used(picture)); i++) {
		picture_line_text(picture_line(picture, i), &text);
		buf_puts(&text, picture_runs_on(picture, i + 1) ? "" : "\n");
	}
	return buf_take(&text);
}

static void close_pane(void *state)
{
	struct output_pane *pane = state;

	renderer_close(&pane->renderer);
	recording_close(&pane->recording);
}

const struct pane_kind output_pane = {
	.size = sizeof(struct output_pane),
	.draw = draw,
	.move = move,
	.key = on_key,
	.copy = copy,
	.close = close_pane,
	.is_behind = is_behind,
	.filter = filter,
	.filter_hint = "text to find",
};
