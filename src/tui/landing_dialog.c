#include "landing_dialog.h"

#include <signal.h>
#include <stdio.h>

#include "background.h"
#include "editor.h"
#include "paddock/client/landing.h"
#include "sheet.h"

#define DIALOG_WIDTH 84

enum step { STEP_PREVIEW, STEP_LAND, STEP_SYNC, STEP_UNDO };

struct lander {
	struct frame *frame;
	struct run run;
	bool is_pull, squashes, forces, is_draft;
	enum step step;
	struct task task;
	struct landing shown;
	char *problem;
	char *message;		/* that the user has written for a merge's last commit; or NULL */
	struct landing text;	/* the title and body that the user has written, if any */
	struct buf typed_ahead; /* the letters that came before the preview */
	int top, page;
};

static int land(const struct client *client, const struct lander *lander, struct run *run,
		struct launch launch, struct landing *landing, struct error *err)
{
	bool is_preview = lander->step == STEP_PREVIEW;
	struct merge_order order = { { lander->squashes, is_preview, lander->message,
				       .fingerprint = is_preview || !*lander->shown.fingerprint ?
							      NULL :
							      lander->shown.fingerprint,
				       lander->text.title, lander->text.body,
				       .is_draft = lander->is_draft,
				       is_preview ? NULL : &lander->shown.risky },
				     .forces = lander->forces };

	if (!lander->is_pull)
		return task_merge(client, run, &order, launch, landing, err);
	return task_check_rest(run, lander->forces, err) < 0 ?
		       -1 :
		       client->ops->publish(client, run, &order.landing, landing, err);
}

/* Sets the "landing", and the "line" to say if that has ended the matter. */
static int do_step(const struct client *client, const struct lander *lander, struct launch launch,
		   json_object *result, struct error *err)
{
	scoped_snapshot struct snapshot now = { 0 };
	scoped_landing struct landing landing = { 0 };
	scoped_sync_result struct sync_result synced = { 0 };
	scoped_outcome struct outcome undone = { 0 };
	scoped_free char *line = NULL;
	int status = client->ops->load(client, lander->run.id, &now.run, err) < 0 ?
			     -1 :
			     snapshot_refresh(&now, client, err);

	if (status < 0)
		return -1;
	if (lander->step == STEP_SYNC) {
		status = task_sync(client, &now.run, launch, &synced, err);
		line = status < 0 ? NULL : sync_describe(&synced);
	} else if (lander->step == STEP_UNDO) {
		status = client->ops->apply(client, &now.run, NULL, &undone, err);
		strv_extend(&landing.conflicts, &undone.conflicts);
		strv_extend(&landing.reasons, &undone.reasons);
		line = outcome_describe(&undone, true);
	} else if ((status = land(client, lander, &now.run, launch, &landing, err)) == 0 &&
		   lander->step == STEP_LAND) {
		line = lander->is_pull ? landing_describe_pull(&landing) :
					 landing_describe(&landing);
	}
	json_set(result, "landing", fields_to_json(landing_fields, &landing));
	json_set_string(result, "line", line);
	return status;
}

static int work(const struct client *client, const void *lander, json_object *result,
		struct error *err)
{
	return do_step(client, lander, launch_noting(result), result, err);
}

/* Says whether the dialog stays. */
static bool take_result(struct lander *lander, json_object *result)
{
	landing_free(&lander->shown);
	fields_read(landing_fields, &lander->shown, json_get(result, "landing", json_type_object));
	str_replace(&lander->problem, json_get_string(result, "problem", NULL));
	lander->top = 0;
	if (lander->step != STEP_PREVIEW)
		board_look_again(frame_board(lander->frame));
	if (lander->step == STEP_PREVIEW || lander->problem)
		return true;
	json_object_object_del(frame_drafts(lander->frame), lander->run.id);
	frame_say(lander->frame, ROLE_GOOD, "%s", json_get_string(result, "line", ""));
	return false;
}

static bool can_land(const struct lander *lander)
{
	if (task_is_running(&lander->task))
		return false;
	if (lander->problem)
		return lander->shown.was_interrupted && !lander->is_pull;
	return lander->is_pull || lander->shown.subjects.count > 0;
}

static void on_done(void *context, json_object *result);
static bool on_key(void *dialog, struct keystroke key);

static void print_step(void *context, const char *text)
{
	scoped_free char *clean = canvas_clean(text);

	(void)context;
	fprintf(stderr, "%s\n", clean);
}

/* A key or a remote may want a passphrase, and so gets the terminal. */
static bool land_on_terminal(struct lander *lander)
{
	scoped_json json_object *result = json_object_new_object();
	struct launch launch = launch_noting(result);
	sigset_t typed;
	struct error err;

	launch.notice = print_step;
	frame_leave_terminal(lander->frame);
	print_step(NULL, lander->is_pull ? "Publishing..." : "Merging, with your signature...");
	if (do_step(frame_client(lander->frame), lander, launch, result, &err) < 0)
		json_set_string(result, "problem", err.text);
	sigemptyset(&typed);
	sigaddset(&typed, SIGINT);
	sigtimedwait(&typed, NULL, &(struct timespec){ 0 });
	frame_return_to_terminal(lander->frame);
	return take_result(lander, result);
}

/* Says whether the dialog stays. */
static bool start(struct lander *lander, enum step step)
{
	lander->step = step;
	if (step == STEP_LAND && (lander->is_pull || lander->shown.signs))
		return land_on_terminal(lander);
	task_start(&lander->task, lander->frame,
		   (struct task_order){ work, on_done, lander, step == STEP_UNDO });
	return true;
}

/* A yes that was typed ahead holds only for a merge, and if there is nothing to be warned of. */
static void on_done(void *context, json_object *result)
{
	struct lander *lander = context;
	const struct landing *shown = &lander->shown;
	bool stays = take_result(lander, result);
	bool must_be_read = lander->is_pull || lander->problem ||
			    shown->risky.count + shown->notes.count > 0;
	scoped_free char *typed = buf_take(&lander->typed_ahead);

	for (const char *key = typed; stays && *key; key++)
		if (*key != 'y' || task_is_running(&lander->task) || !must_be_read)
			stays = on_key(lander, (struct keystroke){ .code = (uint32_t)*key });
	if (!stays)
		frame_open_dialog(lander->frame, NULL, NULL);
}

static void add_list(struct sheet *sheet, enum role role, const char *word,
		     const struct strv *texts)
{
	for (size_t i = 0; i < texts->count && !sheet_is_full(sheet); i++)
		sheet_add(sheet, word, role, "%s", texts->items[i]);
}

static void fill_check(const struct lander *lander, struct sheet *sheet)
{
	const struct standing *standing = &lander->run.status.standing;
	bool is_behind = lander->shown.behind > 0;

	if (!lander->run.plan.tasking.check)
		return;
	if (lander->forces || lander->is_pull ||
	    (!is_behind && standing->check != CHECK_STALE && standing->check != CHECK_RUNNING))
		sheet_add(sheet, "check", standing->check == CHECK_PASSED ? ROLE_GOOD : ROLE_BAD,
			  "%s%s", standing_check(standing),
			  lander->forces ? ", and not waited for" : "");
	else
		sheet_add(sheet, "check", ROLE_TEXT, "it is %schecked first",
			  is_behind ? "synced and " : "");
}

static void fill(const struct lander *lander, struct sheet *sheet)
{
	static const char *const doings[] = { "Working out what would land...", "Merging...",
					      "Syncing...", "Undoing..." };
	const struct landing *shown = &lander->shown,
			     *text = lander->text.title ? &lander->text : shown;
	bool is_checking = lander->run.status.standing.check == CHECK_RUNNING;

	if (task_is_running(&lander->task)) {
		sheet_add(sheet, NULL, ROLE_DIM, "%s",
			  lander->step == STEP_LAND && is_checking ? "Checking..." :
								     doings[lander->step]);
		return;
	}
	if (lander->problem)
		sheet_add(sheet, NULL, ROLE_BAD, "%s", lander->problem);
	for (size_t i = 0; i < shown->conflicts.count && !sheet_is_full(sheet); i++)
		sheet_add(sheet, "conflict", ROLE_BAD, "%s: %s", shown->conflicts.items[i],
			  shown->reasons.items[i]);
	add_list(sheet, ROLE_WAITING, "note", &shown->notes);
	if (lander->problem)
		return;
	if (!can_land(lander)) {
		sheet_add(sheet, NULL, ROLE_TEXT, "There is nothing to merge into %s.",
			  shown->branch);
		return;
	}
	if (shown->risky.count > 0)
		sheet_add(sheet, NULL, ROLE_WAITING, "Your own tools may execute:");
	add_list(sheet, ROLE_WAITING, "!", &shown->risky);
	if (lander->is_pull)
		sheet_add(sheet, "push", ROLE_TEXT, "%s to %s, %s %s%s", shown->branch,
			  shown->remote, shown->url ? "which updates" : "for",
			  shown->url ? shown->url : shown->base,
			  lander->is_draft ? ", as a draft" : "");
	else
		sheet_add(sheet, "into", ROLE_STRONG, "%s%s%s", shown->branch,
			  shown->signs ? ", signed" : "",
			  shown->runs_hooks ? ", through your hooks" : "");
	fill_check(lander, sheet);
	add_list(sheet, ROLE_TEXT, "commit", &shown->subjects);
	if (lander->is_pull && (!shown->url || lander->text.title)) {
		sheet_add_heading(sheet, text->title);
		sheet_add_lines(sheet, ROLE_TEXT, text->body);
	} else {
		add_list(sheet, ROLE_DIM, "file", &shown->paths);
	}
}

static bool can_undo(const struct lander *lander)
{
	return !lander->is_pull &&
	       (lander->run.status.standing.merges == MERGES_DONE || lander->shown.was_interrupted);
}

static void draw_keys(const struct lander *lander, struct pen pen)
{
	const struct run_status *status = &lander->run.status;

	pen_hint(&pen, "y", lander->is_pull ? "publish" : "merge", can_land(lander));
	if (lander->shown.has_upstream_conflicts)
		pen_hint(&pen, "S", "sync, for its agent to resolve", true);
	if (can_undo(lander))
		pen_hint(&pen, "u", "undo the merge", true);
	if (lander->is_pull) {
		pen_hint(&pen, "e", "edit the text", lander->shown.title != NULL);
		pen_hint(&pen, "d", lander->is_draft ? "no draft" : "draft", !lander->shown.url);
	} else if (can_land(lander)) {
		pen_hint(&pen, "e", "edit the message", true);
	}
	pen_hint(&pen, "s", lander->squashes ? "keep its commits" : "squash",
		 lander->run.plan.mode == MODE_WORKTREE);
	if (lander->forces || status->agent.is_in_turn ||
	    (!lander->is_pull && status->standing.check > CHECK_NONE &&
	     status->standing.check != CHECK_PASSED))
		pen_hint(&pen, "f", lander->forces ? "do not force" : "force", true);
	pen_hint(&pen, "Esc", "leave it", true);
}

static void draw(void *dialog, struct rect screen)
{
	struct lander *lander = dialog;
	const struct board_run *entry = board_find(frame_board(lander->frame), lander->run.id);
	int width = MIN(DIALOG_WIDTH, screen.width), room = MAX(screen.height - 6, 1);
	scoped_sheet struct sheet sheet = { width - 4, .label_width = 8,
					    .most = lander->top + room + 1 };
	scoped_free char *title = xasprintf("%s %s?", lander->is_pull ? "Publish" : "Merge",
					    lander->run.plan.name);

	if (entry)
		lander->run.status = run_of(entry)->status;
	fill(lander, &sheet);
	lander->page = MIN(sheet.count, room);
	lander->top = CLAMP(lander->top, 0, sheet.count - lander->page);

	const char *note = sheet.count > lander->top + lander->page ? "Space reads on" : NULL;
	struct rect inside = canvas_box(rect_centered(screen, width, lander->page + 4), title, note,
					lander->shown.risky.count > 0 ? ROLE_WAITING : ROLE_FOCUS);

	draw_keys(lander, pen_at(inside, inside.height - 1));
	sheet_draw(&sheet, rect_take_top(&inside, lander->page), lander->top);
}

static void edit_text(struct lander *lander)
{
	struct error err;
	scoped_free char *before = landing_join_text(lander->text.title ? &lander->text :
									  &lander->shown);
	scoped_free char *after = editor_edit(lander->frame, before, &err);

	if (!after || landing_split_text(&lander->text, after, &err) < 0)
		strv_push(&lander->shown.notes, err.text);
	else
		json_set_string(frame_drafts(lander->frame), lander->run.id, after);
}

/* Says whether the dialog stays. An empty message leaves the one that is drawn from the task. */
static bool edit_message(struct lander *lander)
{
	const struct strv *subjects = &lander->shown.subjects;
	struct error err;
	scoped_free char *before = lander->message ?
					   xstrdup(lander->message) :
					   xasprintf("%s\n", subjects->items[subjects->count - 1]);
	scoped_free char *after = editor_edit(lander->frame, before, &err);

	if (!after) {
		strv_push(&lander->shown.notes, err.text);
		return true;
	}
	str_replace(&lander->message, after[strspn(after, " \t\n")] ? after : NULL);
	return start(lander, STEP_PREVIEW);
}

/* Says whether that was a key for one. */
static bool toggle(struct lander *lander, uint32_t pressed)
{
	lander->squashes ^= pressed == 's';
	lander->forces ^= pressed == 'f';
	lander->is_draft ^= pressed == 'd' && lander->is_pull;
	return pressed == 's' || pressed == 'f' || (pressed == 'd' && lander->is_pull);
}

static bool on_key(void *dialog, struct keystroke key)
{
	struct lander *lander = dialog;
	uint32_t pressed = key.is_pasted ? PRESS_OTHER : key.code;
	bool is_busy = task_is_running(&lander->task);

	if (pressed == PRESS_ESCAPE || pressed == 'q' || pressed == 'n') {
		if (is_busy && lander->step == STEP_LAND)
			frame_say(lander->frame, ROLE_TEXT,
				  "Given up, unless it had begun to land; its row says which.");
		return false;
	}
	if (is_busy && lander->step == STEP_PREVIEW && pressed > ' ' && pressed < 0x7f)
		buf_putc(&lander->typed_ahead, (char)pressed);
	if (is_busy)
		return true;
	lander->top = MAX(lander->top + MIN(keystroke_movement(key, lander->page), 100000), 0);
	if (toggle(lander, pressed) || (pressed == 'y' && lander->problem && !can_land(lander)))
		return start(lander, STEP_PREVIEW);
	if (pressed == 'y' && can_land(lander))
		return start(lander, STEP_LAND);
	if (pressed == 'S' && !lander->is_pull)
		return start(lander, STEP_SYNC);
	if (pressed == 'u' && can_undo(lander))
		return start(lander, STEP_UNDO);
	if (pressed == 'e' && lander->is_pull && lander->shown.title)
		edit_text(lander);
	if (pressed == 'e' && !lander->is_pull && lander->shown.subjects.count > 0)
		return edit_message(lander);
	return true;
}

static void free_lander(void *dialog)
{
	struct lander *lander = dialog;

	task_settle(&lander->task);
	run_free(&lander->run);
	landing_free(&lander->shown);
	landing_free(&lander->text);
	buf_free(&lander->typed_ahead);
	free(lander->problem);
	free(lander->message);
	free(lander);
}

static void open_lander(struct frame *frame, const char *run, bool is_pull)
{
	static const struct dialog_kind kind = { draw, on_key, .free = free_lander };
	const struct client *client = frame_client(frame);
	struct lander *lander = NEW(struct lander, frame, .is_pull = is_pull);
	struct error err;

	if (!*run || client->ops->load(client, run, &lander->run, &err) < 0) {
		frame_say(frame, ROLE_TEXT, "%s", *run ? err.text : "Select a run first.");
		free_lander(lander);
		return;
	}
	if (is_pull)
		landing_split_text(&lander->text, json_get_string(frame_drafts(frame), run, ""),
				   IGNORED);
	frame_open_dialog(frame, &kind, lander);
	start(lander, STEP_PREVIEW);
}

void merging_open(struct frame *frame, const char *run)
{
	if (!background_holds_up(frame, run))
		open_lander(frame, run, false);
}

void pull_request_open(struct frame *frame, const char *run)
{
	if (!background_holds_up(frame, run))
		open_lander(frame, run, true);
}
