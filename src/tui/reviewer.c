#include "reviewer.h"

#include <fcntl.h>
#include <unistd.h>

#include "asking.h"
#include "background.h"
#include "changeset.h"
#include "dialogs.h"
#include "paddock/base/clock.h"
#include "paddock/base/editor.h"
#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/logview/changefacts.h"

#define PAGED_MAX_BYTES (16 * MIB)
#define COMMENT_DRAFT "comment"

/*
 * As git chooses it, but away from any repository, whose settings a run may have written. One that
 * has not waited for a key would be gone before anybody read it.
 */
static const char pager_script[] =
	"cd /; pager=$(git config pager.diff 2>/dev/null); "
	"case $pager in ''|true|false) pager=$(git var GIT_PAGER 2>/dev/null);; esac; "
	"LESS=${LESS-R}; export LESS; start=$(date +%s); eval \"${pager:-less}\" <\"$1\"; "
	"[ $(($(date +%s) - start)) -gt 1 ] || { printf 'Enter goes back.'; read -r _; }";

static int carry_out(const struct client *client, const struct run *run, struct launch launch,
		     json_object *asked, struct error *err)
{
	SCOPED(read_review_order_free) struct read_review_order read = { 0 };
	scoped_review struct review fresh = { 0 };

	(void)launch;
	review_order_read(&read, asked);
	if (client->ops->review(client, run, &read.order, &fresh, err) < 0)
		return -1;
	json_set(asked, "review", fields_to_json(review_fields, &fresh));
	return 0;
}

static void take_review(void *context, json_object *result)
{
	struct reviewer *reviewer = context;

	review_free(&reviewer->review);
	fields_read(review_fields, &reviewer->review, json_get(result, "review", json_type_object));
	patch_pane_refresh(reviewer->pane);
}

/* `line` is said once it is done. With none, nothing is, even if it fails. */
static struct quick_work work_for(struct reviewer *reviewer, struct review_order wanted,
				  const char *line)
{
	json_object *asked = json_object_new_object();

	review_order_write(&wanted, asked);
	json_set_string(asked, "line", line);
	if (wanted.verb == REVIEW_COMMENT) {
		json_set_string(asked, "draft", COMMENT_DRAFT);
		json_set_string(asked, "text", wanted.comments->text);
	}
	return (struct quick_work){ carry_out, asked, take_review, reviewer, .is_quiet = !line };
}

static int order(struct reviewer *reviewer, struct review_order wanted, const char *line,
		 struct error *err)
{
	return background_do(reviewer->frame, reviewer->run, work_for(reviewer, wanted, line), err);
}

static void order_or_say(struct reviewer *reviewer, struct review_order wanted, const char *line)
{
	background_do_or_say(reviewer->frame, reviewer->run, work_for(reviewer, wanted, line));
}

void reviewer_refresh(struct reviewer *reviewer)
{
	order_or_say(reviewer, (struct review_order){ 0 }, NULL);
}

static int add_comment(void *context, const char *text, struct error *err)
{
	struct reviewer *reviewer = context;

	str_replace(&reviewer->chosen.text, text);
	reviewer->pane->anchor = 0;
	return order(reviewer,
		     (struct review_order){ REVIEW_COMMENT, &reviewer->chosen, .count = 1 }, "",
		     err);
}

void reviewer_comment(struct reviewer *reviewer)
{
	struct comment *chosen = &reviewer->chosen;

	fields_free(comment_fields, chosen);
	*chosen = (struct comment){ .path = xstrdup(reviewer->pane->path) };
	patch_pane_choose(reviewer->pane, chosen);

	scoped_free char *place = comment_place(chosen);
	scoped_free char *title = xasprintf("Comment on %s", place);
	asking_for_text(reviewer->frame,
			(struct asking){ title, chosen->quote, "what should be otherwise", "keep",
					 COMMENT_DRAFT, add_comment, reviewer });
}

/* Its text becomes the draft of the next, so this is also the way to change one. */
static int delete_comment(void *context, const char *text, struct error *err)
{
	struct reviewer *reviewer = context;
	json_object *drafts = frame_drafts(reviewer->frame);
	bool has_draft = *json_get_string(drafts, COMMENT_DRAFT, "");

	(void)text;
	if (order(reviewer, (struct review_order){ REVIEW_REMOVE, &reviewer->chosen, .count = 1 },
		  has_draft ? "Deleted." : "Deleted; c starts from its text.", err) < 0)
		return -1;
	if (!has_draft)
		json_set_string(drafts, COMMENT_DRAFT, reviewer->chosen.text);
	return 0;
}

void reviewer_delete_comment(struct reviewer *reviewer)
{
	const struct comment *comment = patch_pane_comment(reviewer->pane);

	/* The heading shows those on other files. */
	if (!comment && reviewer->review.comment_count > 0)
		comment = reviewer->review.comments;
	if (!comment) {
		frame_say(reviewer->frame, ROLE_TEXT, "There is no comment.");
		return;
	}

	scoped_free char *place = comment_place(comment);
	scoped_free char *title = xasprintf("Delete the comment on %s?", place);

	fields_free(comment_fields, &reviewer->chosen);
	reviewer->chosen = (struct comment){ comment->id, .text = xstrdup(comment->text) };
	asking_for_yes(reviewer->frame,
		       (struct asking){ title, comment->text, .verb = "delete",
					.take = delete_comment, .context = reviewer });
}

bool reviewer_toggle_seen(struct reviewer *reviewer, json_object *file)
{
	const char *path = reviewer->pane->path, *digest = json_get_string(file, "digest", "");
	bool was_seen = str_eq(json_get_string(reviewer->review.seen, path, ""), digest);

	order_or_say(reviewer, (struct review_order){ REVIEW_SEE, .path = path, digest, was_seen },
		     "");
	return !was_seen;
}

/* Borrowed. A file that shows no lines is one hunk. */
static const char *key_at_cursor(const struct patch_pane *pane)
{
	const struct patch_line *line = patch_pane_line(pane);

	return line && !review_is_left_out(pane->review, pane->path, WHOLE_FILE) ?
		       pane->lines.hunks.items[line->hunk].key :
		       WHOLE_FILE;
}

void reviewer_list_stale(const struct reviewer *reviewer, const char *path, const char *patch,
			 struct strv *keys)
{
	scoped_hunks struct hunks hunks = { 0 };

	json_get_strv(reviewer->review.left_out, path, keys);
	strv_remove(keys, WHOLE_FILE);
	if (keys->count > 0)
		hunks_parse(&hunks, patch);
	for (size_t i = 0; i < hunks.count; i++)
		strv_remove(keys, hunks.items[i].key);
}

void reviewer_toggle_left_out(struct reviewer *reviewer)
{
	const char *path = reviewer->pane->path, *key = key_at_cursor(reviewer->pane);
	bool was_out = review_is_left_out(&reviewer->review, path, key);
	scoped_strv struct strv stale = { 0 };

	reviewer_list_stale(reviewer, path, reviewer->pane->lines.patch, &stale);
	if (stale.count > 0) {
		strv_each(old, &stale)
			order_or_say(reviewer,
				     (struct review_order){ REVIEW_LEAVE_OUT, .path = path, old,
							    true },
				     "What had changed is in again; x leaves a hunk out anew.");
		return;
	}
	order_or_say(
		reviewer, (struct review_order){ REVIEW_LEAVE_OUT, .path = path, key, was_out },
		was_out ? "It is in again." :
			  "Left out of an apply, a merge or a pull request; it stays in the run.");
}

static int send_edit(const struct client *client, const void *context, json_object *result,
		     struct error *err)
{
	const struct reviewer *reviewer = context;

	(void)result;
	return client->ops->edit(client, reviewer->run, &reviewer->edit, (struct progress){ 0 },
				 err);
}

/* Returns the path of a file with those bytes, for the caller to own; or NULL. */
static char *write_temporary(const struct buf *bytes)
{
	scoped_free char *path = path_for_temporary("paddock");
	scoped_fd int file = mkostemp(path, O_CLOEXEC);

	return file < 0 || fd_write_all(file, buf_text(bytes), bytes->length) < 0 ? NULL :
										    TAKE(path);
}

static void fill_problem(struct sheet *sheet, json_object *result)
{
	sheet_add(sheet, NULL, ROLE_BAD, "%s", json_get_string(result, "problem", ""));
	if (json_get_string(result, "kept", NULL))
		sheet_add(sheet, NULL, ROLE_TEXT, "What you saved is in %s",
			  json_get_string(result, "kept", ""));
}

static void on_edited(void *context, json_object *result)
{
	struct reviewer *reviewer = context;

	if (json_get_string(result, "problem", NULL)) {
		scoped_free char *kept = reviewer->edit.key ? NULL :
							      write_temporary(&reviewer->after);

		json_set_string(result, "kept", kept);
		page_open_later(reviewer->frame, "Not done", fill_problem, result);
	} else {
		frame_say(reviewer->frame, ROLE_GOOD, "%s %s; U undoes that.",
			  reviewer->edit.key ? "Took back a hunk of" : "Saved",
			  reviewer->edit.path);
	}
	board_look_again(frame_board(reviewer->frame));
	if (reviewer->changed)
		reviewer->changed(reviewer->context);
}

static int start_edit(void *context, const char *text, struct error *err)
{
	struct reviewer *reviewer = context;

	(void)text, (void)err;
	if (run_is_live(reviewer->run) && reviewer->run->status.agent.is_in_turn)
		frame_say(reviewer->frame, ROLE_TEXT,
			  "That is done between two of its tool calls...");
	task_start(&reviewer->task, reviewer->frame,
		   (struct task_order){ send_edit, on_edited, reviewer,
					!run_is_live(reviewer->run) ||
						!reviewer->run->status.agent.is_in_turn });
	return 0;
}

/* Says whether it is free to. */
static bool prepare_edit(struct reviewer *reviewer, const char *key, const char *old_path)
{
	struct strv *texts = &reviewer->texts;

	if (task_is_running(&reviewer->task)) {
		frame_say(reviewer->frame, ROLE_TEXT,
			  "One moment: your last change is being made.");
		return false;
	}
	strv_free(texts);
	strv_push(texts, reviewer->pane->path);
	strv_push(texts, old_path ? old_path : "");
	strv_push(texts, key ? key : "");
	buf_truncate(&reviewer->before, 0);
	buf_truncate(&reviewer->after, 0);
	reviewer->edit = (struct file_edit){ texts->items[0], old_path ? texts->items[1] : NULL,
					     key ? texts->items[2] : NULL, &reviewer->before,
					     &reviewer->after };
	return true;
}

void reviewer_take_back(struct reviewer *reviewer, json_object *file)
{
	const struct patch_line *line = patch_pane_line(reviewer->pane);
	scoped_free char *what = line ? xasprintf("Hunk %d of", line->hunk + 1) :
					xstrdup("All the change to");
	scoped_free char *about =
		xasprintf("%s %s is undone in the run's files%s.", what, reviewer->pane->path,
			  run_is_live(reviewer->run) && reviewer->run->plan.agent ?
				  ", and its agent is told" :
				  "");

	if (prepare_edit(reviewer,
			 line ? reviewer->pane->lines.hunks.items[line->hunk].key : WHOLE_FILE,
			 line ? NULL : json_get_string(file, "oldPath", NULL)))
		asking_for_yes(reviewer->frame,
			       (struct asking){ "Take it back?", about, .verb = "yes",
						.take = start_edit, .context = reviewer });
}

static int read_file(const struct client *client, const struct run *run, struct launch launch,
		     json_object *asked, struct error *err)
{
	scoped_buf struct buf text = { 0 };

	(void)launch;
	if (client->ops->read_file(client, run, json_get_string(asked, "path", ""), &text, err) < 0)
		return -1;
	json_set_buf(asked, "bytes", &text);
	return 0;
}

/* Unless the person has gone on to something else meanwhile. */
static void open_editor(void *context, json_object *result)
{
	struct reviewer *reviewer = context;
	const struct patch_line *line = patch_pane_line(reviewer->pane);
	json_object *bytes = json_get(result, "bytes", json_type_string);
	struct buf *before = &reviewer->before, *after = &reviewer->after;
	struct error err;

	if (frame_pressed_ms(reviewer->frame) != json_get_int(result, "pressedMs", 0) ||
	    !str_eq(reviewer->pane->path, json_get_string(result, "path", "")) ||
	    !prepare_edit(reviewer, NULL, NULL))
		return;
	buf_append(before, json_object_get_string(bytes),
		   (size_t)json_object_get_string_len(bytes));
	buf_append(after, buf_text(before), before->length);
	frame_leave_terminal(reviewer->frame);

	int status = editor_edit_file(path_base(reviewer->edit.path), line ? MAX(line->new, 1) : 0,
				      after, &err);
	frame_return_to_terminal(reviewer->frame);
	if (status < 0)
		frame_say(reviewer->frame, ROLE_BAD, "%s", err.text);
	else if (before->length != after->length ||
		 memcmp(buf_text(before), buf_text(after), after->length) != 0)
		start_edit(reviewer, NULL, &err);
}

void reviewer_edit(struct reviewer *reviewer)
{
	json_object *asked = json_object_new_object();

	json_set_string(asked, "path", reviewer->pane->path);
	json_set_int(asked, "pressedMs", frame_pressed_ms(reviewer->frame));
	background_do_or_say(reviewer->frame, reviewer->run,
			     (struct quick_work){ read_file, asked, open_editor,
						  .context = reviewer });
}

static int load_patch(const struct client *client, const void *context, json_object *result,
		      struct error *err)
{
	const struct reviewer *reviewer = context;
	const struct selection selection = { .paths = { reviewer->texts.items, 1 } };

	return changeset_load(client, reviewer->run, reviewer->has_span ? &reviewer->span : NULL,
			      &selection, (struct patch_room){ .each = PAGED_MAX_BYTES }, result,
			      err);
}

static void on_patch(void *context, json_object *result)
{
	const struct reviewer *reviewer = context;
	scoped_buf struct buf text = { 0 };
	json_object *file;
	struct error err;

	if (frame_has_dialog(reviewer->frame))
		return;
	json_each(file, json_get(result, "files", json_type_array))
		patch_paint(json_get_string(file, "patch", ""), !user_getenv("NO_COLOR"), &text);

	scoped_free char *path = text.length > 0 ? write_temporary(&text) : NULL;
	if (!path) {
		frame_say(reviewer->frame, ROLE_BAD, "%s",
			  json_get_string(result, "problem",
					  "It has no patch that could be shown."));
		return;
	}
	frame_leave_terminal(reviewer->frame);
	editor_run_script(pager_script, (const char *[]){ path, NULL }, &err);
	frame_return_to_terminal(reviewer->frame);
	unlink(path);
}

void reviewer_page(struct reviewer *reviewer, const struct span *span)
{
	if (!prepare_edit(reviewer, NULL, NULL))
		return;
	reviewer->has_span = span != NULL;
	reviewer->span = span ? *span : (struct span){ 0 };
	task_start(&reviewer->task, reviewer->frame,
		   (struct task_order){ load_patch, on_patch, .context = reviewer });
}

/* A look at the end of the run that this one continues holds for its start. */
int64_t reviewer_looked_at(const struct reviewer *reviewer)
{
	const struct client *client = frame_client(reviewer->frame);
	const struct review *review = &reviewer->review;
	const char *origin = reviewer->run->plan.origin;
	scoped_run struct run earlier = { 0 };

	if (!review->looked_in)
		return -1;
	if (str_eq(review->looked_in, reviewer->run->id))
		return review->looked_at;
	return origin && str_eq(review->looked_in, origin) &&
			       client->ops->load(client, origin, &earlier, IGNORED) == 0 &&
			       review->looked_at == earlier.status.checkpoints - 1 ?
		       0 :
		       -1;
}

void reviewer_note_look(struct reviewer *reviewer, int64_t checkpoint)
{
	order_or_say(reviewer, (struct review_order){ REVIEW_LOOK, .checkpoint = checkpoint },
		     NULL);
}

void reviewer_close(struct reviewer *reviewer)
{
	bool is_given_up = task_is_running(&reviewer->task) &&
			   reviewer->task.order.work == send_edit &&
			   !reviewer->task.order.changes_files;
	scoped_free char *kept = is_given_up && !reviewer->edit.key ?
					 write_temporary(&reviewer->after) :
					 NULL;

	if (is_given_up)
		frame_say(
			reviewer->frame, ROLE_WAITING,
			"Your change to %s was still waiting for a tool call, and is given up%s%s",
			reviewer->edit.path, kept ? "; it is in " : ".", kept ? kept : "");
	reviewer->changed = NULL;
	background_forget(reviewer);
	task_finish(&reviewer->task);
	review_free(&reviewer->review);
	fields_free(comment_fields, &reviewer->chosen);
	buf_free(&reviewer->before);
	buf_free(&reviewer->after);
	strv_free(&reviewer->texts);
}
