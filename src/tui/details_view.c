/* One run close up: its graphs, processes, connections, walls and policy. */
#include "background.h"
#include "chart.h"
#include "frame.h"
#include "paddock/base/units.h"
#include "paddock/logview/changefacts.h"
#include "paddock/logview/runfacts.h"
#include "sheet.h"

#include <stdio.h>

#define SIDE_BY_SIDE_COLUMNS 130
#define GRAPHS_ROWS 20
#define READ_EVERY_MS 900
#define HASHED_MAX_BYTES (4 * MIB)

struct details {
	struct frame *frame;
	char run[RUN_ID_SIZE];
	struct recording *recording;
	struct chart chart;
	struct processes processes;
	json_object *outbox; /* of a run that has not listed its own */
	int top, page;
	int64_t listed_ms;
};

static void fill_processes(struct sheet *sheet, const struct processes *processes)
{
	sheet_add_heading(sheet, "Processes");
	sheet_add_line(sheet, ROLE_DIM, "%7s %5s %6s %7s  %s", "PID", "CPU", "RSS", "TIME",
		       "COMMAND");
	for (size_t i = 0; i < processes->count; i++) {
		const struct process *process = &processes->items[i];
		char cpu[UNIT_TEXT_SIZE] = "", memory[UNIT_TEXT_SIZE], time[UNIT_TEXT_SIZE];

		if (process->cpu_percent >= 0)
			snprintf(cpu, sizeof(cpu), "%.0f%%", process->cpu_percent);
		sheet_add_line(sheet, process->is_on_host ? ROLE_WAITING : ROLE_TEXT,
			       "%7d %5s %6s %7s  %*s%s%s%s", process->info.pid, cpu,
			       size_format(process->info.resident, memory),
			       duration_format(process->info.cpu_us / 1000, time),
			       2 * CLAMP(process->depth - 1, 0, 12), "",
			       process->depth ? canvas_glyph("└ ", "` ") : "",
			       process->is_on_host && !process->depth ? "UNSANDBOXED " : "",
			       process->command);
	}
	if (processes->left_out)
		sheet_add_line(sheet, ROLE_DIM, "and %zu more", processes->left_out);
}

static void fill_connections(struct sheet *sheet, json_object *list)
{
	json_object *item;

	sheet_add_heading(sheet, "Connections");
	if (json_count(list) == 0)
		sheet_add_line(sheet, ROLE_DIM, "None is open; t shows those that were.");
	else
		sheet_add_line(sheet, ROLE_DIM, "%-10s %7s %8s  %s", "STATE", "SENT", "RECEIVED",
			       "TO");
	json_each(item, list) {
		const char *state = json_get_string(item, "state", "");
		char sent[UNIT_TEXT_SIZE], received[UNIT_TEXT_SIZE];

		sheet_add_line(sheet, str_eq(state, "open") ? ROLE_TEXT : ROLE_WAITING,
			       "%-10s %7s %8s  %s", state,
			       size_format(json_get_int(item, "bytesSent", 0), sent),
			       size_format(json_get_int(item, "bytesReceived", 0), received),
			       json_get_string(item, "place", ""));
	}
}

static void fill_facts(struct sheet *sheet, const struct run *run, int64_t wall_ms)
{
	sheet_add_heading(sheet, "Run");
	run_list_outcome(run, wall_ms, sheet_add_fact, sheet);
	run_list_usage(run, sheet_add_fact, sheet);
	sheet_add_heading(sheet, "Walls");
	run_list_walls(run, sheet_add_fact, sheet);
	sheet_add_heading(sheet, "Policy");
	run_list_policy(run, sheet_add_fact, sheet);
}

static void draw_sheets(struct details *details, const struct snapshot *snapshot, struct rect area)
{
	const struct run *run = &snapshot->run;
	bool is_split = run_is_live(run) && area.width >= SIDE_BY_SIDE_COLUMNS;
	struct rect box = rect_take_left(&area, is_split ? area.width / 2 : area.width);
	scoped_sheet struct sheet left = { .width = rect_inside(box).width, FACT_LABEL_WIDTH };
	scoped_sheet struct sheet right = { .width = rect_inside(area).width, FACT_LABEL_WIDTH };
	scoped_free char *title = xasprintf("%s  %s", run_short_id(run->id), run->plan.name);

	if (run_is_live(run)) {
		fill_processes(&left, &details->processes);
		fill_connections(&left,
				 json_get(snapshot->details, "connections", json_type_array));
	}
	if (!run->outbox && json_count(details->outbox)) {
		sheet_add_heading(&left, "Outbox");
		outbox_list_facts(details->outbox, sheet_add_fact, &left);
	}
	fill_facts(is_split ? &right : &left, run, frame_wall_ms(details->frame));
	details->page = area.height - 2;
	details->top = CLAMP(details->top, 0, MAX(left.count, right.count) - details->page);
	sheet_draw_boxed(&left, box, title, details->top);
	if (is_split)
		sheet_draw_boxed(&right, area, "In force", details->top);
}

static void draw(void *view, struct rect area)
{
	struct details *details = view;
	const struct board_run *entry = board_find(frame_board(details->frame), details->run);
	const struct client *client = frame_client(details->frame);
	int64_t awake_ms = frame_awake_ms(details->frame);

	if (!entry) {
		canvas_text(canvas_box(area, "Details", NULL, ROLE_FOCUS), 0, ROLE_DIM,
			    "The run has been removed.");
		return;
	}

	const struct run *run = run_of(entry);
	json_object *told = entry->snapshot->details;

	if (told && awake_ms - details->processes.read_ms >= READ_EVERY_MS)
		client->ops->processes(client, run, (pid_t)json_get_int(told, "initPid", 0),
				       &details->processes);
	if (!run->outbox && awake_ms - details->listed_ms >= READ_EVERY_MS) {
		json_release(&details->outbox);
		details->outbox = client->ops->outbox(client, run, HASHED_MAX_BYTES);
		details->listed_ms = awake_ms;
	}
	if (area.height >= GRAPHS_ROWS)
		chart_draw(&details->chart, details->recording, run, -1,
			   rect_take_top(&area, MIN(area.height / 3, 14)), true);
	draw_sheets(details, entry->snapshot, area);
}

static void move(void *view, struct keystroke key)
{
	struct details *details = view;

	details->top = CLAMP(details->top + keystroke_movement(key, details->page), 0, MOVE_ALL);
}

static void read_back(void *view, struct keystroke key)
{
	struct details *details = view;

	(void)key;
	background_show(details->frame, "postmortem", details->run);
}

static void close_details(void *view)
{
	struct details *details = view;

	stream_want_details(frame_board(details->frame)->stream, details->run, false);
	processes_free(&details->processes);
	json_object_put(details->outbox);
	recording_close(&details->recording);
}

static const struct binding bindings[] = {
	BIND("Esc", "back", GO_BACK, "back", PRESS_ESCAPE, 'i'),
	BIND("t", "timeline", read_back, "read the run back: its summary, timeline and logs", 't'),
	MOVING_BINDINGS(move),
	{ .shown = NULL },
};

static int open_details(void *view, struct frame *frame, const struct view_subject *subject,
			struct error *err)
{
	struct details *details = view;

	details->frame = frame;
	str_copy(details->run, sizeof(details->run), subject->run);
	details->recording = recording_open(frame_client(frame), subject->run, NULL, err);
	stream_want_details(frame_board(frame)->stream, subject->run, true);
	return 0;
}

const struct view_kind details_view = {
	.name = "details",
	.opener = BIND("i", "details", NULL,
		       "details: processes, graphs, connections, walls and policy", 'i'),
	.bindings = bindings,
	.size = sizeof(struct details),
	.open = open_details,
	.draw = draw,
	.close = close_details,
};
