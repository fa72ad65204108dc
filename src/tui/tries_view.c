/* The tries at one task side by side: how each stands, what it has cost, and its changes. */
#include "asking.h"
#include "background.h"
#include "changeset.h"
#include "paddock/base/clock.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/client/tries.h"
#include "paddock/logview/changefacts.h"
#include "run_rows.h"
#include "sheet.h"
#include "standings.h"
#include "task.h"
#include "work_keys.h"

#define COLUMN_LEAST 38
#define PATCH_MAX_BYTES (32 * KIB)
#define RELOAD_MS (2 * SECOND_MS)
#define FACT_ROWS 6

struct tries {
	struct frame *frame;
	struct run run; /* that the view was opened on */
	struct strv ids;
	json_object *changes; /* by id */
	struct task loading;
	struct standings standings;
	int64_t due_ms;
	int chosen, first, top, page;
	char asked[RUN_ID_SIZE]; /* that the dialog would pick */
};

static int load(const struct client *client, const void *context, json_object *result,
		struct error *err)
{
	const struct tries *tries = context;
	scoped_strv struct strv ids = { 0 };

	tries_list(client, &tries->run, &ids);
	json_set_strv(result, "ids", &ids);
	strv_each(id, &ids) {
		scoped_run struct run run = { 0 };
		json_object *changes = json_object_new_object();

		if (client->ops->load(client, id, &run, err) < 0 ||
		    changeset_load(client, &run, NULL, &(struct selection){ .skips_ignored = true },
				   (struct patch_room){ .each = PATCH_MAX_BYTES }, changes,
				   err) < 0)
			json_set_string(changes, "problem", err->text);
		json_set(result, id, changes);
	}
	return 0;
}

static void on_loaded(void *context, json_object *result)
{
	struct tries *tries = context;

	tries->due_ms = clock_awake_ms() + MAX(RELOAD_MS, 5 * (clock_awake_ms() - tries->due_ms));
	json_release(&tries->changes);
	tries->changes = json_object_get(result);
	if (json_count(json_get(result, "ids", json_type_array)) == 0)
		return;
	strv_free(&tries->ids);
	json_get_strv(result, "ids", &tries->ids);
	tries->chosen = MIN(tries->chosen, (int)tries->ids.count - 1);
}

static enum work_state work(void *view, int64_t deadline_ms)
{
	struct tries *tries = view;

	standings_look(&tries->standings);
	if (!task_is_running(&tries->loading) && deadline_ms >= tries->due_ms) {
		tries->due_ms = clock_awake_ms();
		task_start(&tries->loading, tries->frame,
			   (struct task_order){ load, on_loaded, .context = tries });
	}
	return WORK_WAITING;
}

static void draw_fact(struct rect area, int row, const char *label, enum role role,
		      const char *text)
{
	struct pen pen = pen_at(area, row);

	pen_column(&pen, ROLE_DIM, 6, label);
	pen_text(&pen, role, *text ? text : "-");
}

static void draw_facts(const struct tries *tries, const struct run *run, struct rect area)
{
	const struct standing *standing = &run->status.standing;
	char time[UNIT_TEXT_SIZE];
	scoped_free char *size = xasprintf("%lld file%s, +%lld -%lld", (long long)standing->files,
					   standing->files == 1 ? "" : "s",
					   (long long)standing->added,
					   (long long)standing->removed);
	scoped_free char *cost = run_cost(run);
	scoped_free char *said = text_flatten(run->speech.last_message ? run->speech.last_message :
									 "");

	draw_fact(area, 0, "agent", ROLE_STRONG, run->plan.agent ? run->plan.agent : "");
	draw_fact(area, 1, "change", ROLE_KEY, size);
	draw_fact(area, 2, "check", check_role(standing), standing_check(standing));
	draw_fact(area, 3, "time", ROLE_TEXT,
		  duration_format(run_work_ms(run, frame_wall_ms(tries->frame)), time));
	draw_fact(area, 4, "cost", ROLE_TEXT, cost);
	draw_fact(area, 5, "said", ROLE_TEXT, said);
}

static void fill_changes(struct sheet *sheet, json_object *changes)
{
	json_object *file;

	if (json_get_string(changes, "problem", NULL))
		sheet_add(sheet, NULL, ROLE_WAITING, "%s", json_get_string(changes, "problem", ""));
	json_each(file, json_get(changes, "files", json_type_array)) {
		scoped_change_words struct change_words words = change_words_of(file);
		const char *patch = json_get_string(file, "patch", "");
		bool in_hunks = false;

		if (sheet_is_full(sheet))
			break;
		sheet_add_line(sheet,
			       json_get_string(file, "risk", NULL) ? ROLE_WAITING : ROLE_STRONG,
			       "%c %s  %s", words.letter, words.path, words.amount);
		for (const char *line = patch; *line && !sheet_is_full(sheet);
		     line += strcspn(line, "\n") + 1) {
			enum fact_weight weight = patch_line_weight(line, &in_hunks);
			scoped_free char *shown = in_hunks ? patch_line_shown(line) : NULL;

			if (shown)
				sheet_add_fact(sheet, NULL, weight, shown);
		}
	}
}

/* Returns how many rows its changes have, as far as they were wanted. */
static int draw_try(struct tries *tries, int index, struct rect area)
{
	const struct board_run *entry = board_find(frame_board(tries->frame),
						   tries->ids.items[index]);
	const struct run *run = entry ? run_of(entry) : NULL;
	struct rect inside =
		canvas_box(area, run ? run->plan.name : run_short_id(tries->ids.items[index]),
			   run ? run_state_word(run) : NULL,
			   index == tries->chosen ? ROLE_FOCUS : ROLE_BORDER);
	struct rect facts = rect_take_top(&inside, MIN(FACT_ROWS + 1, inside.height / 2 + 1));
	scoped_sheet struct sheet sheet = { inside.width, .most = tries->top + inside.height };

	if (run)
		draw_facts(tries, run, facts);
	fill_changes(&sheet, json_get(tries->changes, tries->ids.items[index], json_type_object));
	sheet_draw(&sheet, inside, MIN(tries->top, MAX(sheet.count - inside.height, 0)));
	tries->page = MAX(inside.height, 1);
	return sheet.count;
}

static void draw(void *view, struct rect area)
{
	struct tries *tries = view;
	int count = (int)tries->ids.count, visible = CLAMP(area.width / COLUMN_LEAST, 1, count),
	    longest = 0;
	const char *task = tries->run.plan.task ? tries->run.plan.task : tries->run.plan.name;
	scoped_free char *flat = text_flatten(task);
	struct pen pen = pen_at(rect_inset(rect_take_top(&area, 1)), 0);

	pen_printf(&pen, ROLE_STRONG, "Try %d of %d at: ", tries->chosen + 1, count);
	pen_text(&pen, ROLE_TEXT, flat);
	tries->first = scroll_to_show(tries->first, tries->chosen, visible, count);
	for (int i = 0; i < visible; i++) {
		int rows = draw_try(tries, tries->first + i,
				    rect_take_left(&area, area.width / (visible - i)));

		longest = MAX(longest, rows);
	}
	tries->top = CLAMP(tries->top, 0, longest - tries->page);
}

static void choose(void *view, struct keystroke key)
{
	struct tries *tries = view;
	int count = (int)tries->ids.count;

	tries->chosen =
		(tries->chosen + (key.code == 'h' || key.code == PRESS_LEFT ? count - 1 : 1)) %
		count;
}

static void move(void *view, struct keystroke key)
{
	struct tries *tries = view;

	tries->top = CLAMP(tries->top + keystroke_movement(key, tries->page), 0, MOVE_ALL);
}

static int put_others_away(const struct client *client, const struct run *run, struct launch launch,
			   json_object *result, struct error *err)
{
	scoped_strv struct strv others = { 0 };

	(void)launch;
	if (tries_pick(client, run, &others, err) < 0)
		return -1;
	return background_say(result, "Picked %s, and put %zu away; M merges it.", run->plan.name,
			      others.count);
}

static int pick(void *view, const char *text, struct error *err)
{
	const struct tries *tries = view;
	const struct client *client = frame_client(tries->frame);
	scoped_run struct run run = { 0 };

	(void)text;
	if (client->ops->load(client, tries->asked, &run, err) < 0 ||
	    background_do(tries->frame, &run, (struct quick_work){ .act = put_others_away }, err) <
		    0)
		return -1;
	board_look_again(frame_board(tries->frame));
	return 0;
}

static void act(void *view, struct keystroke key)
{
	struct tries *tries = view;
	const char *id = tries->ids.items[tries->chosen];
	const struct board_run *entry = board_find(frame_board(tries->frame), id);
	scoped_free char *title = xasprintf("Pick %s?",
					    entry ? run_of(entry)->plan.name : run_short_id(id));

	str_copy(tries->asked, sizeof(tries->asked), id);
	if (key.code == 'p')
		asking_for_yes(tries->frame,
			       (struct asking){ title,
						"The others are stopped and put away. Their work "
						"stays until they are removed.",
						.verb = "pick", .take = pick, .context = tries });
	else if (key.code == 'd' || key.code == PRESS_ENTER)
		frame_show(tries->frame, "diff", &(struct view_subject){ .run = id });
	else
		work_keys_press(tries->frame, id, key);
}

static const struct binding bindings[] = {
	BIND("h l Left Right", "choose", choose, "choose a try", 'h', 'l', PRESS_LEFT, PRESS_RIGHT,
	     PRESS_TAB),
	BIND("p", "pick", act, "pick it, and put the others away", 'p'),
	BIND("d Enter", "diff", act, "read and review its changes", 'd', PRESS_ENTER),
	BIND("Esc", "back", GO_BACK, "back", PRESS_ESCAPE, '='),
	WORK_BINDINGS(act),
	MOVING_BINDINGS(move),
	{ .shown = NULL },
};

static int open_tries(void *view, struct frame *frame, const struct view_subject *subject,
		      struct error *err)
{
	const struct client *client = frame_client(frame);
	struct tries *tries = view;

	tries->frame = tries->standings.frame = frame;
	if (client->ops->load(client, subject->run, &tries->run, err) < 0)
		return -1;
	tries_list(client, &tries->run, &tries->ids);
	if (tries->ids.count < 2)
		return error_set(err, "%s is the only try at its task; B forks it",
				 tries->run.plan.name);
	tries->chosen = MAX(str_index((const char *const *)tries->ids.items, tries->ids.count,
				      subject->run),
			    0);
	return 0;
}

static void close_tries(void *view)
{
	struct tries *tries = view;

	task_settle(&tries->loading);
	standings_close(&tries->standings);
	json_object_put(tries->changes);
	strv_free(&tries->ids);
	run_free(&tries->run);
}

const struct view_kind tries_view = {
	.name = "tries",
	.opener = BIND("=", "compare", NULL, "compare the tries at the run's task, and pick one",
		       '='),
	.bindings = bindings,
	.size = sizeof(struct tries),
	.open = open_tries,
	.draw = draw,
	.close = close_tries,
	.work = work,
};
