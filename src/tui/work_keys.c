#include "work_keys.h"

#include "asking.h"
#include "background.h"
#include "dialogs.h"
#include "landing_dialog.h"
#include "paddock/base/units.h"
#include "paddock/client/landing.h"
#include "paddock/client/tries.h"

#define FORK_DRAFT "fork"

static int sync_it(const struct client *client, const struct run *run, struct launch launch,
		   json_object *result, struct error *err)
{
	scoped_sync_result struct sync_result synced = { 0 };

	if (task_sync(client, run, launch, &synced, err) < 0)
		return -1;

	scoped_free char *sentence = sync_describe(&synced);
	scoped_free char *notes = strv_join(&synced.notes, "; ");
	return background_say(result, "%s: %s%s%s%s", run->plan.name, sentence, *notes ? " (" : "",
			      notes, *notes ? ")" : "");
}

static int check_run(const struct client *client, const struct run *run, struct launch launch,
		     json_object *result, struct error *err)
{
	SCOPED(check_record_free) struct check_record record = { 0 };
	char time[UNIT_TEXT_SIZE];

	(void)launch;
	if (client->ops->check(client, run,
			       &(struct check_order){ run->status.standing.check == CHECK_RUNNING,
						      .output = -1 },
			       &record, err) < 0)
		return -1;
	json_set_bool(result, "isBad", record.exit_code != 0);
	if (record.exit_code != 0)
		return background_say(
			result,
			"The check of %s fails: V shows why, and F sends that to its agent.",
			run->plan.name);
	return background_say(result, "The check of %s passes, in %s.", run->plan.name,
			      duration_format(record.duration_ms, time));
}

static int send_failure(const struct client *client, const struct run *run, struct launch launch,
			json_object *result, struct error *err)
{
	if (run->status.standing.check != CHECK_FAILED)
		return error_set(err, "%s has no failed check%s", run->plan.name,
				 run->plan.tasking.check ? "; V runs it" : "");
	return task_send_failure(client, run, launch, err) < 0 ?
		       -1 :
		       background_say(result, "Sent %s the output of its check.", run->plan.name);
}

static int send_comments(const struct client *client, const struct run *run, struct launch launch,
			 json_object *result, struct error *err)
{
	int count = task_send_comments(client, run, launch, err);

	return count < 0 ? -1 :
			   background_say(result, "Sent %d comment%s to %s.", count,
					  count == 1 ? "" : "s", run->plan.name);
}

void work_keys_send_comments(struct frame *frame, const char *run)
{
	background_start(frame, run, send_comments, "Sending the comments to", true);
}

/* The dialog that shows a failure. */
struct failure {
	struct frame *frame;
	char run[RUN_ID_SIZE];
	char *title;
	struct check_record record;
	int top, page;
};

static void draw_failure(void *dialog, struct rect screen)
{
	struct failure *failure = dialog;
	int width = MIN(screen.width, 120);
	scoped_sheet struct sheet sheet = { .width = width - 4 };

	sheet_add_lines(&sheet, ROLE_TEXT,
			failure->record.output && *failure->record.output ? failure->record.output :
									    "It printed nothing.");

	struct rect inside = canvas_box(rect_centered(screen, width, sheet.count + 4),
					failure->title, NULL, ROLE_BAD);
	struct pen keys = pen_at(inside, inside.height - 1);

	failure->page = MAX(inside.height - 2, 1);
	failure->top = CLAMP(failure->top, 0, sheet.count - failure->page);
	sheet_draw(&sheet, rect_rows(inside, 0, failure->page), failure->top);
	pen_hint(&keys, "F", "send it to the agent", true);
	pen_hint(&keys, "V", "check again", true);
	pen_hint(&keys, "j k", "scroll", sheet.count > failure->page);
	pen_hint(&keys, "Esc", "close", true);
}

static bool on_failure_key(void *dialog, struct keystroke key)
{
	struct failure *failure = dialog;
	uint32_t pressed = key.is_pasted ? PRESS_OTHER : key.code;

	if (pressed == 'F')
		background_start(failure->frame, failure->run, send_failure, "Telling", true);
	else if (pressed == 'V')
		background_start(failure->frame, failure->run, check_run, "Checking", false);
	else if (!key.is_pasted)
		failure->top = CLAMP(failure->top + keystroke_movement(key, failure->page), 0,
				     MOVE_ALL);
	return pressed != 'F' && pressed != 'V' && pressed != PRESS_ESCAPE && pressed != 'q';
}

static void free_failure(void *dialog)
{
	struct failure *failure = dialog;

	check_record_free(&failure->record);
	free(failure->title);
	free(failure);
}

static int read_check(const struct client *client, const struct run *run, struct launch launch,
		      json_object *result, struct error *err)
{
	struct check_record record = { 0 };

	(void)launch, (void)err;
	json_set_string(result, "run", run->id);
	if (client->ops->last_check(client, run, &record))
		json_set(result, "check", fields_to_json(check_record_fields, &record));
	check_record_free(&record);
	return 0;
}

static void show_failure(void *frame, json_object *result)
{
	static const struct dialog_kind kind = { draw_failure, on_failure_key,
						 .free = free_failure };
	const char *id = json_get_string(result, "run", "");
	const struct board_run *entry = board_find(frame_board(frame), id);
	json_object *check = json_get(result, "check", json_type_object);

	if (!entry || !check) {
		background_start(frame, id, check_run, "Checking", false);
		return;
	}

	struct failure *failure = NEW(struct failure, frame, .top = MOVE_ALL);

	fields_read(check_record_fields, &failure->record, check);
	failure->title = xasprintf("Exit %d: %.60s", failure->record.exit_code,
				   run_of(entry)->plan.tasking.check);
	str_copy(failure->run, sizeof(failure->run), id);
	frame_open_dialog_later(frame, &kind, failure);
}

static void verify(struct frame *frame, const char *id)
{
	const struct board_run *entry = board_find(frame_board(frame), id);

	if (entry && run_of(entry)->status.standing.check == CHECK_FAILED)
		background_do_or_say(frame, run_of(entry),
				     (struct quick_work){ read_check, .done = show_failure, frame,
							  .is_fleeting = true });
	else
		background_start(frame, id, check_run, "Checking", false);
}

void work_keys_press(struct frame *frame, const char *run, struct keystroke key)
{
	const struct board_run *entry = board_find(frame_board(frame), run);

	if (key.code == 'M')
		merging_open(frame, run);
	else if (key.code == 'L')
		pull_request_open(frame, run);
	else if (key.code == 'S')
		background_start(frame, run, sync_it, "Syncing",
				 entry && !run_of(entry)->status.agent.is_in_turn);
	else if (key.code == 'F')
		background_start(frame, run, send_failure, "Telling", true);
	else
		verify(frame, run);
}

void work_keys_hint(const struct run *run, struct pen *pen)
{
	const struct standing *standing = &run->status.standing;
	bool has_work = standing->files > 0 && standing->merges != MERGES_DONE &&
			!run->status.is_put_away;

	if (!has_work || run->status.agent.is_in_turn)
		return;
	if (standing->check == CHECK_FAILED) {
		pen_hint(pen, "V", "why", true);
		pen_hint(pen, "F", "send failure", true);
	} else if (standing->merges == MERGES_WITH_CONFLICTS) {
		pen_hint(pen, "S", "sync", true);
	} else if (standing->merges == MERGES_CLEANLY) {
		pen_hint(pen, "M", "merge", true);
		pen_hint(pen, "L", "PR", true);
	}
}

/* One dialog is open at a time. */
static struct forking_order {
	struct frame *frame;
	char run[RUN_ID_SIZE];
	int64_t from;
} forking;

static int fork_it(const struct client *client, const struct run *run, struct launch launch,
		   json_object *result, struct error *err)
{
	const char *text = json_get_string(result, "text", "");
	scoped_snapshot struct snapshot now = { 0 };
	scoped_strv struct strv notes = { 0 };
	char id[RUN_ID_SIZE];

	if (client->ops->load(client, run->id, &now.run, err) < 0 ||
	    snapshot_refresh(&now, client, err) < 0 ||
	    tries_fork(client, &now.run, json_get_int(result, "from", 0), *text ? text : NULL, NULL,
		       launch, id, err) < 0)
		return -1;
	json_get_strv(result, "notes", &notes);

	scoped_free char *all = strv_join(&notes, "; ");
	return background_say(result, "Forked: %s", all);
}

static int start_fork(void *context, const char *text, struct error *err)
{
	const struct forking_order *order = context;
	const struct client *client = frame_client(order->frame);
	scoped_run struct run run = { 0 };

	if (client->ops->load(client, order->run, &run, err) < 0)
		return -1;

	json_object *asked = json_object_new_object();

	json_set_string(asked, "text", text);
	json_set_string(asked, "draft", FORK_DRAFT);
	json_set_int(asked, "from", order->from);
	if (background_do(order->frame, &run, (struct quick_work){ fork_it, .asked = asked }, err) <
	    0)
		return -1;
	board_look_again(frame_board(order->frame));
	return 0;
}

void forking_open(struct frame *frame, const char *run, int64_t from)
{
	const struct board_run *entry = board_find(frame_board(frame), run);

	if (!entry) {
		frame_say(frame, ROLE_TEXT, "Select a run first.");
		return;
	}

	scoped_free char *title = xasprintf("Fork %s", run_of(entry)->plan.name);
	scoped_free char *when = from == CHECKPOINT_NOW ? xstrdup("they stand now") :
							  xasprintf("they stood at checkpoint %lld",
								    (long long)from);
	scoped_free char *about =
		xasprintf("A new worktree run, with its files and conversation as %s.", when);

	forking = (struct forking_order){ frame, .from = from };
	str_copy(forking.run, sizeof(forking.run), run);
	asking_for_text(frame,
			(struct asking){ title, about, "what to try instead; it may be empty",
					 "fork", FORK_DRAFT, start_fork, &forking });
}
