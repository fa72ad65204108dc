/* Runs and logs read back, in three tabs: a summary, a timeline and counts. */
#include "event_list.h"
#include "overview.h"
#include "paddock/base/clock.h"
#include "paddock/logview/changefacts.h"
#include "rewinding.h"
#include "stepper.h"

#define BUSY_REDRAW_MS 100
#define SIDE_BY_SIDE_COLUMNS 150
#define MOMENT_ROWS 16
#define STEP_STRIP_ROWS 3
#define NAMED_MAX 12

enum tab { TAB_SUMMARY, TAB_TIMELINE, TAB_COUNTS, TAB_COUNT };

/* The strip below a timeline: the checkpoint that the selected row follows, and its changes. */
struct step_strip {
	struct stepper stepper;
	int64_t row;	/* of the timeline, from which the step was chosen */
	int64_t listed; /* the step whose changes it has, or is reading */
	char *changes;	/* in a line; NULL while they are being read */
	struct task task;
};

struct postmortem {
	struct frame *frame;
	struct log_set logs;
	struct filter filter;
	struct event_list events;
	struct overview overview;
	struct step_strip steps; /* where one run of ours is read back */
	bool is_stepping;	 /* the row that is being sought is a checkpoint's */
	enum tab tab;
	bool is_maximised;
};

struct naming {
	struct buf names;
	size_t count;
};

static void ignore_note(void *context, const char *text)
{
	(void)context;
	(void)text;
}

static void name_commit(void *context, json_object *commit)
{
	struct naming *naming = context;

	if (naming->count++ < NAMED_MAX)
		buf_printf(&naming->names, "commit %.7s  ", json_get_string(commit, "commit", ""));
}

static int name_file(void *context, json_object *file, const struct buf *patch)
{
	struct naming *naming = context;
	scoped_change_words struct change_words words = change_words_of(file);

	(void)patch;
	buf_printf(&naming->names, "%c %s  ", words.letter, words.path);
	return ++naming->count < NAMED_MAX ? 0 : -1;
}

static int list_changes(const struct client *client, const void *context, json_object *result,
			struct error *err)
{
	static const struct diff_handlers handlers = { ignore_note, name_commit,
						       .file = name_file };
	const struct step_strip *strip = context;
	struct span span = stepper_span(&strip->stepper);
	struct naming naming = { 0 };
	int outcome = client->ops->diff(client, strip->stepper.run, &span, &(struct selection){ 0 },
					&handlers, &naming, err);

	if (naming.count == 0 || naming.count >= NAMED_MAX)
		buf_puts(&naming.names, naming.count ? "..." : "No file changed in this step.");
	json_set_buf(result, "changes", &naming.names);
	buf_free(&naming.names);
	return outcome;
}

static void on_listed(void *context, json_object *result)
{
	struct step_strip *strip = context;

	str_replace(&strip->changes,
		    json_get_string(result, "problem", json_get_string(result, "changes", "")));
}

static void forget_changes(void *context)
{
	struct step_strip *strip = context;

	strip->listed = STEP_NONE;
	if (!stepper_checkpoint(&strip->stepper))
		strip->row = -1;
}

/* As after a rewind. */
static void reload_steps(void *stepper)
{
	stepper_refresh(stepper, true);
}

/* Chooses the step of the selected row, unless that is the row that it was chosen from. */
static void find_step(struct postmortem *post)
{
	struct step_strip *strip = &post->steps;
	json_object *event = event_list_event(&post->events);
	const struct timeline_row *row = event_list_row(&post->events);
	const struct checkpoints *list = &strip->stepper.list;
	const char *call = json_get_string(event, "toolCallId", NULL);

	if (post->is_stepping || !row || row->number == strip->row)
		return;
	strip->row = row->number;
	strip->stepper.chosen = 0;
	for (const struct checkpoint *each = list->items; each < list->items + list->count;
	     each++) {
		bool is_its_own = call && each->call && str_eq(each->call, call);

		/* A row of a transcript has only its time to go by. */
		if (is_its_own ||
		    (row->place.source == 0 ? each->journal_bytes <= row->place.offset :
					      each->at_ms <= row->at_ms))
			strip->stepper.chosen = each->n;
		if (is_its_own)
			return;
	}
}

static void draw_strip(struct step_strip *strip, struct rect area)
{
	struct stepper *stepper = &strip->stepper;
	scoped_free char *title = stepper_describe(stepper);
	struct rect inside = canvas_box(area, title, "d diff  R rewind", ROLE_BORDER);

	if (strip->listed != stepper->chosen && stepper_checkpoint(stepper)) {
		strip->listed = stepper->chosen;
		free(TAKE(strip->changes));
		task_start(&strip->task, stepper->frame,
			   (struct task_order){ list_changes, on_listed, .context = strip });
	}
	canvas_text(inside, 0, strip->changes ? ROLE_TEXT : ROLE_DIM,
		    strip->changes ? strip->changes : "...");
}

static void take_found(struct postmortem *post, bool sought_denial)
{
	struct timeline *timeline = &post->events.timeline;

	if (timeline->found >= 0) {
		post->events.row = timeline->found;
		post->events.follows = false;
		if (post->is_stepping)
			post->steps.row = post->events.row + 1;
		post->is_stepping = false;
	} else if (sought_denial && timeline->seeking == SEEK_NOTHING) {
		frame_say(post->frame, ROLE_TEXT, "No denial comes %s this.",
			  timeline->seek_step > 0 ? "after" : "before");
	}
	timeline->found = -1;
}

/* What is in view comes first. */
static enum work_state work(void *view, int64_t deadline_ms)
{
	struct postmortem *post = view;
	bool may_grow = log_set_refresh(&post->logs, frame_board(post->frame)),
	     sought_denial = post->events.timeline.seeking == SEEK_DENIAL;
	int64_t halfway_ms = (clock_awake_ms() + deadline_ms) / 2;
	bool has_more = timeline_work(&post->events.timeline,
				      post->tab == TAB_TIMELINE ? deadline_ms : halfway_ms);

	take_found(post, sought_denial);
	stepper_refresh(&post->steps.stepper, false);
	if (post->tab != TAB_TIMELINE)
		has_more |= overview_work(&post->overview, post->tab == TAB_COUNTS, deadline_ms);
	frame_redraw_in(post->frame, has_more ? BUSY_REDRAW_MS : 0);
	if (has_more)
		return WORK_BUSY;
	return may_grow ? WORK_WAITING : WORK_DONE;
}

static void draw_tabs(const struct postmortem *post, struct rect area)
{
	static const char *const names[TAB_COUNT] = { "Summary", "Timeline", "Counts" };
	struct pen pen = pen_at(rect_inset(area), 0);

	for (enum tab tab = 0; tab < TAB_COUNT; tab++) {
		pen_printf(&pen, tab == post->tab ? ROLE_FOCUS : ROLE_DIM,
			   tab == post->tab ? "[%u %s]" : " %u %s ", tab + 1, names[tab]);
		pen.x++;
	}
	pen.x++;
	for (size_t i = 0; i < post->logs.count; i++)
		pen_printf(&pen, ROLE_STRONG, "%s%s", i ? ", " : "", post->logs.sources[i].name);
}

static void draw(void *view, struct rect area)
{
	struct postmortem *post = view;

	draw_tabs(post, rect_take_top(&area, 1));
	post->events.area = (struct rect){ 0 };
	if (post->tab == TAB_TIMELINE && post->steps.stepper.list.count > 0 &&
	    !post->is_maximised && area.height > MOMENT_ROWS) {
		area.height -= STEP_STRIP_ROWS;
		find_step(post);
		draw_strip(&post->steps, rect_rows(area, area.height, STEP_STRIP_ROWS));
	}
	if (post->tab == TAB_COUNTS) {
		overview_draw_counts(&post->overview, area, post->is_maximised);
	} else if (post->tab == TAB_SUMMARY) {
		overview_draw_summary(&post->overview, &area, post->is_maximised);
		if (area.height > 0)
			event_list_draw(&post->events, area, ROLE_BORDER);
	} else if (post->is_maximised || area.height < MOMENT_ROWS) {
		event_list_draw(&post->events, area, ROLE_FOCUS);
	} else {
		bool is_wide = area.width >= SIDE_BY_SIDE_COLUMNS;

		event_list_draw(&post->events,
				is_wide ? rect_take_left(&area, area.width * 11 / 20) :
					  rect_take_top(&area, area.height / 2),
				ROLE_FOCUS);
		event_list_draw_moment(&post->events, area, is_wide);
	}
}

static void close_postmortem(void *view)
{
	struct postmortem *post = view;

	task_settle(&post->steps.task);
	stepper_close(&post->steps.stepper);
	free(post->steps.changes);
	overview_close(&post->overview);
	event_list_close(&post->events);
	log_set_close(&post->logs);
	filter_clear(&post->filter);
}

/* Dropping a filter keeps the event that was found with it, now among its neighbours. */
static int set_filter(void *view, const char *text, struct error *err)
{
	struct postmortem *post = view;
	const struct timeline_row *row = event_list_row(&post->events);
	struct row_place place = row ? row->place : (struct row_place){ 0 };
	scoped_query struct query query = { 0 };

	if (query_parse(&query, text, clock_wall_ms(), err) < 0 ||
	    filter_set(&post->filter, text, err) < 0)
		return -1;
	timeline_filter(&post->events.timeline, &query);
	overview_refilter(&post->overview);
	if (row && !post->filter.text)
		timeline_seek_place(&post->events.timeline, place);
	post->events.row = 0;
	post->events.follows = false;
	return 0;
}

static void start_filter(void *view, struct keystroke key)
{
	struct postmortem *post = view;

	(void)key;
	post->tab = post->tab == TAB_SUMMARY ? TAB_TIMELINE : post->tab;
	filter_line_open(post->frame, post->filter.text, FILTER_HINT, set_filter, post);
}

/* The summary scrolls first, and the timeline follows on from its end. */
static void move(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	int page = post->tab == TAB_TIMELINE ? MAX(post->events.area.height - 1, 1) :
					       post->overview.page;
	int rows = keystroke_movement(key, page);

	if (post->tab == TAB_COUNTS) {
		post->overview.count_row = CLAMP(post->overview.count_row + rows, 0, MOVE_ALL);
	} else if (post->tab == TAB_SUMMARY && rows < MOVE_ALL &&
		   (rows < 0 || post->overview.summary_has_more)) {
		post->overview.summary_top = MAX(post->overview.summary_top + rows, 0);
	} else {
		post->events.row += post->tab == TAB_TIMELINE ? rows : 0;
		post->events.follows = rows == MOVE_ALL;
		post->tab = TAB_TIMELINE;
		post->events.timeline.seeking = SEEK_NOTHING;
		event_list_row(&post->events);
	}
}

static void click(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	int row = screen_mouse_row(post->events.area);

	(void)key;
	if (row < 0)
		return;
	post->events.row = post->events.top + row;
	post->events.follows = false;
	post->tab = TAB_TIMELINE;
}

static void choose_tab(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	unsigned step = key.code == PRESS_TAB ? 1 : TAB_COUNT - 1;

	post->tab = key.code >= '1' && key.code <= '3' ? key.code - '1' :
							 (post->tab + step) % TAB_COUNT;
}

static void open_row(struct postmortem *post)
{
	const struct timeline_row *row = event_list_row(&post->events);
	scoped_json json_object *broken = json_object_new_object();

	if (!row)
		return;
	json_set_string(broken, "problem", row->subject);
	json_set_string(broken, "start", row->outcome);

	scoped_free char *title = xasprintf("Line %lld of %s", (long long)row->place.line,
					    post->logs.sources[row->place.source].name);
	page_open(post->frame, title, sheet_add_event,
		  event_list_event(&post->events) ? post->events.event : broken);
}

static void open_selected(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	scoped_free char *query = post->tab == TAB_COUNTS ? overview_query(&post->overview) : NULL;
	struct error err;

	(void)key;
	if (post->tab == TAB_TIMELINE)
		open_row(post);
	else if (query && set_filter(post, query, &err) < 0)
		frame_say(post->frame, ROLE_BAD, "%s", err.text);
	post->tab = TAB_TIMELINE;
}

static void seek_denial(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	bool is_first = post->tab != TAB_TIMELINE && post->events.row == 0 && key.code == 'n';

	post->tab = TAB_TIMELINE;
	timeline_seek_denial(&post->events.timeline, post->events.row - is_first,
			     key.code == 'n' ? 1 : -1);
}

static void go_sideways(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	bool is_right = key.code == 'l' || key.code == PRESS_RIGHT;
	const struct timeline_row *row = event_list_row(&post->events);

	if (post->tab == TAB_COUNTS) {
		overview_next_table(&post->overview, is_right);
	} else if (row) {
		post->tab = TAB_TIMELINE;
		timeline_unfold(&post->events.timeline, row, is_right);
	}
}

static void play_from_here(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	const struct timeline_row *row = event_list_row(&post->events);
	const struct records *records =
		&log_set_owner(&post->logs, row ? row->place.source : 0)->records;

	(void)key;
	if (records_have_run(records))
		frame_show(post->frame, "replay",
			   &(struct view_subject){
				   .records = records,
				   .from_ms = row ? event_list_elapsed_ms(&post->events, row) : 0,
				   .speed = 1000 });
	else
		frame_say(post->frame, ROLE_TEXT, "A log alone has no output to play.");
}

static void copy(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	scoped_buf struct buf text = { 0 };

	(void)key;
	if (event_list_event(&post->events))
		json_append(&text, post->events.event);
	frame_copy(post->frame, buf_text(&text));
}

static void maximise(void *view, struct keystroke key)
{
	struct postmortem *post = view;

	(void)key;
	post->is_maximised = !post->is_maximised;
}

static void go_back(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	struct error none;

	if (post->filter.text)
		set_filter(post, "", &none);
	else if (post->is_maximised)
		maximise(post, key);
	else
		frame_go_back(post->frame);
}

static bool has_steps(struct postmortem *post)
{
	if (post->steps.stepper.list.count == 0)
		frame_say(post->frame, ROLE_TEXT,
			  task_is_running(&post->steps.stepper.task) ?
				  "One moment: its checkpoints are being read." :
				  "There are no checkpoints here.");
	else
		find_step(post);
	return post->steps.stepper.list.count > 0;
}

static void step(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	struct stepper *stepper = &post->steps.stepper;

	if (!has_steps(post))
		return;

	int64_t before = stepper->chosen;
	post->tab = TAB_TIMELINE;
	stepper_move(stepper, key);
	if (stepper->chosen == STEP_NONE) {
		stepper->chosen = before;
		frame_say(post->frame, ROLE_TEXT, "No such checkpoint comes %s this.",
			  key.code == ']' || key.code == '}' ? "after" : "before");
		return;
	}

	struct row_place place = { .offset = stepper_checkpoint(stepper)->journal_bytes };
	set_filter(post, "", IGNORED);
	timeline_seek_place(&post->events.timeline, place);
	post->is_stepping = true;
}

static void act_on_step(void *view, struct keystroke key)
{
	struct postmortem *post = view;
	struct stepper *stepper = &post->steps.stepper;

	if (!has_steps(post))
		return;

	struct rewinding_order order = { stepper->run->id, stepper_checkpoint(stepper),
					 .is_undo = key.code == 'U', .done = reload_steps,
					 .context = stepper };
	if (key.code != 'd')
		rewinding_open(post->frame, order);
	else
		frame_show(post->frame, "diff",
			   &(struct view_subject){ order.run, .checkpoint = &stepper->chosen });
}

static const struct binding bindings[] = {
	BIND("Tab 1-3", "view", choose_tab, "summary, timeline or counts", PRESS_TAB,
	     PRESS_BACK_TAB, '1', '2', '3'),
	BIND("Enter", "open", open_selected, "open the event in full; on a count, filter by it",
	     PRESS_ENTER),
	BIND("n N", "denial", seek_denial, "go to the next denial, or the one before", 'n', 'N'),
	BIND("/", "filter", start_filter, "filter by a query, as you type", '/'),
	STEPPING_BINDING(step),
	BIND("l h Right Left", "unfold", go_sideways,
	     "unfold or fold a command's children; choose a count", 'l', 'h', PRESS_RIGHT,
	     PRESS_LEFT),
	BIND("r", "replay", play_from_here, "replay the output from this moment", 'r'),
	BIND("+", "zoom", maximise, "maximise the summary or the timeline, or restore it", '+'),
	BIND("c", "copy", copy, "copy the event", 'c'),
	BIND("Esc", NULL, go_back, "drop the filter and stay on the event; back", PRESS_ESCAPE),
	SKIPPING_BINDING(step),
	BIND("d", NULL, act_on_step, "show the changes of the checkpoint's step", 'd'),
	BIND("R U", NULL, act_on_step, "rewind to the checkpoint, or undo the last rewind", 'R',
	     'U'),
	MOVING_BINDINGS(move),
	BIND("click", NULL, click, "select, if the mouse is on", PRESS_CLICK),
	{ .shown = NULL },
};

static int open_postmortem(void *view, struct frame *frame, const struct view_subject *subject,
			   struct error *err)
{
	const struct strv *words =
		subject->logs ? subject->logs :
				&(struct strv){ (char *[]){ (char *)subject->run, NULL }, 1 };
	struct postmortem *post = view;
	bool has_filter = subject->filter && *subject->filter;

	if (log_set_open(&post->logs, frame_client(frame), words, err) < 0)
		return -1;
	post->frame = frame;
	post->steps = (struct step_strip){ .row = -1, .listed = STEP_NONE };
	post->tab = has_filter ? TAB_TIMELINE : TAB_SUMMARY;
	event_list_open(&post->events, frame, &post->logs, &post->filter);
	overview_open(&post->overview, frame, &post->logs, &post->filter);
	if (words->count == 1 && post->logs.items->records.is_ours)
		stepper_open(&post->steps.stepper, frame, &post->logs.items->records.run,
			     forget_changes, &post->steps);
	return has_filter ? set_filter(post, subject->filter, err) : 0;
}

const struct view_kind postmortem_view = {
	.name = "postmortem",
	.opener = BIND("t", "timeline", NULL, "read the run back: its summary, timeline and logs",
		       't'),
	.takes_logs = true,
	.bindings = bindings,
	.size = sizeof(struct postmortem),
	.open = open_postmortem,
	.draw = draw,
	.close = close_postmortem,
	.work = work,
};
