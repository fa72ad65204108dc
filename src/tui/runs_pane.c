/* The pane that lists runs and their running host commands. It sets the selected run. */
#include "paddock/base/units.h"
#include "paddock/kinds/kinds.h"
#include "pane.h"
#include "run_rows.h"
#include "tally.h"

#include <stdio.h>

/* So that no row moves while somebody steps towards it. */
#define STILL_AFTER_KEY_MS 2000

enum run_order { ORDER_START, ORDER_NAME, ORDER_CPU, ORDER_MEMORY, ORDER_BLOCKED, ORDER_COUNT };

/* A run, or one of its running host commands. */
struct row {
	const struct board_run *entry;
	const struct request *host_command;
};

struct runs_pane {
	struct pane base;
	enum run_order order;
	json_object *passing; /* by id: whether an ended run passes the filter */
	struct row *rows;     /* as list_rows() left them; valid until the loop next runs */
	int count, current;   /* rows in all, and the index of the selected one */
};

static const char *const order_titles[ORDER_COUNT] = { "", ", by name", ", by cpu", ", by memory",
						       ", by blocked" };

/* An ended run stays as it is, so its answer is kept. */
static bool passes(const struct runs_pane *pane, struct board_run *entry)
{
	const struct filter *filter = &pane->base.filter;
	const struct run *run = run_of(entry);
	json_object *known;

	if (filter->query.count == 0)
		return true;
	if (json_object_object_get_ex(pane->passing, run->id, &known))
		return json_object_get_boolean(known);

	scoped_json json_object *shown = json_object_new_object();
	json_set_string(shown, "run", run->id);
	json_set_time(shown, "ts", run->started_ms);
	json_set_string(shown, "name", run->plan.name);
	json_set_string(shown, "machine", run->plan.machine);
	json_set_strv(shown, "command", &run->plan.command);
	json_set_string(shown, "task", run->speech.task);
	json_set_string(shown, "state", row_state_word(pane->base.frame, run));
	json_set_string(shown, "phase", run_state_names[run->status.state]);

	bool does = query_matches(&filter->query, shown);
	if (!run_is_live(run))
		json_set_bool(pane->passing, run->id, does);
	return does;
}

static double weight_of(const struct run *run, enum run_order order)
{
	const struct usage *usage = &run->status.usage;

	if (order == ORDER_CPU)
		return run_is_live(run) ? usage->cpu_percent : (double)usage->cpu_us;
	if (order == ORDER_MEMORY)
		return (double)(run_is_live(run) ? usage->memory : usage->memory_peak);
	return (double)run->status.blocked;
}

/* Live runs stay above ended ones. */
static int in_order(const void *a, const void *b, void *context)
{
	const struct run *one = run_of(*(struct board_run *const *)a);
	const struct run *other = run_of(*(struct board_run *const *)b);
	enum run_order order = *(const enum run_order *)context;
	double lead = order == ORDER_NAME ? strverscmp(other->plan.name, one->plan.name) :
					    weight_of(one, order) - weight_of(other, order);

	if (run_is_live(one) != run_is_live(other))
		return run_is_live(one) ? -1 : 1;
	if (lead == 0)
		return strcmp(one->id, other->id);
	return lead > 0 ? -1 : 1;
}

/* The rest keep their order. */
static void put_needy_first(const struct runs_pane *pane, struct board_run **shown, size_t count)
{
	const struct frame *frame = pane->base.frame;
	bool may_move = !frame_pressed_ms(frame) ||
			frame_awake_ms(frame) - frame_pressed_ms(frame) >= STILL_AFTER_KEY_MS;

	for (size_t i = 0; i < count && run_is_live(run_of(shown[i])); i++) {
		struct board_run *entry = shown[i];
		enum attention need = may_move ? run_need(run_of(entry)) : ATTENTION_NONE;
		size_t place = i;

		if (may_move || !entry->rank)
			entry->rank = need ? need : ATTENTION_COUNT;
		for (; place > 0 && shown[place - 1]->rank > entry->rank; place--)
			shown[place] = shown[place - 1];
		shown[place] = entry;
	}
}

/* The place of the first row that leads the entry, or `count`. */
static size_t find_leader(struct board_run **shown, size_t count, struct board_run *entry)
{
	const char *leader = run_of(entry)->plan.leader;

	for (size_t i = 0; leader && i < count; i++)
		if (run_of(shown[i])->plan.key && str_eq(run_of(shown[i])->plan.key, leader))
			return i;
	return count;
}

/* A leader and its tasks stand together, in the place of whichever of them came first. */
static void put_under_leaders(struct board_run **shown, size_t count)
{
	scoped_free struct board_run **before = xreallocarray(NULL, count + 1,
							      sizeof(struct board_run *));
	scoped_free size_t *heads = xreallocarray(NULL, count + 1, sizeof(size_t));
	size_t placed = 0;

	for (size_t i = 0; i < count; i++) {
		size_t leader = find_leader(shown, count, shown[i]);

		before[i] = shown[i];
		before[i]->is_led = leader < count;
		heads[i] = leader < count ? leader : i;
	}
	for (size_t first = 0; first < count; first++) {
		size_t head = heads[first];

		if (!before[head])
			continue;
		shown[placed++] = TAKE(before[head]);
		for (size_t i = first; i < count; i++)
			if (before[i] && heads[i] == head)
				shown[placed++] = TAKE(before[i]);
	}
}

static void add_row(struct runs_pane *pane, struct row row)
{
	const struct selected_run *selected = pane->base.selected;

	if (row.host_command ? str_eq(row.host_command->id, selected->host_command) :
			       str_eq(run_of(row.entry)->id, selected->run))
		pane->current = pane->count;
	pane->rows = xgrow(pane->rows, (size_t)pane->count, sizeof(row));
	pane->rows[pane->count++] = row;
}

static void list_rows(struct runs_pane *pane)
{
	scoped_free struct board_run **shown = xcalloc(pane->base.board->count + 1,
						       sizeof(struct board_run *));
	size_t count = 0;

	pane->count = pane->current = 0;
	for (size_t i = 0; i < pane->base.board->count; i++)
		if (passes(pane, pane->base.board->runs[i]))
			shown[count++] = pane->base.board->runs[i];
	if (pane->order == ORDER_START)
		put_needy_first(pane, shown, count);
	else
		qsort_r(shown, count, sizeof(struct board_run *), in_order, &pane->order);
	put_under_leaders(shown, count);
	for (size_t i = 0; i < count; i++) {
		const struct snapshot *snapshot = shown[i]->snapshot;

		add_row(pane, (struct row){ shown[i], NULL });
		for (size_t j = 0; j < snapshot->request_count; j++) {
			const struct request *request = &snapshot->requests[j];

			if (request->state == REQUEST_RUNNING &&
			    (request->kind == KIND_HOST || request->kind == KIND_TOOL))
				add_row(pane, (struct row){ shown[i], request });
		}
	}
}

static int count_remarks(const struct runs_pane *pane)
{
	const struct remarks *remarks = &pane->base.board->remarks;

	return (remarks->warning != NULL) + (remarks->cut_off.count > 0);
}

static int count_rows(void *state)
{
	struct runs_pane *pane = state;

	list_rows(pane);
	return pane->count + count_remarks(pane);
}

static void move(void *state, int distance)
{
	struct runs_pane *pane = state;

	list_rows(pane);
	*pane->base.selected = (struct selected_run){ 0 };
	if (pane->count == 0)
		return;

	const struct row *row = &pane->rows[CLAMP(pane->current + distance, 0, pane->count - 1)];
	str_copy(pane->base.selected->run, sizeof(pane->base.selected->run),
		 run_of(row->entry)->id);
	if (distance > 0 && row == &pane->rows[pane->count - 1])
		stream_take_more(pane->base.board->stream, ENDED_RUNS_AT_A_TIME);
	if (row->host_command)
		str_copy(pane->base.selected->host_command,
			 sizeof(pane->base.selected->host_command), row->host_command->id);
}

static void on_key(void *state, uint32_t code)
{
	struct runs_pane *pane = state;

	if (code == 's')
		pane->order = (pane->order + 1) % ORDER_COUNT;
}

static void draw_welcome(struct rect inside)
{
	static const char *const ways[][2] = { { "n", "start an agent on a task" },
					       { "r", "run any command in a sandbox" },
					       { ":", "find any action by typing" } };

	canvas_text(inside, 0, ROLE_TEXT, "No runs yet. Press");
	for (int i = 0; i < (int)ARRAY_LEN(ways) && i + 1 < inside.height; i++) {
		struct pen pen = pen_at(inside, i + 1);

		pen_column(&pen, ROLE_KEY, -3, ways[i][0]);
		pen_printf(&pen, ROLE_TEXT, "to %s", ways[i][1]);
	}
}

static void draw_empty(const struct runs_pane *pane, struct rect inside)
{
	int row = inside.height > 3;
	struct pen pen = pen_at(inside, row);

	if (pane->base.filter.text && stream_left_out(pane->base.board->stream)) {
		pen_text(&pen, ROLE_DIM, "Looking through older runs...");
	} else if (pane->base.filter.text) {
		pen_text(&pen, ROLE_DIM, "No run matches; Esc drops the filter.");
	} else {
		draw_welcome(inside);
	}
}

static void draw_remarks(const struct remarks *remarks, struct rect rows)
{
	struct pen pen = pen_at(rows, 0);
	size_t count = remarks->cut_off.count;

	if (count > 0)
		pen_printf(&pen, ROLE_WAITING, "! %zu agent%s cut off: O restores", count,
			   count == 1 ? " was" : "s were");
	if (remarks->warning)
		canvas_text(rows, rows.height - 1, ROLE_WAITING, remarks->warning);
}

static void draw(void *state, struct rect area, enum role border)
{
	struct runs_pane *pane = state;
	int visible = area.height - 3 - count_remarks(pane);
	scoped_free char *title = filter_title(&pane->base.filter, "1 Runs",
					       order_titles[pane->order]);
	char place[UNIT_TEXT_SIZE] = "";

	list_rows(pane);
	if (pane->count > visible)
		snprintf(place, sizeof(place), "%d of %d%s", pane->current + 1, pane->count,
			 stream_left_out(pane->base.board->stream) ? "+" : "");

	struct rect inside = canvas_box(area, title, place, border);
	if (pane->count == 0) {
		draw_empty(pane, inside);
		return;
	}

	struct columns columns = rows_fit(pane->base.frame, inside.width);
	int top = pane->base.top = scroll_to_show(pane->base.top, pane->current, visible,
						  pane->count);

	rows_draw_heading(pen_at(inside, 0), &columns);
	draw_remarks(&pane->base.board->remarks,
		     rect_rows(inside, 1 + visible, count_remarks(pane)));
	for (int i = top; i < MIN(top + visible, pane->count); i++) {
		struct pen pen = pen_at_item(inside, 1 + i - top, i == pane->current);

		pen_column(&pen, ROLE_KEY, 1, i == pane->current ? ">" : "");
		if (pane->rows[i].host_command)
			row_draw_host_command(pane->base.frame, &pen, &columns, pane->rows[i].entry,
					      pane->rows[i].host_command);
		else
			row_draw_run(pane->base.frame, &pen, &columns, pane->rows[i].entry);
	}
}

static char *copy(void *state)
{
	struct runs_pane *pane = state;

	return xstrdup(*pane->base.selected->host_command ? pane->base.selected->host_command :
							    pane->base.selected->run);
}

static int filter(void *state, const char *text, struct error *err)
{
	struct runs_pane *pane = state;

	json_object_put(pane->passing);
	pane->passing = json_object_new_object();
	return filter_set(&pane->base.filter, text, err);
}

static void click(void *state, int row)
{
	struct runs_pane *pane = state;

	list_rows(pane);
	if (row > 0 && pane->base.top + row - 1 < pane->count)
		move(pane, pane->base.top + row - 1 - pane->current);
}

static void close_pane(void *state)
{
	struct runs_pane *pane = state;

	json_object_put(pane->passing);
	free(pane->rows);
}

const struct pane_kind runs_pane = {
	.size = sizeof(struct runs_pane),
	.draw = draw,
	.move = move,
	.key = on_key,
	.copy = copy,
	.close = close_pane,
	.click = click,
	.count_rows = count_rows,
	.filter = filter,
	.filter_hint = "words of a name, a command or a state",
};
