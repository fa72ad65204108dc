/* The first view: four panes, their layout, and the keys that act on the selected run. */
#include "agent_dialogs.h"
#include "background.h"
#include "card.h"
#include "learning.h"
#include "paddock/client/terminal.h"
#include "pane.h"
#include "peek.h"
#include "rewinding.h"
#include "run_dialogs.h"
#include "standings.h"
#include "work_keys.h"

/* A terminal of 80 columns, in its box. */
#define USUAL_OUTPUT_COLUMNS 84

/* For the board to hear from all the keepers again, after an attach. */
#define CATCH_UP_MS 150

enum { ALL_PANES_COLUMNS = 80, ALL_PANES_ROWS = 22 };

enum pane_id { PANE_RUNS, PANE_OUTPUT, PANE_REQUESTS, PANE_BLOCKED, PANE_COUNT };

/* Each is in the file of its name. */
extern const struct pane_kind runs_pane, output_pane, requests_pane, blocked_pane;

static const struct pane_kind *const kinds[PANE_COUNT] = {
	[PANE_RUNS] = &runs_pane,
	[PANE_OUTPUT] = &output_pane,
	[PANE_REQUESTS] = &requests_pane,
	[PANE_BLOCKED] = &blocked_pane,
};

struct dashboard {
	struct frame *frame;
	struct selected_run selected;
	struct {
		char run[RUN_ID_SIZE];
		int64_t pressed_ms;
	} awaited; /* one that is to be selected once its machine tells of it, unless a key comes
		      first */
	struct pane *panes[PANE_COUNT];
	struct rect areas[PANE_COUNT]; /* empty for those that are not shown */
	enum pane_id focus;
	bool is_maximised;
	int page;	  /* rows in the pane that has the focus */
	struct buf draft; /* of a new task's prompt */
	struct standings standings;

	/* Going from each run that needs a person to the next. */
	struct strv visited; /* in this round */
	struct timer next;
	bool attaches_to_next;
};

static void select_run(void *view, const char *id)
{
	struct dashboard *dash = view;
	bool is_listed = board_find(frame_board(dash->frame), id);

	dash->selected = (struct selected_run){ 0 };
	str_copy(dash->selected.run, sizeof(dash->selected.run), id);
	str_copy(dash->awaited.run, sizeof(dash->awaited.run), is_listed ? "" : dash->selected.run);
	dash->awaited.pressed_ms = frame_pressed_ms(dash->frame);
	dash->focus = PANE_RUNS;
}

static void draw_pane(struct dashboard *dash, enum pane_id id, struct rect area)
{
	dash->areas[id] = area;
	dash->panes[id]->area = rect_inside(area);
	if (id == dash->focus)
		dash->page = MAX(area.height - 3, 1);
	kinds[id]->draw(dash->panes[id], area, id == dash->focus ? ROLE_FOCUS : ROLE_BORDER);
}

static void draw_all_panes(struct dashboard *dash, struct rect area)
{
	const struct board *board = frame_board(dash->frame);
	int waiting = 0;
	int runs_height = CLAMP(runs_pane.count_rows(dash->panes[PANE_RUNS]) + 3, 6,
				area.height * 2 / 5);
	int spare = area.width - USUAL_OUTPUT_COLUMNS, share = area.width * 2 / 5;
	int side_width = CLAMP(spare >= 34 ? MIN(share, spare) : share, 34, 64);

	for (size_t i = 0; i < board->count; i++)
		waiting += (int)run_of(board->runs[i])->status.pending;
	draw_pane(dash, PANE_RUNS, rect_take_top(&area, runs_height));
	draw_pane(dash, PANE_OUTPUT, rect_take_left(&area, area.width - side_width));
	draw_pane(dash, PANE_REQUESTS,
		  rect_take_top(&area, CLAMP(2 * waiting + 2, 4, area.height / 2)));
	draw_pane(dash, PANE_BLOCKED, area);
}

static void draw(void *view, struct rect area)
{
	struct dashboard *dash = view;

	if (*dash->awaited.run && dash->awaited.pressed_ms == frame_pressed_ms(dash->frame))
		select_run(dash, dash->awaited.run);
	/* If what was selected has gone, this selects its run instead, or else the first. */
	runs_pane.move(dash->panes[PANE_RUNS], 0);
	board_update_remarks(frame_board(dash->frame), frame_awake_ms(dash->frame));
	standings_look(&dash->standings);
	memset(dash->areas, 0, sizeof(dash->areas));
	if (dash->is_maximised || area.width < ALL_PANES_COLUMNS || area.height < ALL_PANES_ROWS)
		draw_pane(dash, dash->focus, area);
	else
		draw_all_panes(dash, area);
}

static bool draw_hints(void *view, struct pen *pen)
{
	const struct dashboard *dash = view;
	const struct board_run *entry = board_find(frame_board(dash->frame), dash->selected.run);

	if (dash->is_maximised ||
	    (dash->focus != PANE_OUTPUT && dash->panes[dash->focus]->filter.text))
		pen_hint(pen, "Esc", "back", true);
	if (!dash->is_maximised && dash->areas[(dash->focus + 1) % PANE_COUNT].width == 0)
		pen_hint(pen, "Tab", pen->right - pen->x < 40 ? "pane" : "next pane", true);
	if (dash->focus == PANE_RUNS && entry)
		work_keys_hint(run_of(entry), pen);
	if (dash->focus == PANE_BLOCKED)
		pen_hint(pen, "Y", "share or allow", true);
	if (dash->focus != PANE_OUTPUT)
		return true;
	pen_hint(pen, "a", "answer", true);
	pen_hint(pen, "/", "search", true);
	pen_hint(pen, "f", "follow", true);
	pen_hint(pen, "w", "wrap", true);
	pen_hint(pen, "h l", "pan", true);
	pen_hint(pen, "+", "zoom", true);
	return false;
}

/* A filter looks through all the older runs too. */
static enum work_state work(void *view, int64_t deadline_ms)
{
	const struct dashboard *dash = view;
	struct run_stream *stream = frame_board(dash->frame)->stream;

	(void)deadline_ms;
	if (!dash->panes[PANE_RUNS]->filter.text || stream_left_out(stream) == 0)
		return WORK_DONE;
	stream_take_more(stream, ENDED_RUNS_AT_A_TIME);
	return WORK_BUSY;
}

static bool is_watching(void *view, const struct run *run)
{
	const struct dashboard *dash = view;

	return output_pane.is_behind(dash->panes[PANE_OUTPUT], run);
}

static enum pane_id pane_under_mouse(const struct dashboard *dash)
{
	for (enum pane_id id = 0; id < PANE_COUNT; id++)
		if (screen_mouse_row(dash->areas[id]) >= 0)
			return id;
	return dash->focus;
}

static void move(void *view, struct keystroke key)
{
	struct dashboard *dash = view;
	bool is_wheel = key.code == PRESS_WHEEL_DOWN || key.code == PRESS_WHEEL_UP;
	enum pane_id id = is_wheel ? pane_under_mouse(dash) : dash->focus;

	kinds[id]->move(dash->panes[id], keystroke_movement(key, dash->page));
}

static void click(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	(void)key;
	dash->focus = pane_under_mouse(dash);

	int row = screen_mouse_row(rect_inside(dash->areas[dash->focus]));
	if (row >= 0 && kinds[dash->focus]->click)
		kinds[dash->focus]->click(dash->panes[dash->focus], row);
}

static void choose_pane(void *view, struct keystroke key)
{
	struct dashboard *dash = view;
	unsigned step = key.code == PRESS_TAB ? 1 : PANE_COUNT - 1;
	bool is_digit = key.code >= '1' && key.code <= '4';

	dash->focus = is_digit ? key.code - '1' : (dash->focus + step) % PANE_COUNT;
}

static void maximise(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	(void)key;
	dash->is_maximised = !dash->is_maximised;
}

static void tell_panes(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	for (enum pane_id id = 0; id < PANE_COUNT; id++)
		if (kinds[id]->key)
			kinds[id]->key(dash->panes[id], key.code);
}

static void attach_to_next(struct dashboard *dash)
{
	dash->attaches_to_next = true;
	strv_push_unique(&dash->visited, dash->selected.run);
	timer_start(&dash->next, CATCH_UP_MS);
}

static void attach(struct dashboard *dash, const char *request)
{
	struct client *client = frame_client(dash->frame);
	scoped_run struct run run = { 0 };
	int leaving = -1;
	struct error err;

	frame_leave_terminal(dash->frame);
	if (client->ops->load(client, dash->selected.run, &run, &err) == 0)
		leaving = terminal_attach(client, &run, request, &err);
	frame_return_to_terminal(dash->frame);
	if (leaving == LEFT_FOR_NEXT)
		attach_to_next(dash);
	else if (leaving < 0)
		frame_say(dash->frame, ROLE_BAD, "%s", err.text);
	else if (leaving == LEFT_BY_HANGUP)
		loop_stop(frame_loop(dash->frame));
	else if (leaving == LEFT_SUSPENDED)
		frame_say(dash->frame, ROLE_TEXT, "%s is suspended; Enter goes on with it.",
			  run.plan.name);
	else if (leaving == LEFT_AT_END && !request)
		frame_say(dash->frame, ROLE_TEXT, "%s has ended, with exit %d.", run.plan.name,
			  run.status.exit_code);
}

static void open_selected(void *view, struct keystroke key)
{
	struct dashboard *dash = view;
	const struct board_run *entry = board_find(frame_board(dash->frame), dash->selected.run);

	(void)key;
	if (kinds[dash->focus]->enter) {
		kinds[dash->focus]->enter(dash->panes[dash->focus]);
	} else if (entry && *dash->selected.host_command) {
		attach(dash, dash->selected.host_command);
	} else if (entry && run_is_live(run_of(entry)) && run_of(entry)->plan.pty) {
		attach(dash, NULL);
	} else if (entry) {
		dash->focus = PANE_OUTPUT;
		dash->is_maximised = true;
	}
}

static void answer(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	if (dash->focus == PANE_REQUESTS)
		open_selected(dash, key);
	else
		card_open(dash->frame, "");
}

/* First out of a search or a filter, and then out of the pane. */
static void go_back(void *view, struct keystroke key)
{
	struct dashboard *dash = view;
	bool had_filter = dash->panes[dash->focus]->filter.text != NULL;

	if (had_filter)
		kinds[dash->focus]->filter(dash->panes[dash->focus], "", IGNORED);
	key.code = 'f'; /* either way, the panes follow the latest again */
	tell_panes(dash, key);
	if (had_filter)
		return;
	dash->is_maximised = false;
	dash->focus = PANE_RUNS;
}

static void peek_at_next(void *view)
{
	struct dashboard *dash = view;

	timer_start(&dash->next, 0);
}

static void peek(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	(void)key;
	peek_open(dash->frame, dash->selected.run, peek_at_next, dash);
}

static void go_to_next(void *view)
{
	struct dashboard *dash = view;
	const struct snapshot *next = board_next_needy(frame_board(dash->frame), &dash->visited);
	bool attaches = dash->attaches_to_next;

	dash->attaches_to_next = false;
	frame_redraw(dash->frame);
	if (!next) {
		frame_say(dash->frame, ROLE_TEXT, "No run needs you.");
		return;
	}
	select_run(dash, next->run.id);
	for (size_t i = 0; i < next->request_count; i++) {
		const struct request *request = &next->requests[i];

		if (request->state == REQUEST_PENDING) {
			card_open(dash->frame, request->id);
			return;
		}
		if (request->needs_input)
			str_copy(dash->selected.host_command, sizeof(dash->selected.host_command),
				 request->id);
	}
	if (*dash->selected.host_command)
		frame_say(dash->frame, ROLE_WAITING,
			  "This host command needs input; Enter attaches to it.");
	else if (attaches && next->run.plan.pty)
		attach(dash, NULL);
	else
		peek_open(dash->frame, dash->selected.run, peek_at_next, dash);
}

static void press_next(void *view, struct keystroke key)
{
	(void)key;
	go_to_next(view);
}

static struct starting starting_of(struct dashboard *dash)
{
	return (struct starting){ dash->frame, &dash->panes[PANE_OUTPUT]->area, select_run, dash };
}

static void start_task(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	if (dash->panes[PANE_OUTPUT]->filter.text)
		tell_panes(dash, key);
	else
		task_form_open(starting_of(dash), &dash->draft);
}

static void start_again(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	if (key.code == 'C')
		agent_continue(starting_of(dash), dash->selected.run);
	else
		restoring_open(starting_of(dash));
}

static void open_dialog(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	if (key.code == 'r')
		form_open(dash->frame, &dash->panes[PANE_OUTPUT]->area, select_run, dash);
	else if (key.code == 'Y' && dash->focus == PANE_BLOCKED)
		blocked_pane.key(dash->panes[PANE_BLOCKED], key.code);
	else if (key.code == 'Y')
		learning_open(dash->frame, dash->selected.run);
	else
		publishing_open(dash->frame, dash->selected.run);
}

static void open_view(void *view, struct keystroke key)
{
	struct dashboard *dash = view;
	const struct view_kind *kind = frame_view_for(dash->frame, key);
	const char *source = kind->takes_logs && dash->focus == PANE_BLOCKED ?
				     blocked_pane.source(dash->panes[PANE_BLOCKED]) :
				     NULL;
	scoped_strv struct strv logs = { 0 };

	if (source)
		strv_push(&logs, source);
	if (kind->takes_logs && (source ? run_id_is_valid(source) : *dash->selected.run != 0))
		background_show(dash->frame, kind->name, source ? source : dash->selected.run);
	else if (source || *dash->selected.run)
		frame_show(dash->frame, kind->name,
			   &(struct view_subject){ dash->selected.run,
						   .logs = source ? &logs : NULL });
	else
		frame_say(dash->frame, ROLE_TEXT, "There is no run to look at.");
}

static void start_filter(void *view, struct keystroke key)
{
	struct dashboard *dash = view;
	enum pane_id id = kinds[dash->focus]->filter ? dash->focus : PANE_RUNS;

	(void)key;
	dash->focus = id;
	filter_line_open(dash->frame, id == PANE_OUTPUT ? NULL : dash->panes[id]->filter.text,
			 kinds[id]->filter_hint, kinds[id]->filter, dash->panes[id]);
}

static void copy(void *view, struct keystroke key)
{
	struct dashboard *dash = view;
	scoped_free char *text = kinds[dash->focus]->copy(dash->panes[dash->focus]);

	(void)key;
	frame_copy(dash->frame, text);
}

static void toggle_pause(void *view, struct keystroke key)
{
	struct dashboard *dash = view;
	const struct board_run *entry = board_find(frame_board(dash->frame), dash->selected.run);

	(void)key;
	if (!entry || *dash->selected.host_command) {
		frame_say(dash->frame, ROLE_TEXT, "Select a run to pause.");
		return;
	}

	bool is_paused = run_of(entry)->status.state == RUN_PAUSED;
	background_order(dash->frame, run_of(entry),
			 (struct order){ .type = is_paused ? MSG_RESUME : MSG_PAUSE }, "");
}

static void end_selected(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	(void)key;
	if (dash->focus == PANE_RUNS || dash->focus == PANE_OUTPUT)
		ending_open(dash->frame, dash->selected.run, dash->selected.host_command);
	else
		frame_say(dash->frame, ROLE_TEXT,
			  "Select what to stop in Runs (press 1); host commands are there too.");
}

static void rewind_selected(void *view, struct keystroke key)
{
	struct dashboard *dash = view;

	rewinding_open(dash->frame,
		       (struct rewinding_order){ dash->selected.run, .is_undo = key.code == 'U' });
}

static void act_on_work(void *view, struct keystroke key)
{
	const struct dashboard *dash = view;

	if (key.code == 'B')
		forking_open(dash->frame, dash->selected.run, CHECKPOINT_NOW);
	else
		work_keys_press(dash->frame, dash->selected.run, key);
}

static const struct binding bindings[] = {
	BIND(". Ctrl-\\", "next", press_next, "go to the next run that needs you", '.', PRESS_NEXT),
	BIND("m", "reply", peek, "read what the agent last said or asks, and reply", 'm'),
	BIND("n", "new", start_task, "start an agent on a new task", 'n'),
	ANSWER_BINDING(answer),
	BIND("r", "run", open_dialog, "run any command", 'r'),
	BIND("Enter", "open", open_selected, "open; attach to a run's terminal (Ctrl-] comes back)",
	     PRESS_ENTER),
	BIND("x", "stop", end_selected, "stop or kill the selected run or host command", 'x'),
	OPENER_BINDINGS(open_view),
	BIND("/", "filter", start_filter,
	     "filter the runs or the blocked calls, or search the output", '/'),
	BIND("p", "pause", toggle_pause, "pause or resume the selected run", 'p'),
	BIND("Tab Shift-Tab 1-4", "pane", choose_pane, "choose a pane", PRESS_TAB, PRESS_BACK_TAB,
	     '1', '2', '3', '4'),
	BIND("+", "zoom", maximise, "maximise the pane, or restore it", '+'),
	BIND("s", "sort", tell_panes, "sort by start, name, CPU, memory or blocked calls", 's'),
	BIND("c", "copy", copy, "copy the run's id, the output in view, or the call", 'c'),
	BIND("Esc", NULL, go_back, "drop the filter; back", PRESS_ESCAPE),
	BIND("n N", NULL, tell_panes, "in a search, go to the match above, or below", 'N'),
	BIND("f", NULL, tell_panes, "follow the latest output and blocked calls", 'f'),
	BIND("w", NULL, tell_panes, "wrap long lines of output, or not", 'w'),
	BIND("h l Left Right", NULL, tell_panes, "pan output that is wider than its pane", 'h', 'l',
	     PRESS_LEFT, PRESS_RIGHT),
	BIND("R U", "rewind", rewind_selected,
	     "rewind all that the run did, or undo the last rewind", 'R', 'U'),
	WORK_BINDINGS(act_on_work),
	BIND("B", NULL, act_on_work, "branch off: fork it, to try another way", 'B'),
	BIND("C", NULL, start_again,
	     "continue an agent that has ended, or once its rate limit lifts", 'C'),
	BIND("O", NULL, start_again, "restore the agents that a restart has cut off", 'O'),
	BIND("P", NULL, open_dialog, "publish a port of the selected run", 'P'),
	BIND("Y", NULL, open_dialog,
	     "suggest rules for your answers; in Blocked, a rule or a share", 'Y'),
	MOVING_BINDINGS(move),
	BIND("click", NULL, click, "select, if the mouse is on", PRESS_CLICK),
	{ .shown = NULL },
};

static int open_dashboard(void *view, struct frame *frame, const struct view_subject *subject,
			  struct error *err)
{
	struct dashboard *dash = view;

	(void)err;
	dash->frame = dash->standings.frame = frame;
	str_copy(dash->selected.run, sizeof(dash->selected.run), subject->run ? subject->run : "");
	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		dash->panes[id] = xcalloc(1, kinds[id]->size);
		*dash->panes[id] = (struct pane){ frame, frame_board(frame),
						  .selected = &dash->selected };
	}
	timer_init(&dash->next, frame_loop(frame), go_to_next, dash);
	if (subject->is_for_next)
		attach_to_next(dash);
	return 0;
}

static void close_dashboard(void *view)
{
	struct dashboard *dash = view;

	for (enum pane_id id = 0; id < PANE_COUNT; id++) {
		if (kinds[id]->close)
			kinds[id]->close(dash->panes[id]);
		filter_clear(&dash->panes[id]->filter);
		free(dash->panes[id]);
	}
	timer_stop(&dash->next);
	standings_close(&dash->standings);
	strv_free(&dash->visited);
	buf_free(&dash->draft);
}

const struct view_kind dashboard_view = {
	.name = "dashboard",
	.bindings = bindings,
	.size = sizeof(struct dashboard),
	.open = open_dashboard,
	.draw = draw,
	.close = close_dashboard,
	.work = work,
	.is_watching = is_watching,
	.draw_hints = draw_hints,
};
