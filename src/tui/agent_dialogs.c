#include "agent_dialogs.h"

#include "background.h"
#include "editor.h"
#include "input.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/client/planning.h"
#include "paddock/client/tasks.h"
#include "paddock/client/tries.h"
#include "sheet.h"

#define FORM_WIDTH 84
#define DIALOG_WIDTH 66
#define LABEL_WIDTH 6
#define PROMPT_ROWS_LEAST 4
#define FOLDERS_MOST 12

/* Agents fold their screens, and their status lines, in a smaller terminal. */
#define AGENT_COLUMNS_LEAST 80
#define AGENT_ROWS_LEAST 24

enum { AGENT, FOLDER, MODE, PICKER_COUNT, PROMPT = PICKER_COUNT };

struct picker {
	struct strv values;
	size_t chosen;
};

struct task_form {
	struct starting starting;
	struct buf *draft;
	struct text_input prompt, folder; /* one that is typed stands before the picker's */
	struct picker pickers[PICKER_COUNT];
	struct strv rivals; /* agents that get the task besides the picker's */
	int focus;
	struct error problem;
};

static struct launch launch_of(const struct starting *starting, const struct plan *plan)
{
	const struct terminal_size window = {
		(uint16_t)MAX(starting->screen->width, AGENT_COLUMNS_LEAST),
		(uint16_t)MAX(starting->screen->height, AGENT_ROWS_LEAST)
	};

	return (struct launch){ plan, LAUNCH_DETACHED, window, .notice = frame_say_notice,
				.context = starting->frame };
}

static void show_started(const struct starting *starting, const char *id)
{
	stream_rescan(frame_board(starting->frame)->stream);
	starting->started(starting->context, id);
}

static const char *picked(const struct task_form *form, int which)
{
	const struct picker *picker = &form->pickers[which];

	if (which == FOLDER && form->folder.text.length > 0)
		return form->folder.text.data;
	return picker->values.count > 0 ? picker->values.items[picker->chosen] : NULL;
}

static void draw_picker(const struct task_form *form, int which, struct pen pen)
{
	static const char *const labels[PICKER_COUNT] = { "agent", "folder", "mode" };
	const struct picker *picker = &form->pickers[which];
	const char *value = picked(form, which);
	scoped_free char *place = xasprintf(" %zu of %zu", picker->chosen + 1,
					    picker->values.count);

	pen_column(&pen, ROLE_KEY, 1, form->focus == which ? ">" : "");
	pen_column(&pen, form->focus == which ? ROLE_KEY : ROLE_TEXT, LABEL_WIDTH, labels[which]);
	if (which == FOLDER && form->folder.text.length > 0) {
		text_input_draw(&form->folder, &pen, "", form->focus == FOLDER);
		return;
	}
	if (!value) {
		pen_text(&pen, ROLE_BAD, which == AGENT ? "none is on your PATH" : "none");
		return;
	}
	pen_right(&pen, ROLE_DIM, picker->values.count > 1 ? place : "");
	for (size_t i = 0; which == AGENT && i < form->rivals.count; i++)
		pen_printf(&pen, ROLE_STRONG, "%s + ", form->rivals.items[i]);
	pen_text(&pen, ROLE_STRONG, which == FOLDER ? path_base(value) : value);
	if (which == FOLDER)
		pen_printf(&pen, ROLE_DIM, "  %s", value);
	else if (which == MODE && picker->chosen == 0)
		pen_text(&pen, ROLE_DIM, "  a worktree of the last commit, in a repository");
}

static void draw_form(void *dialog, struct rect screen)
{
	const struct task_form *form = dialog;
	int width = MIN(FORM_WIDTH, screen.width);
	scoped_sheet struct sheet problem = { .width = width - 4 };

	sheet_add(&problem, NULL, ROLE_BAD, "%s", form->problem.text);

	int prompt_rows = MAX(text_input_rows(&form->prompt, width - 6), PROMPT_ROWS_LEAST);
	int other_rows = PICKER_COUNT + problem.count + 1;
	struct rect inside = canvas_box(rect_centered(screen, width, prompt_rows + other_rows + 2),
					"New task", NULL, ROLE_FOCUS);
	struct pen keys = pen_at(inside, inside.height - 1);
	struct rect prompt = rect_take_top(&inside, MAX(inside.height - other_rows, 1));

	canvas_text(rect_take_left(&prompt, 2), 0, ROLE_KEY, form->focus == PROMPT ? ">" : "");
	text_input_draw_lines(&form->prompt, prompt, "what the agent is to do",
			      form->focus == PROMPT);
	for (int i = 0; i < PICKER_COUNT; i++)
		draw_picker(form, i, pen_at(rect_take_top(&inside, 1), 0));
	sheet_draw(&problem, rect_rows(inside, 0, inside.height - 1), 0);
	pen_hint(&keys, "Enter", "start", true);
	pen_hint(&keys, "Tab", "next field", true);
	pen_hint(&keys, "Esc", "later", true);
	if (form->focus != PROMPT) {
		pen_hint(&keys, "Left Right",
			 form->focus == FOLDER ? "choose, or type a path" : "choose", true);
		if (form->focus == AGENT)
			pen_hint(&keys, "+ -", "several", true);
		return;
	}
	pen_hint(&keys, "Ctrl-J", "new line", true);
	pen_hint(&keys, "Ctrl-G", "$EDITOR", true);
}

static int choose(const void *context, struct plan *plan, struct error *err)
{
	const struct task_form *form = context;
	bool has_folder = picked(form, FOLDER) &&
			  !str_eq(picked(form, MODE), run_mode_names[MODE_SCRATCH]);

	if (has_folder && plan_set(plan, "workspace", picked(form, FOLDER), err) < 0)
		return -1;
	return form->pickers[MODE].chosen > 0 ? plan_set(plan, "mode", picked(form, MODE), err) : 0;
}

static int start(struct task_form *form)
{
	const struct client *client = frame_client(form->starting.frame);
	scoped_strv struct strv agents = { 0 };
	scoped_strv struct strv ids = { 0 };

	strv_extend(&agents, &form->rivals);
	if (picked(form, AGENT))
		strv_push(&agents, picked(form, AGENT));

	struct tries_order order = { &agents, buf_text(&form->prompt.text), .choose = choose,
				     .chooser = form };
	if (tries_start(client, &order, launch_of(&form->starting, NULL), &ids, &form->problem) < 0)
		return -1;
	text_input_set(&form->prompt, "");
	show_started(&form->starting, ids.items[0]);
	return 0;
}

static void edit_prompt(struct task_form *form)
{
	scoped_free char *edited = editor_edit(form->starting.frame, buf_text(&form->prompt.text),
					       &form->problem);

	if (edited)
		text_input_set(&form->prompt, edited);
}

static void turn(struct picker *picker, bool is_forward)
{
	size_t count = MAX(picker->values.count, (size_t)1);

	picker->chosen = (picker->chosen + (is_forward ? 1 : count - 1)) % count;
}

static void count_rival(struct task_form *form, bool adds)
{
	if (adds && picked(form, AGENT))
		strv_push(&form->rivals, picked(form, AGENT));
	else
		strv_free(&form->rivals);
	turn(&form->pickers[AGENT], adds);
}

static bool on_form_key(void *dialog, struct keystroke key)
{
	struct task_form *form = dialog;
	uint32_t pressed = key.is_pasted ? PRESS_OTHER : key.code;
	bool is_typing = form->focus == PROMPT;
	bool turns = pressed == ' ' || pressed == PRESS_RIGHT || pressed == PRESS_LEFT;

	form->problem.text[0] = '\0';
	if (pressed == PRESS_ESCAPE)
		return false;
	if (pressed == PRESS_TAB || (pressed == PRESS_DOWN && !is_typing))
		form->focus = (form->focus + 1) % (PICKER_COUNT + 1);
	else if (pressed == PRESS_BACK_TAB || (pressed == PRESS_UP && !is_typing))
		form->focus = (form->focus + PICKER_COUNT) % (PICKER_COUNT + 1);
	else if (pressed == CONTROL('G'))
		edit_prompt(form);
	else if (is_typing ? text_input_edit_lines(&form->prompt, key) : pressed == PRESS_ENTER)
		return start(form) < 0;
	else if (form->focus == FOLDER && (form->folder.text.length > 0 || !turns))
		text_input_edit(&form->folder, key);
	else if (form->focus == AGENT && (pressed == '+' || pressed == '-'))
		count_rival(form, pressed == '+');
	else if (!is_typing && turns)
		turn(&form->pickers[form->focus], pressed != PRESS_LEFT);
	return true;
}

static void free_form(void *dialog)
{
	struct task_form *form = dialog;

	strv_free(&form->rivals);
	buf_free(&form->folder.text);
	buf_free(form->draft);
	*form->draft = form->prompt.text;
	for (int i = 0; i < PICKER_COUNT; i++)
		strv_free(&form->pickers[i].values);
	free(form);
}

/* The one that the dashboard was opened in, and then those of the runs on the board. */
static void list_folders(const struct board *board, struct strv *folders)
{
	scoped_plan struct plan here = { 0 };

	if (plan_find_workspace(&here, IGNORED) == 0 && here.workspace)
		strv_push(folders, here.workspace);
	for (size_t i = 0; i < board->count && folders->count < FOLDERS_MOST; i++) {
		const char *workspace = run_of(board->runs[i])->plan.workspace;

		if (workspace && !run_of(board->runs[i])->plan.machine &&
		    !strv_contains(folders, workspace) && fs_is_folder(workspace))
			strv_push(folders, workspace);
	}
}

void task_form_open(struct starting starting, struct buf *draft)
{
	static const struct dialog_kind kind = { draw_form, on_form_key, .free = free_form };
	struct task_form *form = NEW(struct task_form, starting, draft, .focus = PROMPT);

	text_input_set(&form->prompt, buf_text(draft));
	tasks_list_agents(frame_client(starting.frame), &form->pickers[AGENT].values);
	list_folders(frame_board(starting.frame), &form->pickers[FOLDER].values);
	strv_split(&form->pickers[MODE].values, "default worktree review live scratch", " ");
	frame_open_dialog(starting.frame, &kind, form);
}

static int await_lift(const struct client *client, const struct run *run, struct launch launch,
		      json_object *result, struct error *err)
{
	scoped_fd int socket = task_send(client, run,
					 (struct sending){ GO_ON_TEXT, .awaits_lift = true }, err);

	(void)launch, (void)result;
	return socket < 0 ? -1 : 0;
}

static int go_on(const struct client *client, const struct run *run, struct launch launch,
		 json_object *result, struct error *err)
{
	scoped_strv struct strv notes = { 0 };
	char id[RUN_ID_SIZE];

	if (task_continue(client, run, NULL, launch, id, err) < 0)
		return error_context(err, "%s", run->plan.name);
	json_get_strv(result, "notes", &notes);
	if (notes.count > 0)
		json_set_string(result, "line", notes.items[notes.count - 1]);
	json_set_string(result, "id", id);
	return 0;
}

static int dismiss(const struct client *client, const struct run *run, struct launch launch,
		   json_object *result, struct error *err)
{
	(void)launch, (void)result;
	return client->ops->dismiss(client, run, err);
}

/* There is one dashboard, and it outlasts the work. */
static struct starting continuing;

static void on_continued(void *context, json_object *result)
{
	if (json_get_string(result, "id", NULL))
		show_started(context, json_get_string(result, "id", ""));
}

/* `line` is said once it is done. */
static int act_on_agent(const struct starting *starting, const struct run *run, background_fn *act,
			const char *line, struct error *err)
{
	json_object *asked = json_object_new_object();

	continuing = *starting;
	json_set_string(asked, "line", line);
	return background_do(starting->frame, run,
			     (struct quick_work){ act, asked, on_continued, &continuing,
						  .window = launch_of(starting, NULL).window,
						  .is_fleeting = true },
			     err);
}

void agent_continue(struct starting starting, const char *run_id)
{
	const struct client *client = frame_client(starting.frame);
	const struct board_run *entry = board_find(frame_board(starting.frame), run_id);
	scoped_run struct run run = { 0 };
	struct error err;

	if (!entry) {
		frame_say(starting.frame, ROLE_TEXT, "Select an agent to continue.");
	} else if (run_is_live(run_of(entry)) && run_of(entry)->status.agent.is_limited) {
		scoped_free char *when = task_describe_lift(run_of(entry));

		if (act_on_agent(&starting, run_of(entry), await_lift, when, &err) < 0)
			frame_say(starting.frame, ROLE_BAD, "%s", err.text);
	} else if (run_is_live(run_of(entry)) && run_of(entry)->status.agent.attention) {
		frame_say(starting.frame, ROLE_TEXT, "It has not ended; m gives it a prompt.");
	} else if (client->ops->load(client, run_id, &run, &err) < 0 ||
		   act_on_agent(&starting, &run, go_on, "It goes on.", &err) < 0) {
		frame_say(starting.frame, ROLE_BAD, "%s", err.text);
	}
}

static void draw_restoring(void *dialog, struct rect screen)
{
	const struct starting *starting = dialog;
	const struct board *board = frame_board(starting->frame);
	int width = MIN(DIALOG_WIDTH, screen.width);
	scoped_sheet struct sheet sheet = { .width = width - 4 };

	sheet_add(&sheet, NULL, ROLE_DIM,
		  "Each gets its conversation and files back, and waits for a prompt.");
	strv_each(id, &board->remarks.cut_off)
		if (board_find(board, id))
			sheet_add_line(&sheet, ROLE_STRONG, "%s",
				       run_of(board_find(board, id))->plan.name);

	struct rect inside = canvas_box(rect_centered(screen, width, sheet.count + 4),
					"Restore these agents?", NULL, ROLE_FOCUS);
	struct pen pen = pen_at(inside, inside.height - 1);
	sheet_draw(&sheet, rect_rows(inside, 0, inside.height - 1), 0);
	pen_hint(&pen, "y", "restore", true);
	pen_hint(&pen, "F", "forget them", true);
	pen_hint(&pen, "Esc", "later", true);
}

/* One that fails holds up none of the others. */
static bool on_restoring_key(void *dialog, struct keystroke key)
{
	const struct starting *starting = dialog;
	const struct client *client = frame_client(starting->frame);
	struct remarks *remarks = &frame_board(starting->frame)->remarks;
	const char *line = key.code == 'y' ? "Restored." :
					     "They stay ended; C continues any of them.";
	scoped_strv struct strv ids = { 0 };
	struct error err, first = { 0 };

	if (key.is_pasted || (key.code != 'y' && key.code != 'F'))
		return key.is_pasted;
	strv_extend(&ids, &remarks->cut_off);
	client_order_by_start(client, &ids);
	strv_each(earlier, &ids) {
		scoped_run struct run run = { 0 };
		int result = client->ops->load(client, earlier, &run, &err);

		if (result == 0 && run.status.is_cut_off)
			result = act_on_agent(starting, &run, key.code == 'y' ? go_on : dismiss,
					      line, &err);
		if (result < 0 && !*first.text)
			first = err;
	}
	if (*first.text)
		frame_say(starting->frame, ROLE_BAD, "%s", first.text);
	remarks->looked_ms = 0;
	return false;
}

void restoring_open(struct starting starting)
{
	static const struct dialog_kind kind = { draw_restoring, on_restoring_key, .free = free };

	if (frame_board(starting.frame)->remarks.cut_off.count == 0)
		frame_say(starting.frame, ROLE_TEXT, "No agent was cut off.");
	else
		frame_open_dialog(starting.frame, &kind,
				  NEW(struct starting, starting.frame, starting.screen,
				      starting.started, .context = starting.context));
}
