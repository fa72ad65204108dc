/* Adds up the events of some logs, and draws that as a summary and as tables of counts. */
#include "overview.h"

#include "paddock/client/tasks.h"
#include "paddock/logview/runfacts.h"

#define TIMELINE_LEAST_ROWS 5
#define LISTED_WHEN_MAXIMISED 200
#define ALL_COUNTS_COLUMNS 150

static int find_changes(const struct client *client, const void *context, json_object *result,
			struct error *err)
{
	const struct overview *overview = context;
	scoped_free char *text = task_describe_changes(client,
						       &overview->logs->items[0].records.run);

	(void)err;
	json_set_string(result, "text", text);
	return 0;
}

static void take_changes(void *context, json_object *result)
{
	struct overview *overview = context;

	str_replace(&overview->logs->items[0].records.run.changed_files,
		    json_get_string(result, "text", NULL));
}

void overview_open(struct overview *overview, struct frame *frame, const struct log_set *logs,
		   const struct filter *filter)
{
	static const struct query everything;

	*overview = (struct overview){
		.frame = frame, .logs = logs, .filter = filter, .counted = BY_TOOL
	};
	summary_open(&overview->summary, logs->sources, logs->count, &everything);
	if (logs->count > 0 && logs->items[0].records.is_ours &&
	    run_has_agent(&logs->items[0].records.run))
		task_start(&overview->changes, frame,
			   (struct task_order){ find_changes, take_changes, .context = overview });
}

static const struct summary *counted_summary(const struct overview *overview)
{
	return overview->filter->text ? &overview->filtered : &overview->summary;
}

void overview_refilter(struct overview *overview)
{
	summary_close(&overview->filtered);
	summary_open(&overview->filtered, overview->logs->sources, overview->logs->count,
		     &overview->filter->query);
	overview->count_row = 0;
}

bool overview_work(struct overview *overview, bool is_for_counts, int64_t deadline_ms)
{
	return summary_work(is_for_counts && overview->filter->text ? &overview->filtered :
								      &overview->summary,
			    deadline_ms);
}

void overview_next_table(struct overview *overview, bool is_forward)
{
	overview->counted = BY_TOOL + (overview->counted - BY_TOOL + (is_forward ? 1U : 2U)) % 3;
	overview->count_row = 0;
}

void overview_close(struct overview *overview)
{
	task_settle(&overview->changes);
	summary_close(&overview->summary);
	summary_close(&overview->filtered);
}

enum { COUNT_WIDTH = 8, BYTES_WIDTH = 6 };

static char *describe_progress(const struct summary *summary)
{
	return summary->is_whole ? NULL : xasprintf("reading %d%%", summary_progress(summary));
}

static void add_in_brief(struct sheet *sheet, const char *name, const struct run *run,
			 int64_t wall_ms)
{
	char age[UNIT_TEXT_SIZE], peak[UNIT_TEXT_SIZE];
	const char *mark = plan_isolation_mark(&run->plan);
	scoped_free char *text = xasprintf("%s%s%s, %s, peak %s", mark ? mark : "",
					   mark ? ", " : "", run_state_word(run),
					   duration_format(run_age_ms(run, wall_ms), age),
					   size_format(run->status.usage.memory_peak, peak));

	sheet_add_short_fact(sheet, name, run->status.exit_code ? FACT_WARNING : FACT_PLAIN, text);
}

void overview_draw_summary(struct overview *overview, struct rect *area, bool is_maximised)
{
	scoped_sheet struct sheet sheet = { .width = rect_inside(*area).width, FACT_LABEL_WIDTH };
	scoped_free char *progress = describe_progress(&overview->summary);
	const struct log_set *logs = overview->logs;
	bool are_several = logs->count > 1 && log_set_owner(logs, logs->count - 1) != logs->items;
	fact_fn *add = is_maximised ? sheet_add_fact : sheet_add_short_fact;

	for (size_t i = 0; i < overview->logs->count; i++) {
		const struct records *records = &overview->logs->items[i].records;

		if (!records_have_run(records))
			continue;
		if (are_several && !is_maximised) {
			add_in_brief(&sheet, overview->logs->sources[i].name, &records->run,
				     frame_wall_ms(overview->frame));
			continue;
		}
		if (are_several)
			sheet_add_heading(&sheet, overview->logs->sources[i].name);
		run_list_outcome(&records->run, frame_wall_ms(overview->frame), add, &sheet);
		run_list_usage(&records->run, add, &sheet);
	}
	if (are_several && is_maximised)
		sheet_add_heading(&sheet, "All together");
	summary_list_facts(&overview->summary,
			   is_maximised ? LISTED_WHEN_MAXIMISED : (size_t)MAX(area->height / 8, 1),
			   add, &sheet);

	bool takes_all = is_maximised || area->height < 3 * TIMELINE_LEAST_ROWS;
	int needed = MIN(sheet.count + 2, area->height - TIMELINE_LEAST_ROWS);
	struct rect box = rect_take_top(area, takes_all ? area->height : needed);
	scoped_free char *title = xasprintf("Summary%s%s", progress ? ", " : "",
					    progress ? progress : "");

	overview->page = box.height - 2;
	overview->summary_top = CLAMP(overview->summary_top, 0, sheet.count - overview->page);
	overview->summary_has_more = overview->summary_top + overview->page < sheet.count;
	sheet_draw_boxed(&sheet, box, title, overview->summary_top);
}

static void draw_count(struct pen *pen, enum summary_list which, const struct count *count)
{
	char bytes[UNIT_TEXT_SIZE];

	if (which != BY_REASON)
		pen_count(pen, ROLE_TEXT, COUNT_WIDTH, count->all);
	pen_count(pen, ROLE_BAD, COUNT_WIDTH, count->denied);
	if (which == BY_HOST)
		pen_column(pen, ROLE_DIM, -BYTES_WIDTH, size_format(count->bytes, bytes));
	pen->x++;
	pen_text(pen, ROLE_TEXT, count->name);
}

static void draw_table(struct overview *overview, enum summary_list which, struct rect area)
{
	static const char *const titles[] = { "By tool", "By reason", "By host" };
	static const char *const headings[] = { "       ALL   DENIED  TOOL", "    DENIED  REASON",
						"       ALL   DENIED  BYTES  HOST" };
	const struct counts *counts = &counted_summary(overview)->lists[which];
	scoped_free struct count *ranked = counts_ranked(counts);
	scoped_free char *note = describe_progress(counted_summary(overview));
	scoped_free char *title = filter_title(overview->filter, titles[which - BY_TOOL], "");
	bool has_focus = which == overview->counted;
	const char *usual_note = has_focus ? "h l choose" : NULL;
	struct rect inside = canvas_box(area, title, note ? note : usual_note,
					has_focus ? ROLE_FOCUS : ROLE_BORDER);
	int count = (int)counts->count, top = 0;

	canvas_text(inside, 0, ROLE_DIM, count ? headings[which - BY_TOOL] : "None.");
	if (has_focus) {
		overview->page = MAX(inside.height - 2, 1);
		overview->count_row = CLAMP(overview->count_row, 0, count - 1);
		top = scroll_to_show(0, overview->count_row, inside.height - 1, count);
	}
	for (int i = top; i < MIN(top + inside.height - 1, count); i++) {
		bool is_selected = has_focus && i == overview->count_row;
		struct pen pen = pen_at_item(inside, 1 + i - top, is_selected);

		pen_column(&pen, ROLE_KEY, 1, is_selected ? ">" : "");
		draw_count(&pen, which, &ranked[i]);
	}
}

void overview_draw_counts(struct overview *overview, struct rect area, bool is_maximised)
{
	if (area.width >= ALL_COUNTS_COLUMNS) {
		draw_table(overview, BY_TOOL, rect_take_left(&area, area.width / 4));
		draw_table(overview, BY_REASON, rect_take_left(&area, area.width * 3 / 5));
		draw_table(overview, BY_HOST, area);
	} else if (area.height >= 3 * TIMELINE_LEAST_ROWS && !is_maximised) {
		draw_table(overview, BY_TOOL, rect_take_top(&area, area.height / 3));
		draw_table(overview, BY_REASON, rect_take_top(&area, area.height / 2));
		draw_table(overview, BY_HOST, area);
	} else {
		draw_table(overview, overview->counted, area);
	}
}

/* A phrase cannot hold a quote, so the part before one has to do. */
char *overview_query(const struct overview *overview)
{
	const struct counts *counts = &counted_summary(overview)->lists[overview->counted];
	scoped_free struct count *ranked = counts_ranked(counts);
	const char *name = (size_t)overview->count_row < counts->count ?
				   ranked[overview->count_row].name :
				   COUNTS_OTHERS;
	int length = (int)MIN(strcspn(name, "\""), (size_t)200);
	bool is_field = overview->counted == BY_TOOL && !name[length];

	if (length == 0 || str_eq(name, COUNTS_OTHERS) || str_eq(name, REASON_UNSAID))
		return overview->counted == BY_REASON ? xstrdup("action:deny") : NULL;
	return xasprintf("%s%s\"%.*s\"", overview->counted == BY_REASON ? "action:deny " : "",
			 is_field ? "tool:" : "", length, name);
}
