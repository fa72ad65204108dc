#include "run_rows.h"

#include <stdio.h>

#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/kinds/kinds.h"
#include "tally.h"

enum { ID = 6, STATE = 8, AGE = 6, PERCENT = 4, MEMORY = 9, PIDS = 4, ASK = 3, BLOCKED = 7 };
enum { COST = 7, CONTEXT = 4, WIDE_NAME = 56, LEAST_SPARK = 5, ACTIVITY = 40, REMARK = 15 };

enum { MERGE_MOST = 24, MACHINE_MOST = 14 };

const char *row_state_word(struct frame *frame, const struct run *run)
{
	const char *word = run_state_word(run);
	int64_t printed_ms = run->status.printed_ms ? run->status.printed_ms : run->started_ms;
	int64_t silent_ms = frame_wall_ms(frame) - printed_ms;

	/* For an agent, that word means that it waits for you. */
	if (!run_is_live(run) && run_has_agent(run) && str_eq(word, "done"))
		return "exited";
	if (!str_eq(word, "running"))
		return word;
	if (run->status.bells > 0)
		return "bell";
	return silent_ms >= frame_settings(frame)->quiet_after_ms ? "quiet" : word;
}

static int room_after_name(const struct run *run)
{
	if (run_is_live_agent(run))
		return ACTIVITY;
	return plan_keeps_changes(&run->plan) || run->outbox ? REMARK : 0;
}

static struct spending spent_in_all(const struct agent_status *agent)
{
	struct spending spent = agent->spent;

	spending_add(&spent, &agent->spent_earlier, 1);
	return spent;
}

static int work_width(const struct columns *columns)
{
	return columns->change + (columns->change > 0) + columns->check + (columns->check > 0) +
	       columns->merge + (columns->merge > 0);
}

static void widen(int *width, const char *heading, const char *text)
{
	if (*text)
		*width = MAX(*width, MAX(text_width(heading), text_width(text)));
}

/* Ended runs count only while their work waits for somebody, or is the latest. */
static void measure_work(const struct board *board, int width, struct columns *columns)
{
	for (size_t i = 0, ended = 0; i < board->count && width >= 56; i++) {
		const struct run *run = run_of(board->runs[i]);
		const struct standing *standing = &run->status.standing;
		bool is_settled = standing->merges == MERGES_DONE || run->status.is_put_away;

		ended += !run_is_live(run);
		if (!standing_is_known(standing) || (is_settled && ended > 5))
			continue;

		scoped_free char *size = standing_size(standing);
		scoped_free char *merge = standing_merge(standing);
		widen(&columns->change, "CHANGE", width >= 72 ? size : "");
		widen(&columns->check, "CHECK", standing_check(standing));
		widen(&columns->merge, "MERGE", merge);
	}
	columns->merge = MIN(columns->merge, MIN(MERGE_MOST, width / 4));
}

/* With agents, what they say and cost comes before what they use of the machine. */
static struct columns choose_columns(const struct board *board, int width)
{
	bool has_agents = false, has_spent = false;

	for (size_t i = 0; i < board->count; i++) {
		const struct spending spent = spent_in_all(&run_of(board->runs[i])->status.agent);

		has_agents |= run_is_live_agent(run_of(board->runs[i]));
		has_spent |= !spending_is_empty(&spent);
	}

	struct columns work = { 0 };
	measure_work(board, width, &work);
	width -= work_width(&work);

	bool has_cost = has_spent && width >= (has_agents ? 72 : 110);
	int room = width - (has_cost ? 1 + COST + 1 + CONTEXT : 0) -
		   (has_agents ? ACTIVITY - 4 : 0);
	return (struct columns){
		.change = work.change,
		.check = work.check,
		.merge = work.merge,
		.name = 10,
		.has_id = width >= 56 || !has_agents,
		.has_usage = room >= 56,
		.has_counts = width >= 72,
		.has_pids = room >= 72,
		.has_asks = room >= 90,
		.has_cost = has_cost,
		.has_agents = has_agents,
	};
}

static int measure_machines(const struct board *board, int width)
{
	size_t count;
	const struct machine_state *machines = stream_machines(board->stream, &count);
	int widest = 0;

	for (size_t i = 0; i < count; i++)
		widen(&widest, "MACHINE", machines[i].name);
	return MIN(widest, MIN(MACHINE_MOST, width / 8));
}

struct columns rows_fit(struct frame *frame, int width)
{
	int machine = measure_machines(frame_board(frame), width);

	width -= machine + (machine > 0);

	struct columns columns = choose_columns(frame_board(frame), width);
	int longest = 0;
	int spare = width - work_width(&columns) - (2 + columns.name + 1 + STATE + 1 + AGE) -
		    (columns.has_id ? ID + 1 : 0) -
		    (columns.has_cost ? 1 + COST + 1 + CONTEXT : 0) -
		    (columns.has_usage ? 1 + PERCENT + 1 + MEMORY : 0) -
		    (columns.has_counts ? 1 + BLOCKED : 0) - (columns.has_pids ? 1 + PIDS : 0) -
		    (columns.has_asks ? 1 + ASK : 0);

	for (size_t i = 0; i < frame_board(frame)->count; i++) {
		const struct run *run = run_of(frame_board(frame)->runs[i]);

		longest = MAX(longest, text_width(run->plan.name) + room_after_name(run));
	}
	longest += width > 100 ? (width - 100) / 2 : 0; /* for the command, after the name */
	if (columns.has_pids && (width >= 110 || longest < ACTIVITY) &&
	    spare >= 2 * (LEAST_SPARK + 1)) {
		int for_name = CLAMP(longest - columns.name, 0,
				     (spare - 2 * (LEAST_SPARK + 1)) * 2 / 3);

		columns.spark = MIN((spare - for_name) / 2 - 1, GAUGE_LENGTH);
		spare -= 2 * (columns.spark + 1);
	}
	columns.machine = machine;
	columns.name = MAX(columns.name + spare, 4);
	return columns;
}

void rows_draw_heading(struct pen pen, const struct columns *columns)
{
	int spark = columns->spark ? columns->spark + 1 : 0;

	pen.x += 2;
	pen_column(&pen, ROLE_DIM, columns->has_id ? ID : 0, "ID");
	pen_column(&pen, ROLE_DIM, columns->machine, "MACHINE");
	pen_column(&pen, ROLE_DIM, columns->name, "NAME");
	pen_column(&pen, ROLE_DIM, STATE, "STATE");
	pen_column(&pen, ROLE_DIM, -AGE, columns->has_agents ? "FOR" : "AGE");
	pen_column(&pen, ROLE_DIM, -columns->change, "CHANGE");
	pen_column(&pen, ROLE_DIM, columns->check, "CHECK");
	pen_column(&pen, ROLE_DIM, columns->merge, "MERGE");
	if (columns->has_cost) {
		pen_column(&pen, ROLE_DIM, -COST, "COST");
		pen_column(&pen, ROLE_DIM, -CONTEXT, "CTX");
	}
	if (columns->has_usage) {
		pen_column(&pen, ROLE_DIM, -(spark + PERCENT), "CPU");
		pen_column(&pen, ROLE_DIM, -(spark + MEMORY), "MEMORY");
	}
	if (columns->has_counts) {
		pen_column(&pen, ROLE_DIM, columns->has_pids ? -PIDS : 0, "PIDS");
		if (columns->has_asks)
			pen_column(&pen, ROLE_DIM, -ASK, "ASK");
		pen_column(&pen, ROLE_DIM, -BLOCKED, "BLOCKED");
	}
}

static float highest(const float *values, size_t count, float at_least)
{
	for (size_t i = 0; i < count; i++)
		at_least = MAX(at_least, values[i]);
	return at_least;
}

/* Memory is drawn against its limit once that is near enough to see. */
static void draw_usage(struct pen *pen, const struct columns *columns, const struct gauge *gauge,
		       const struct usage *usage, int64_t limit)
{
	static const struct gauge empty;
	char text[2 * UNIT_TEXT_SIZE], used[UNIT_TEXT_SIZE], most[UNIT_TEXT_SIZE];

	gauge = gauge ? gauge : &empty;

	float top = highest(gauge->memory, gauge->count, 0) * 1.5F;
	pen_sparkline(pen, ROLE_CPU, columns->spark, gauge->cpu, gauge->count,
		      highest(gauge->cpu, gauge->count, 100));
	snprintf(text, sizeof(text), "%.0f%%", usage->cpu_percent);
	pen_column(pen, ROLE_TEXT, -PERCENT, text);
	pen_sparkline(pen, ROLE_MEMORY, columns->spark, gauge->memory, gauge->count,
		      limit && top * 3 > (float)limit ? (float)limit : top);
	snprintf(text, sizeof(text), "%s%s%s", size_format(usage->memory, used), limit ? "/" : "",
		 limit ? size_format(limit, most) : "");
	pen_column(pen, limit && usage->memory > limit / 10 * 9 ? ROLE_WAITING : ROLE_TEXT, -MEMORY,
		   text);
}

static enum role state_role(const struct run *run, const char *word)
{
	bool is_held = run->status.state == RUN_PAUSED || run->status.pending ||
		       run->status.prompts;

	if (str_eq(word, "bell"))
		return ROLE_WAITING;
	if (str_eq(word, "quiet"))
		return ROLE_DIM;
	if (run->status.state == RUN_QUEUED)
		return ROLE_TEXT;
	if (run->status.state == RUN_RUNNING && run->status.agent.attention)
		return attention_role(run->status.agent.attention);
	if (run_is_live(run))
		return is_held ? ROLE_WAITING : ROLE_GOOD;
	if (run->status.end_reason == END_STOPPED || run->status.is_put_away ||
	    str_eq(run_state_word(run), "done"))
		return ROLE_DIM;
	return ROLE_BAD;
}

static void draw_outcome(struct pen *pen, const struct columns *columns, const struct run *run)
{
	int spark = columns->spark ? columns->spark + 1 : 0;
	char text[2 * UNIT_TEXT_SIZE] = "", peak[UNIT_TEXT_SIZE];

	if (run->status.exit_code != 0 && spark + PERCENT >= (int)strlen("exit 255"))
		snprintf(text, sizeof(text), "exit %d", run->status.exit_code);
	pen_column(pen, ROLE_DIM, -(spark + PERCENT), text);
	snprintf(text, sizeof(text), "peak %s", size_format(run->status.usage.memory_peak, peak));
	pen_column(pen, ROLE_DIM, -(spark + MEMORY), text);
}

static void draw_cost(struct pen *pen, const struct agent_status *agent)
{
	const struct spending spent = spent_in_all(agent);
	char text[UNIT_TEXT_SIZE] = "";

	if (spent.unpriced && spent.cost >= 10 * DOLLAR)
		snprintf(text, sizeof(text), "$%d+?", (int)(spent.cost / DOLLAR));
	else if (!spending_is_empty(&spent))
		cost_format(&spent, text);
	pen_column(pen, spent.unpriced ? ROLE_DIM : ROLE_TEXT, -COST, text);
	snprintf(text, sizeof(text), "%.0f%%", MAX(agent->context_percent, 1));
	pen_column(pen, agent->context_percent >= 80 ? ROLE_WAITING : ROLE_TEXT, -CONTEXT,
		   agent->context_percent > 0 ? text : "");
}

static void draw_name(struct frame *frame, struct pen *pen, const struct columns *columns,
		      const struct board_run *entry)
{
	const struct run *run = run_of(entry);
	bool is_brief = columns->name < ACTIVITY && run_is_live(run) && *run->status.activity &&
			run_is_busy(run);
	scoped_free char *command = is_brief ? xstrdup(run->status.activity) :
					       run_doing(run, columns->name >= WIDE_NAME);
	int changed = (int)json_get_int(frame_board(frame)->remarks.counts, run->id, 0);
	struct pen cell = *pen;

	cell.right = MIN(pen->x + columns->name, pen->right);
	if (entry->is_led)
		pen_text(&cell, ROLE_DIM, "- ");
	if (!columns->has_pids && !plan_is_sandboxed(&run->plan))
		pen_text(&cell, ROLE_WAITING, "UNSANDBOXED ");
	if (plan_is_sandboxed(&run->plan) && plan_isolation_mark(&run->plan)) {
		pen_text(&cell, ROLE_DIM, plan_isolation_mark(&run->plan));
		pen_text(&cell, ROLE_DIM, " ");
	}
	if (run->status.hook == HOOK_SILENT)
		pen_text(&cell, ROLE_BAD, "NO HOOK ");
	pen_text(&cell, run_is_live(run) ? ROLE_STRONG : ROLE_TEXT, run->plan.name);
	for (size_t i = 0; run_is_live(run) && i < MIN(run->status.published_count, (size_t)2); i++)
		pen_printf(&cell, ROLE_KEY, "  %s:%d",
			   columns->name >= WIDE_NAME ? "http://localhost" : "",
			   run->status.published[i].host_port);
	if (changed && !(columns->change && run->status.standing.files > 0))
		pen_printf(&cell, ROLE_KEY, "  %d changed", changed);
	if (json_count(run->outbox))
		pen_printf(&cell, ROLE_KEY, "  %zu in outbox", json_count(run->outbox));
	if (cell.right - cell.x >= (run->plan.agent && *run->status.activity ? 6 : 12))
		pen_printf(&cell, ROLE_DIM, "  %.200s", command);
	pen->x += columns->name + 1;
}

enum role check_role(const struct standing *standing)
{
	static const enum role roles[CHECK_STATE_COUNT] = { ROLE_DIM, ROLE_TEXT, ROLE_GOOD,
							    ROLE_BAD, ROLE_DIM };

	return roles[standing->check];
}

enum role merge_role(const struct standing *standing)
{
	if (standing->merges == MERGES_DONE)
		return ROLE_DIM;
	if (str_eq(standing->pull.checks, "fail"))
		return ROLE_BAD;
	return standing->merges == MERGES_WITH_CONFLICTS || standing->merges == MERGES_UNRESOLVED ?
		       ROLE_WAITING :
		       ROLE_TEXT;
}

static void draw_work(struct pen *pen, const struct columns *columns,
		      const struct standing *standing)
{
	scoped_free char *size = standing_size(standing);
	scoped_free char *merge = standing_merge(standing);

	pen_column(pen, standing->merges == MERGES_DONE ? ROLE_DIM : ROLE_KEY, -columns->change,
		   size);
	pen_column(pen, check_role(standing), columns->check, standing_check(standing));
	pen_column(pen, merge_role(standing), columns->merge, merge);
}

static bool is_out_of_reach(struct frame *frame, const struct run *run)
{
	const struct machine_state *machine = stream_machine_of(frame_board(frame)->stream,
								run->plan.machine);

	return machine && !machine->is_up;
}

/* As it last was, and how long ago that is. */
static void draw_out_of_reach(struct frame *frame, struct pen *pen, const struct columns *columns,
			      const struct run *run)
{
	int64_t since_ms =
		stream_machine_of(frame_board(frame)->stream, run->plan.machine)->since_ms;
	char age[UNIT_TEXT_SIZE];

	pen_column(pen, ROLE_DIM, columns->name, run->plan.name);
	pen_column(pen, ROLE_DIM, STATE, run_state_word(run));
	pen_column(pen, ROLE_DIM, -AGE,
		   duration_format(MAX(frame_wall_ms(frame) - since_ms, 0) / 1000 * 1000, age));
	pen_text(pen, ROLE_DIM, "ago");
}

void row_draw_run(struct frame *frame, struct pen *pen, const struct columns *columns,
		  const struct board_run *entry)
{
	const struct run *run = run_of(entry);
	const char *word = row_state_word(frame, run);
	bool live = run_is_live(run);
	int64_t since_ms = run->status.agent.attention ? run->status.agent.since_ms :
							 run->started_ms;
	int64_t age_ms = MAX(frame_wall_ms(frame) - since_ms, 0) / 1000 * 1000;
	char age[UNIT_TEXT_SIZE];

	pen_column(pen, ROLE_DIM, columns->has_id ? ID : 0, run_short_id(run->id));
	pen_column(pen, is_out_of_reach(frame, run) ? ROLE_DIM : ROLE_TEXT, columns->machine,
		   run->plan.machine ? run->plan.machine : "");
	if (live && is_out_of_reach(frame, run)) {
		draw_out_of_reach(frame, pen, columns, run);
		return;
	}
	draw_name(frame, pen, columns, entry);
	pen_column(pen, state_role(run, word), STATE, word);
	pen_column(pen, live ? ROLE_TEXT : ROLE_DIM, -AGE,
		   duration_format(live ? age_ms : run->status.duration_ms, age));
	draw_work(pen, columns, &run->status.standing);
	if (columns->has_cost)
		draw_cost(pen, &run->status.agent);
	if (run_has_not_started(run))
		return;
	if (columns->has_usage && live)
		draw_usage(pen, columns, board_gauge(entry, ""), &run->status.usage,
			   run->limits.memory);
	else if (columns->has_usage)
		draw_outcome(pen, columns, run);
	if (columns->has_pids && !plan_is_sandboxed(&run->plan))
		pen_right(pen, ROLE_WAITING, "UNSANDBOXED");
	if (!columns->has_counts || !plan_is_sandboxed(&run->plan))
		return;
	if (live && columns->has_pids)
		pen_count(pen, ROLE_TEXT, PIDS, run->status.usage.pids);
	if (live && columns->has_asks)
		pen_count(pen, ROLE_WAITING, ASK, run->status.pending);
	pen->x = pen->right - BLOCKED;
	pen_count(pen, ROLE_BAD, BLOCKED, run->status.blocked);
}

void row_draw_host_command(struct frame *frame, struct pen *pen, const struct columns *columns,
			   const struct board_run *entry, const struct request *request)
{
	scoped_free char *summary = request_summary(request);
	char age[UNIT_TEXT_SIZE];
	scoped_free char *branch = xasprintf("%s %s", canvas_glyph("└", "`"),
					     request_kind_names[request->kind]);

	pen_column(pen, request_is_outside(request) ? ROLE_WAITING : ROLE_TEXT, ID, branch);

	pen->x += columns->machine + (columns->machine > 0);

	struct pen cell = *pen;
	cell.right = MIN(pen->x + columns->name + 1 + STATE - (columns->has_id ? 0 : ID + 1),
			 pen->right);
	pen->x = cell.right + 1;
	if (request->needs_input) {
		pen_right(&cell, ROLE_ALARM, "needs input");
		cell.right--;
	}
	pen_text(&cell, ROLE_TEXT, summary);
	pen_column(pen, ROLE_TEXT, -AGE,
		   duration_format((frame_wall_ms(frame) - request->started_ms) / 1000 * 1000,
				   age));
	pen->x += work_width(columns);
	pen->x += columns->has_cost ? COST + 1 + CONTEXT + 1 : 0;
	if (columns->has_usage)
		draw_usage(pen, columns, board_gauge(entry, request->id), &request->usage, 0);
	if (columns->has_asks)
		pen_count(pen, ROLE_TEXT, PIDS, request->usage.pids);
	if (columns->has_counts && request_is_outside(request))
		pen_right(pen, ROLE_WAITING, "UNSANDBOXED");
}
