/* Where a line of a run's comes from: the call that wrote it, the prompt behind that, and the
 * screen. */
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/logview/loggers.h"
#include "sheet.h"
#include "task.h"
#include "viewport.h"
#include "work_keys.h"

#define TEXT_MAX_BYTES 4000

struct origin {
	struct frame *frame;
	struct run run;
	char *path;
	int64_t line;
	struct task task;
	json_object *found; /* the "line" as blame has it, its "call", the "prompt" and what was
			       "said" */
	struct blame_line blamed;
	struct records records; /* of the run that wrote it */
	struct renderer renderer;
	int top, page;
};

static void read_journal(const struct records *records, const struct blame_line *line,
			 json_object *result)
{
	scoped_log_reader struct log_reader journal = LOG_READER_INIT;
	scoped_json json_object *event = NULL;
	enum log_result read = LOG_EVENT;

	log_reader_open(&journal, fd_dup(records->log));
	while (read != LOG_END && read != LOG_FAILED) {
		if ((read = log_read(&journal, false, &event, IGNORED)) != LOG_EVENT)
			continue;
		if (event_time(event) > line->at_ms + SECOND_MS)
			break;
		if (str_eq(json_get_string(event, "event", ""), "send") &&
		    event_time(event) <= line->at_ms)
			json_set_string(result, "prompt", json_get_string(event, "text", NULL));
		if (!line->call || !str_eq(json_get_string(event, "toolCallId", ""), line->call) ||
		    !json_get(event, "input", json_type_object))
			continue;
		json_set(result, "call",
			 json_object_get(json_get(event, "input", json_type_object)));
		if (json_get_int(event, "outputBytes", -1) >= 0)
			json_set_int(result, "position", json_get_int(event, "outputBytes", 0));
	}
}

/* It also has what was typed at the agent's own terminal. */
static void read_transcript(const struct records *records, int64_t at_ms, json_object *result)
{
	scoped_log_reader struct log_reader transcript = LOG_READER_INIT;
	scoped_json json_object *event = NULL;
	int file = records_open_transcript(records);
	enum log_result read = file < 0 ? LOG_END : LOG_EVENT;

	log_reader_open(&transcript, file);
	while (read != LOG_END && read != LOG_FAILED) {
		if ((read = log_read(&transcript, false, &event, IGNORED)) != LOG_EVENT ||
		    !event_time(event) || event_time(event) > at_ms)
			continue;

		const char *name = json_get_string(event, "event", ""),
			   *text = json_get_string(event, "text", "");
		if (str_eq(name, "prompt"))
			json_object_object_del(result, "said");
		if (str_eq(name, "prompt") || str_eq(name, "reply"))
			json_set_string(result, str_eq(name, "prompt") ? "prompt" : "said", text);
	}
}

static int trace(const struct client *client, const void *context, json_object *result,
		 struct error *err)
{
	const struct origin *origin = context;
	scoped_blame struct blame blame = { 0 };
	scoped_records struct records records = RECORDS_INIT;

	if (client->ops->blame(client, &origin->run, origin->path, &blame, err) < 0)
		return -1;

	const struct blame_line *line = blame.lines;
	while (line < blame.lines + blame.count && line->line != origin->line)
		line++;
	if (line == blame.lines + blame.count)
		return error_set(err, "None of its calls wrote that line: it was there when the "
				      "run began, or you or a sync put it there.");
	json_set(result, "line", fields_to_json(blame_line_fields, line));
	if (records_open_run(&records, client, line->run, err) < 0)
		return -1;
	json_set_string(result, "prompt", records.run.speech.task);
	read_journal(&records, line, result);
	read_transcript(&records, line->at_ms, result);
	json_abridge(result, TEXT_MAX_BYTES);
	return 0;
}

static void on_traced(void *context, json_object *result)
{
	struct origin *origin = context;

	origin->found = json_object_get(result);
	fields_read(blame_line_fields, &origin->blamed, json_get(result, "line", json_type_object));
	if (*origin->blamed.run && records_open_run(&origin->records, frame_client(origin->frame),
						    origin->blamed.run, IGNORED) == 0)
		renderer_open(&origin->renderer, frame_loop(origin->frame),
			      origin->records.recording, frame_redraw, origin->frame);
}

static void add_text(struct sheet *sheet, const char *label, enum role role, const char *text)
{
	scoped_free char *spaced = str_substitute(text ? text : "", "\t", "    ");

	for (const char *line = spaced; *line; label = "") {
		size_t length = strcspn(line, "\n");

		sheet_add(sheet, label, role, "%.*s", (int)length, line);
		line += length + (line[length] != '\0');
	}
}

static void fill(const struct origin *origin, struct sheet *sheet)
{
	const struct blame_line *line = &origin->blamed;
	json_object *call = json_get(origin->found, "call", json_type_object);
	const char *problem = json_get_string(origin->found, "problem", NULL);
	char time[TIME_TEXT_SIZE];
	json_object_iter field;

	if (!origin->found || problem) {
		sheet_add(sheet, NULL, problem ? ROLE_WAITING : ROLE_DIM, "%s",
			  problem ? problem : "Going through its checkpoints...");
		return;
	}
	add_text(sheet, "line", ROLE_GOOD, line->text);
	add_text(sheet, "prompt", ROLE_STRONG, json_get_string(origin->found, "prompt", NULL));
	add_text(sheet, "it said", ROLE_TEXT, json_get_string(origin->found, "said", NULL));
	sheet_add(sheet, "call", ROLE_STRONG, "%s",
		  line->call ? line->label : "none that it reported");
	sheet_add(sheet, "when", ROLE_TEXT, "%s, after checkpoint %lld of %s%s%s",
		  time_format_local(line->at_ms, "%F %T", time), (long long)line->checkpoint,
		  run_short_id(line->run), line->call ? ", as " : "", line->call ? line->call : "");
	if (call)
		json_object_object_foreachC(call, field)
			if (json_object_is_type(field.val, json_type_string) &&
			    !strstr(line->label, json_object_get_string(field.val)))
				add_text(sheet, field.key, ROLE_DIM,
					 json_object_get_string(field.val));
}

static void draw(void *view, struct rect area)
{
	struct origin *origin = view;
	struct recording *recording = origin->records.recording;
	scoped_sheet struct sheet sheet = { rect_inside(area).width, .label_width = 10 };
	scoped_free char *title = xasprintf("%s:%lld, in %s", origin->path, (long long)origin->line,
					    origin->run.plan.name);

	fill(origin, &sheet);

	struct rect above = rect_take_top(&area, recording ?
							 MIN(sheet.count + 2, area.height * 2 / 5) :
							 area.height);
	origin->page = MAX(above.height - 2, 1);
	origin->top = CLAMP(origin->top, 0, sheet.count - origin->page);
	sheet_draw_boxed(&sheet, above, title, origin->top);
	if (!recording)
		return;

	struct rect screen = canvas_box(area, "Its screen at that moment", NULL, ROLE_BORDER);
	int64_t position =
		recording_position_at(recording,
				      origin->blamed.at_ms - origin->records.run.started_ms,
				      recording_end(recording));

	renderer_want(&origin->renderer,
		      viewport_shot(&origin->records.run,
				    json_get_int(origin->found, "position", position), screen,
				    true));
	viewport_draw(&origin->renderer, screen,
		      viewport_top(&origin->renderer.picture, screen.height), 0, NULL);
}

static void move(void *view, struct keystroke key)
{
	struct origin *origin = view;

	origin->top = CLAMP(origin->top + keystroke_movement(key, origin->page), 0, MOVE_ALL);
}

static void go_there(void *view, struct keystroke key)
{
	const struct origin *origin = view;
	const struct blame_line *line = &origin->blamed;

	if (!origin->records.recording)
		return;
	if (key.code == 'B')
		forking_open(origin->frame, line->run, line->checkpoint);
	else
		frame_show(origin->frame, "diff",
			   &(struct view_subject){ line->run, .checkpoint = &line->checkpoint });
}

static const struct binding bindings[] = {
	BIND("d", "that call's changes", go_there, "show all that the call has changed", 'd'),
	BIND("B", "fork from before it", go_there, "branch off: fork it, from just before the call",
	     'B'),
	BIND("Esc", "back", GO_BACK, "back", PRESS_ESCAPE, 'w'),
	MOVING_BINDINGS(move),
	{ .shown = NULL },
};

static int open_origin(void *view, struct frame *frame, const struct view_subject *subject,
		       struct error *err)
{
	const struct client *client = frame_client(frame);
	struct origin *origin = view;

	*origin = (struct origin){ frame, .path = xstrdup(subject->path), subject->line,
				   .records = RECORDS_INIT };
	if (client->ops->load(client, subject->run, &origin->run, err) < 0)
		return -1;
	task_start(&origin->task, frame,
		   (struct task_order){ trace, on_traced, .context = origin });
	return 0;
}

static void close_origin(void *view)
{
	struct origin *origin = view;

	task_settle(&origin->task);
	renderer_close(&origin->renderer);
	records_close(&origin->records);
	fields_free(blame_line_fields, &origin->blamed);
	json_object_put(origin->found);
	run_free(&origin->run);
	free(origin->path);
}

const struct view_kind origin_view = {
	.name = "origin",
	.bindings = bindings,
	.size = sizeof(struct origin),
	.open = open_origin,
	.draw = draw,
	.close = close_origin,
};
