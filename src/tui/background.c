#include "background.h"

#include <stdio.h>

#include "dialogs.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/base/text.h"

#define AGENT_COLUMNS 100
#define AGENT_ROWS 30

struct background {
	struct frame *frame;
	char run[RUN_ID_SIZE];
	struct quick_work work;
	bool is_quick, is_brief, has_begun;
	bool is_queued; /* behind earlier work for its run on another machine */
	int64_t pressed_ms;
	struct task task;
	struct background *next;
};

static struct background *under_way; /* the newest first */
static bool has_left;		     /* the terminal */

static void note(void *result, const char *text)
{
	if (!json_get(result, "notes", json_type_array))
		json_set(result, "notes", json_object_new_array());
	json_object_array_add(json_get(result, "notes", json_type_array),
			      json_object_new_string(text));
}

struct launch launch_noting(json_object *result)
{
	return (struct launch){ NULL,
				LAUNCH_DETACHED,
				{ AGENT_COLUMNS, AGENT_ROWS },
				.notice = note,
				.context = result };
}

int background_say(json_object *result, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *line = xvasprintf(format, args);
	va_end(args);
	json_set_string(result, "line", line);
	return 0;
}

static struct launch launch_for(const struct quick_work *work, json_object *result)
{
	struct launch launch = launch_noting(result);

	if (work->window.columns)
		launch.window = work->window;
	return launch;
}

static int work_in_chore(const struct client *client, const void *context, json_object *result,
			 struct error *err)
{
	const struct background *background = context;
	const struct quick_work *work = &background->work;
	scoped_snapshot struct snapshot now = { 0 };

	if (work->asked)
		json_merge(result, work->asked);
	if (client->ops->load(client, background->run, &now.run, err) < 0 ||
	    (!background->is_quick && snapshot_refresh(&now, client, err) < 0))
		return -1;
	return work->act(client, &now.run, launch_for(work, result), result, err);
}

static void succeed(struct frame *frame, const struct quick_work *work, json_object *result)
{
	if (!work->is_quiet)
		frame_say(frame, json_get_bool(result, "isBad") ? ROLE_BAD : ROLE_GOOD, "%s",
			  json_get_string(result, "line", ""));
	if (work->done)
		work->done(work->context, result);
}

static void fill_problem(struct sheet *sheet, json_object *page)
{
	sheet_add(sheet, NULL, ROLE_BAD, "%s", json_get_string(page, "line", ""));
}

static void fail(struct frame *frame, const struct quick_work *work, const char *problem)
{
	const char *draft = json_get_string(work->asked, "draft", NULL);
	const char *text = json_get_string(work->asked, "text", "");
	scoped_json json_object *page = json_object_new_object();
	scoped_free char *line = xasprintf("%s%s%s", problem, draft ? "; your text " : "",
					   !draft   ? "" :
					   has_left ? "was: " :
						      "is kept");
	scoped_free char *last_words = xasprintf("%s%s", line, draft ? text : "");
	scoped_free char *inert = text_inert(last_words);

	if (draft)
		frame_keep_draft(frame, draft, text);
	json_set_string(page, "line", line);
	if (work->is_quiet)
		return;
	if (has_left)
		dprintf(STDERR_FILENO, "paddock: %s\n", inert);
	else if (frame_has_dialog(frame))
		page_open_later(frame, "Not done", fill_problem, page);
	else
		frame_say(frame, ROLE_BAD, "%s", line);
}

static void remove_background(struct background *background)
{
	list_remove(&under_way, background);
	json_release(&background->work.asked);
	free(background);
}

/* The oldest queued work for that run, unless it has begun. */
static struct background *next_for(const char *run)
{
	struct background *oldest = NULL;

	list_each(other, under_way)
		if (other->is_queued && str_eq(other->run, run))
			oldest = other;
	return oldest && !oldest->has_begun ? oldest : NULL;
}

static task_done_fn on_done;

static void begin(struct background *background)
{
	if (!background)
		return;
	background->has_begun = true;
	task_start(&background->task, background->frame,
		   (struct task_order){ work_in_chore, on_done, background, background->is_brief });
}

static void on_done(void *context, json_object *result)
{
	struct background *background = context;
	const char *problem = json_get_string(result, "problem", NULL);
	char run[RUN_ID_SIZE];

	str_copy(run, sizeof(run), background->run);
	if (has_left || (background->work.is_fleeting &&
			 background->pressed_ms != frame_pressed_ms(background->frame)))
		background->work.done = NULL;
	if (!background->work.is_quiet)
		board_look_again(frame_board(background->frame));
	if (problem)
		fail(background->frame, &background->work, problem);
	else
		succeed(background->frame, &background->work, result);
	remove_background(background);
	begin(next_for(run));
}

static void add(struct frame *frame, const char *run, struct background model)
{
	under_way = NEW(struct background, frame, .work = model.work, model.is_quick,
			model.is_brief, .is_queued = model.is_queued, frame_pressed_ms(frame),
			.next = under_way);
	str_copy(under_way->run, sizeof(under_way->run), run);
	begin(model.is_queued ? next_for(run) : under_way);
}

void background_start(struct frame *frame, const char *run, background_fn *act, const char *doing,
		      bool is_brief)
{
	const struct board_run *entry = board_find(frame_board(frame), run);

	if (!entry) {
		frame_say(frame, ROLE_TEXT, "Select a run first.");
		return;
	}
	frame_say(frame, ROLE_TEXT, "%s %s...", doing, run_of(entry)->plan.name);
	list_each(other, under_way)
		if (other->work.act == act && str_eq(other->run, run))
			return;
	add(frame, run,
	    (struct background){ .work.act = act,
				 .is_brief = is_brief,
				 .is_queued = is_brief && run_of(entry)->plan.machine });
}

int background_do(struct frame *frame, const struct run *run, struct quick_work work,
		  struct error *err)
{
	if (run->plan.machine) {
		if (!work.is_quiet)
			frame_say(frame, ROLE_TEXT, "Telling %s...", run->plan.machine);
		add(frame, run->id,
		    (struct background){
			    .work = work, .is_quick = true, !work.is_quiet, .is_queued = true });
		return 0;
	}

	scoped_json json_object *result = work.asked ? work.asked : json_object_new_object();

	if (work.act(frame_client(frame), run, launch_for(&work, result), result, err) < 0)
		return -1;
	succeed(frame, &work, result);
	return 0;
}

void background_do_or_say(struct frame *frame, const struct run *run, struct quick_work work)
{
	struct error err;

	if (background_do(frame, run, work, &err) < 0 && !work.is_quiet)
		frame_say(frame, ROLE_BAD, "%s", err.text);
}

static int send_order(const struct client *client, const struct run *run, struct launch launch,
		      json_object *asked, struct error *err)
{
	(void)launch;
	return order_send(client, run,
			  (struct order){ (enum message_type)json_get_int(asked, "type", 0),
					  json_get_string(asked, "request", NULL),
					  json_get_string(asked, "reason", NULL),
					  { (enum scope)json_get_int(asked, "scope", 0),
					    json_get_string(asked, "pattern", NULL),
					    json_get_bool(asked, "isEverywhere") } },
			  err);
}

void background_order(struct frame *frame, const struct run *run, struct order order,
		      const char *line)
{
	json_object *asked = json_object_new_object();

	json_set_int(asked, "type", order.type);
	json_set_string(asked, "request", order.request);
	json_set_string(asked, "reason", order.reason);
	json_set_int(asked, "scope", order.approval.scope);
	json_set_string(asked, "pattern", order.approval.pattern);
	json_set_bool(asked, "isEverywhere", order.approval.is_everywhere);
	json_set_string(asked, "line", line);
	background_do_or_say(frame, run, (struct quick_work){ send_order, .asked = asked });
}

/* One view is awaited at a time. */
static struct showing {
	struct frame *frame;
	const char *view;
	char run[RUN_ID_SIZE];
	int64_t pressed_ms;
	int records; /* kept open, so that they stay */
} showing = { .records = -1 };

static int await_records(const struct client *client, const struct run *run, struct launch launch,
			 json_object *result, struct error *err)
{
	(void)launch;
	json_set_string(result, "run", run->id);
	return client->ops->await_records(client, run->id, err);
}

static void show(void *context, json_object *result)
{
	(void)context;
	if (!str_eq(json_get_string(result, "run", ""), showing.run))
		return;
	if (frame_pressed_ms(showing.frame) == showing.pressed_ms)
		frame_show(showing.frame, showing.view,
			   &(struct view_subject){ .run = showing.run });
	showing.pressed_ms = -1;
	fd_close(&showing.records);
}

void background_show(struct frame *frame, const char *view, const char *run)
{
	const struct board_run *entry = board_find(frame_board(frame), run);
	const struct client *client = frame_client(frame);

	if (!entry || !run_of(entry)->plan.machine) {
		frame_show(frame, view, &(struct view_subject){ .run = run });
		return;
	}
	fd_close(&showing.records);
	showing = (struct showing){ frame, view, .pressed_ms = frame_pressed_ms(frame),
				    client->ops->open_records(client, run, NULL, IGNORED) };
	str_copy(showing.run, sizeof(showing.run), run);
	frame_say(frame, ROLE_TEXT, "Fetching its records from %s...", run_of(entry)->plan.machine);
	add(frame, run, (struct background){ .work = { await_records, .done = show } });
}

bool background_holds_up(struct frame *frame, const char *run)
{
	list_each(other, under_way)
		if (other->is_queued && other->is_brief && str_eq(other->run, run)) {
			frame_say(frame, ROLE_WAITING,
				  "One moment: its machine has not yet taken all that you did.");
			return true;
		}
	return false;
}

void background_forget(const void *context)
{
	list_each(background, under_way)
		if (background->work.context == context)
			background->work.done = NULL;
}

/* What was typed for another machine is still sent, in its turn. */
void background_settle(void)
{
	has_left = true;
	while (under_way) {
		struct background *oldest = under_way;

		while (oldest->next)
			oldest = oldest->next;
		if (oldest->is_brief && !oldest->has_begun) {
			begin(oldest);
		} else if (oldest->is_brief) {
			task_finish(&oldest->task); /* whose callback removes it */
		} else {
			task_settle(&oldest->task);
			remove_background(oldest);
		}
	}
	fd_close(&showing.records);
}
