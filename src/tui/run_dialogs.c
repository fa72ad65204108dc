/* The dialogs that start a run, stop one, and publish one of its ports. */
#include "run_dialogs.h"

#include "background.h"
#include "input.h"
#include "paddock/agents/profile.h"
#include "paddock/base/fd.h"
#include "paddock/client/planning.h"
#include "paddock/kinds/kinds.h"
#include "paddock/kinds/shell.h"
#include "sheet.h"

#include <wordexp.h>

#define DIALOG_WIDTH 66
#define FORM_WIDTH 76
#define LABEL_WIDTH 8

enum { COMMAND, NAME, FOLDER, MODE, POLICY, MEMORY, CPU, PIDS, TIMEOUT, FIELD_COUNT };

static const struct {
	const char *label, *option, *hint;
} fields[FIELD_COUNT] = {
	[COMMAND] = { "command", NULL, "what to run, as in a shell" },
	[NAME] = { "name", "name", "repo:branch, else the program" },
	[FOLDER] = { "folder", "workspace", "this git work tree, else this folder" },
	[MODE] = { "mode", NULL, NULL },
	[POLICY] = { "policy", "policy", "yours; or also a file, careful, offline or strict" },
	[MEMORY] = { "memory", "memory", "half the machine's; or as 512M" },
	[CPU] = { "cpu", "cpu", "no limit; or cores, as 1.5" },
	[PIDS] = { "pids", "pids", "4096" },
	[TIMEOUT] = { "timeout", "timeout", "none; or as 10m" },
};

struct form {
	struct frame *frame;
	struct text_input values[FIELD_COUNT];
	enum run_mode mode;
	bool has_chosen_mode;
	int focus;
	struct error problem;
	const struct rect *screen;
	form_started_fn *started;
	void *context;
};

static void draw_mode(const struct form *form, struct pen *pen)
{
	for (enum run_mode mode = 0; mode < MODE_COUNT; mode++)
		pen_printf(pen, mode == form->mode ? ROLE_STRONG : ROLE_DIM, "(%c) %s ",
			   mode == form->mode ? '*' : ' ', run_mode_names[mode]);
}

static void draw_form(void *dialog, struct rect screen)
{
	const struct form *form = dialog;
	int width = MIN(FORM_WIDTH, screen.width);
	scoped_sheet struct sheet problem = { .width = width - 4 };

	sheet_add(&problem, NULL, ROLE_BAD, "%s", form->problem.text);

	struct rect inside =
		canvas_box(rect_centered(screen, width, FIELD_COUNT + problem.count + 3),
			   "Start a run", NULL, ROLE_FOCUS);
	int visible = CLAMP(inside.height - 1 - problem.count, 1, FIELD_COUNT);
	int top = scroll_to_show(0, form->focus, visible, FIELD_COUNT);
	struct pen pen;

	for (int i = top; i < top + visible; i++) {
		pen = pen_at(inside, i - top);
		pen_column(&pen, i == form->focus ? ROLE_KEY : ROLE_DIM, 1,
			   i == form->focus ? ">" : "");
		pen_column(&pen, i == form->focus ? ROLE_KEY : ROLE_TEXT, LABEL_WIDTH,
			   fields[i].label);
		if (i == MODE)
			draw_mode(form, &pen);
		else
			text_input_draw(&form->values[i], &pen, fields[i].hint, i == form->focus);
	}
	sheet_draw(&problem, rect_rows(inside, visible, inside.height - 1 - visible), 0);
	pen = pen_at(inside, inside.height - 1);
	pen_hint(&pen, "Enter", "start", true);
	pen_hint(&pen, "Esc", "cancel", true);
	pen_hint(&pen, "Tab", "next field", true);
	if (form->focus == MODE)
		pen_hint(&pen, "Space", "next mode", true);
}

/* As the user's own shell would have, for a prompt with a "!", a "?" or a variable. */
static bool expand_for_agent(const char *text, struct strv *command)
{
	scoped_strv struct strv words = { 0 };
	wordexp_t expanded;

	strv_split(&words, text, " \t");

	scoped_free char *agent = words.count > 0 ? profile_guess(&words) : NULL;
	if (!agent || wordexp(text, &expanded, WRDE_NOCMD) != 0)
		return false;
	strv_extend(command, &(struct strv){ expanded.we_wordv, expanded.we_wordc });
	wordfree(&expanded);
	return true;
}

/* One plain command needs no shell, and so keeps the program's own name, errors and profile. */
static void split_command(const char *text, struct strv *command)
{
	scoped_shell_parts struct shell_parts parts = { 0 };

	if (shell_split(text, &parts) && parts.count == 1) {
		strv_extend(command, &parts.items[0]);
	} else if (text[strspn(text, " \t")] && !expand_for_agent(text, command)) {
		strv_split(command, "/bin/sh -c", " ");
		strv_push(command, text);
	}
}

/* Until one is chosen, the mode is the one that the policy gives there. */
static void follow_policy(struct form *form)
{
	scoped_plan struct plan plan = { 0 };
	scoped_layers struct layers layers = { 0 };

	if (form->has_chosen_mode)
		return;
	split_command(buf_text(&form->values[COMMAND].text), &plan.command);
	for (int i = FOLDER; i <= POLICY; i++)
		if (fields[i].option && form->values[i].text.length > 0)
			plan_set(&plan, fields[i].option, form->values[i].text.data, IGNORED);
	if (plan_find_policy(&plan, &layers, IGNORED) == 0)
		form->mode = (enum run_mode)MAX(
			STR_INDEX(run_mode_names, policy_get(&layers.policy, "mode")->value), 0);
}

static int make_plan(struct form *form, struct plan *plan)
{
	struct error *err = &form->problem;

	plan->pty = true;
	if (form->has_chosen_mode && plan_set(plan, "mode", run_mode_names[form->mode], err) < 0)
		return -1;
	split_command(buf_text(&form->values[COMMAND].text), &plan->command);
	if (plan->command.count == 0) {
		form->focus = COMMAND;
		return error_set(err, "Type a command to run.");
	}
	for (int i = 0; i < FIELD_COUNT; i++) {
		const char *value = buf_text(&form->values[i].text);

		if (fields[i].option && *value &&
		    plan_set(plan, fields[i].option, value, err) < 0) {
			form->focus = i;
			return error_context(err, "%s", fields[i].label);
		}
	}
	return plan_resolve(plan, err);
}

static int start(struct form *form)
{
	const struct client *client = frame_client(form->frame);
	scoped_plan struct plan plan = { 0 };
	struct launch launch = { &plan,
				 LAUNCH_DETACHED,
				 { (uint16_t)form->screen->width, (uint16_t)form->screen->height },
				 .notice = frame_say_notice,
				 .context = form->frame };
	char id[RUN_ID_SIZE];

	if (make_plan(form, &plan) < 0)
		return -1;

	scoped_fd int socket = client->ops->launch(client, &launch, id, &form->problem);
	if (socket < 0)
		return -1;
	stream_rescan(frame_board(form->frame)->stream);
	form->started(form->context, id);
	return 0;
}

static void choose_mode(struct form *form, unsigned step)
{
	form->mode = (form->mode + step) % MODE_COUNT;
	form->has_chosen_mode = true;
}

static bool on_form_key(void *dialog, struct keystroke key)
{
	struct form *form = dialog;
	uint32_t pressed = key.is_pasted ? PRESS_OTHER : key.code;

	if (pressed == PRESS_ESCAPE)
		return false;
	if (pressed == PRESS_ENTER)
		return start(form) < 0;
	if (pressed == PRESS_TAB || pressed == PRESS_DOWN)
		form->focus = (form->focus + 1) % FIELD_COUNT;
	else if (pressed == PRESS_BACK_TAB || pressed == PRESS_UP)
		form->focus = (form->focus + FIELD_COUNT - 1) % FIELD_COUNT;
	else if (form->focus != MODE)
		text_input_edit(&form->values[form->focus], key);
	else if (pressed == ' ' || pressed == PRESS_RIGHT || pressed == PRESS_LEFT)
		choose_mode(form, pressed == PRESS_LEFT ? MODE_COUNT - 1 : 1);
	follow_policy(form);
	return true;
}

static void free_form(void *dialog)
{
	struct form *form = dialog;

	for (int i = 0; i < FIELD_COUNT; i++)
		buf_free(&form->values[i].text);
	free(form);
}

void form_open(struct frame *frame, const struct rect *screen, form_started_fn *started,
	       void *context)
{
	static const struct dialog_kind kind = { draw_form, on_form_key, .free = free_form };
	struct form *form = NEW(struct form, frame, .screen = screen, .started = started,
				.context = context);

	follow_policy(form);
	frame_open_dialog(frame, &kind, form);
}

/* What it names is fixed when it opens, whatever happens to the selection. */
struct ending {
	struct frame *frame;
	char run[RUN_ID_SIZE];
	char host_command[REQUEST_ID_SIZE];
	char name[FRAME_MESSAGE_SIZE];
};

static void draw_ending(void *dialog, struct rect screen)
{
	const struct ending *ending = dialog;
	bool is_host = *ending->host_command != '\0';
	struct rect inside = canvas_box(rect_centered(screen, DIALOG_WIDTH, 6),
					is_host ? "Kill this command?" : "Stop this run?", NULL,
					ROLE_BAD);
	struct pen pen = pen_at(inside, 0);

	pen_printf(&pen, ROLE_DIM, "%s  ",
		   is_host ? ending->host_command : run_short_id(ending->run));
	pen_text(&pen, ROLE_STRONG, ending->name);
	canvas_text(inside, 1, ROLE_DIM,
		    is_host ? "With its children; the run goes on." :
			      "TERM now, and KILL after 5 seconds.");
	pen = pen_at(inside, 3);
	pen_hint(&pen, "y", is_host ? "kill" : "stop", true);
	if (!is_host)
		pen_hint(&pen, "K", "kill now", true);
	pen_hint(&pen, "Esc", "leave it", true);
}

static bool on_ending_key(void *dialog, struct keystroke key)
{
	const struct ending *ending = dialog;
	const struct board_run *entry = board_find(frame_board(ending->frame), ending->run);
	bool is_host = *ending->host_command != '\0';
	struct order order = { is_host || key.code == 'K' ? MSG_KILL : MSG_STOP,
			       .request = is_host ? ending->host_command : NULL };

	if (key.is_pasted || !entry || (key.code != 'y' && key.code != 'K'))
		return key.is_pasted;

	scoped_free char *line = xasprintf("%s %s", order.type == MSG_KILL ? "Killed" : "Stopping",
					   ending->name);
	background_order(ending->frame, run_of(entry), order, line);
	return false;
}

void ending_open(struct frame *frame, const char *run, const char *host_command)
{
	static const struct dialog_kind kind = { draw_ending, on_ending_key, .free = free };
	const struct board_run *entry = board_find(frame_board(frame), run);
	const struct request *request = entry ? snapshot_request(entry->snapshot, host_command) :
						NULL;

	if (!entry || !run_is_live(run_of(entry)) || (*host_command && !request)) {
		frame_say(frame, ROLE_TEXT,
			  entry ? "It has already ended." : "There is no run to stop.");
		return;
	}

	scoped_free char *summary = request ? request_summary(request) : NULL;
	struct ending *ending = xcalloc(1, sizeof(*ending));
	ending->frame = frame;
	str_copy(ending->run, sizeof(ending->run), run);
	str_copy(ending->host_command, sizeof(ending->host_command), host_command);
	str_copy(ending->name, sizeof(ending->name), summary ? summary : run_of(entry)->plan.name);
	frame_open_dialog(frame, &kind, ending);
}

struct publishing {
	struct frame *frame;
	char run[RUN_ID_SIZE];
	struct text_input ports;
	struct error problem;
};

static void draw_publishing(void *dialog, struct rect screen)
{
	const struct publishing *publishing = dialog;
	const struct board_run *entry = board_find(frame_board(publishing->frame), publishing->run);
	const struct run_status *status = entry ? &run_of(entry)->status :
						  &(struct run_status){ 0 };
	int width = MIN(DIALOG_WIDTH, screen.width);
	scoped_sheet struct sheet sheet = { .width = width - 4 };
	scoped_free char *title = xasprintf("Publish a port of %s",
					    entry ? run_of(entry)->plan.name : "");

	for (size_t i = 0; i < status->published_count; i++)
		sheet_add(&sheet, NULL, ROLE_DIM, "127.0.0.1:%d leads to its port %d",
			  status->published[i].host_port, status->published[i].port);
	sheet_add(&sheet, NULL, ROLE_BAD, "%s", publishing->problem.text);

	struct rect inside = canvas_box(rect_centered(screen, width, sheet.count + 4), title, NULL,
					ROLE_FOCUS);
	struct pen pen = pen_at(inside, 0);
	pen_text(&pen, ROLE_KEY, "port  ");
	text_input_draw(&publishing->ports, &pen, "3000; or 8080:3000, with the host's first",
			true);
	sheet_draw(&sheet, rect_rows(inside, 1, inside.height - 2), 0);
	pen = pen_at(inside, inside.height - 1);
	pen_hint(&pen, "Enter", "publish on the host's loopback", true);
	pen_hint(&pen, "Esc", "cancel", true);
}

static int publish(const struct client *client, const struct run *run, struct launch launch,
		   json_object *asked, struct error *err)
{
	struct publication made;

	(void)launch;
	if (order_publish(client, run, json_get_string(asked, "ports", ""), &made, err) < 0)
		return -1;
	if (run->plan.machine)
		return background_say(asked, "Port %d is published; its row has the address.",
				      made.port);
	return background_say(asked, "Port %d is published on 127.0.0.1:%d", made.port,
			      made.host_port);
}

static bool on_publishing_key(void *dialog, struct keystroke key)
{
	struct publishing *publishing = dialog;
	const struct board_run *entry = board_find(frame_board(publishing->frame), publishing->run);

	if (!entry || (key.code == PRESS_ESCAPE && !key.is_pasted))
		return false;
	if (key.code != PRESS_ENTER || key.is_pasted) {
		text_input_edit(&publishing->ports, key);
		return true;
	}

	json_object *asked = json_object_new_object();

	json_set_string(asked, "ports", buf_text(&publishing->ports.text));
	return background_do(publishing->frame, run_of(entry),
			     (struct quick_work){ publish, .asked = asked },
			     &publishing->problem) < 0;
}

static void free_publishing(void *dialog)
{
	struct publishing *publishing = dialog;

	buf_free(&publishing->ports.text);
	free(publishing);
}

void publishing_open(struct frame *frame, const char *run)
{
	static const struct dialog_kind kind = { draw_publishing, on_publishing_key,
						 .free = free_publishing };
	const struct board_run *entry = board_find(frame_board(frame), run);

	if (!entry || !run_is_live(run_of(entry))) {
		frame_say(frame, ROLE_TEXT, "Select a live run to publish a port of.");
		return;
	}

	struct publishing *publishing = xcalloc(1, sizeof(*publishing));
	publishing->frame = frame;
	str_copy(publishing->run, sizeof(publishing->run), run);
	frame_open_dialog(frame, &kind, publishing);
}
