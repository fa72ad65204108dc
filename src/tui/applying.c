#include "applying.h"

#include "asking.h"
#include "background.h"
#include "changeset.h"
#include "dialogs.h"

#define CONFLICTS_MAX 200

static int check_unchanged(const struct client *client, const struct applying *applying,
			   struct error *err)
{
	const struct selection all = { .skips_ignored = applying->selection.skips_ignored };
	scoped_json json_object *changes = json_object_new_object();

	if (changeset_load(client, applying->run, NULL, &all, (struct patch_room){ 0 }, changes,
			   err) < 0)
		return -1;

	scoped_free char *digest = changeset_digest(changes);
	return str_eq(digest, applying->digest) ?
		       0 :
		       error_set(err,
				 "The run has changed its files since you were asked; look again.");
}

static int change(const struct client *client, const void *context, json_object *result,
		  struct error *err)
{
	const struct applying *applying = context;
	bool is_undo = applying->what == SETTLE_UNDO;
	scoped_outcome struct outcome outcome = { 0 };
	scoped_strv struct strv conflicts = { 0 };

	if (applying->what == SETTLE_DISCARD) {
		json_set_string(result, "line", "Its changes are discarded.");
		return client->ops->discard(client, applying->run, err);
	}

	if (!is_undo && applying->was_live && check_unchanged(client, applying, err) < 0)
		return -1;

	int status = client->ops->apply(client, applying->run,
					is_undo ? NULL : &applying->selection, &outcome, err);
	scoped_free char *line = outcome_describe(&outcome, is_undo);

	for (size_t i = 0; i < MIN(outcome.conflicts.count, (size_t)CONFLICTS_MAX); i++)
		strv_printf(&conflicts, "%s: %s", outcome.conflicts.items[i],
			    outcome.reasons.items[i]);
	json_set_strv(result, "conflicts", &conflicts);
	json_set_string(result, "line", line);
	return status;
}

static void fill_refusal(struct sheet *sheet, json_object *result)
{
	json_object *conflict;

	json_each(conflict, json_get(result, "conflicts", json_type_array))
		sheet_add(sheet, NULL, ROLE_BAD, "%s", json_object_get_string(conflict));
	sheet_add(sheet, NULL, ROLE_TEXT, "%s", json_get_string(result, "problem", ""));
}

static void on_changed(void *context, json_object *result)
{
	const struct applying *applying = context;
	bool has_failed = json_get_string(result, "problem", NULL) != NULL;

	if (has_failed)
		page_open_later(applying->frame, "Not done", fill_refusal, result);
	else
		frame_say(applying->frame, ROLE_GOOD, "%s", json_get_string(result, "line", ""));
	board_look_again(frame_board(applying->frame));
	applying->done(applying->context, !has_failed);
}

static int start(void *context, const char *text, struct error *err)
{
	struct applying *applying = context;

	(void)text, (void)err;
	task_start(&applying->task, applying->frame,
		   (struct task_order){ change, on_changed, applying, true });
	return 0;
}

static void describe_apply(const struct applying *applying, json_object *shown, struct buf *text)
{
	const struct strv *marks = &applying->selection.paths;
	bool has_commits = marks->count == 0 &&
			   json_count(json_get(shown, "commits", json_type_array)) > 0;
	int files = 0, risky = 0;
	json_object *file;

	json_each(file, json_get(shown, "files", json_type_array)) {
		bool is_chosen = !json_get_bool(file, "applied") &&
				 (marks->count == 0 ||
				  strv_contains(marks, json_get_string(file, "path", "")));

		files += is_chosen;
		risky += is_chosen && json_get_string(file, "risk", NULL);
	}
	buf_printf(text, "%d %sfile%s into %s%s.\n", files, marks->count ? "marked " : "",
		   files == 1 ? "" : "s", applying->run->plan.workspace,
		   has_commits ? ", and its commits as a branch" : "");
	if (risky > 0)
		buf_printf(text, "Your own tools may execute %d of them.\n", risky);
	if (run_is_live(applying->run))
		buf_puts(text, "It is live, so this takes its latest checkpoint.\n");
	if (applying->run->plan.mode == MODE_WORKTREE)
		buf_puts(text, "They stay uncommitted; M lands them as commits, now or later.\n");
}

void applying_ask(struct applying *applying, json_object *shown)
{
	static const char *const titles[] = { "Apply?", "Undo?", "Discard?" };
	scoped_buf struct buf text = { 0 };

	if (background_holds_up(applying->frame, applying->run->id))
		return;
	applying->digest = changeset_digest(shown);
	applying->was_live = run_is_live(applying->run);
	if (applying->what == SETTLE_UNDO)
		buf_puts(&text,
			 "Your files go back to what they were before its last apply or merge.");
	else if (applying->what == SETTLE_DISCARD)
		buf_puts(&text, "All that it has changed and committed goes for good, unless it "
				"has been applied.");
	else
		describe_apply(applying, shown, &text);
	asking_for_yes(applying->frame,
		       (struct asking){ titles[applying->what], text.data, .verb = "yes",
					.take = start, .context = applying });
}
