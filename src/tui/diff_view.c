/* A run's changes, to read, review, apply and rewind. A chore does all the work on files. */
#include "applying.h"
#include "changeset.h"
#include "dialogs.h"
#include "file_tree.h"
#include "paddock/base/clock.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/logview/changefacts.h"
#include "reviewer.h"
#include "rewinding.h"
#include "run_rows.h"
#include "standings.h"
#include "stepper.h"
#include "work_keys.h"

#define PATCH_MAX_BYTES (256 * KIB)
#define RELOAD_MS (2 * SECOND_MS)
#define SIDE_BY_SIDE_COLUMNS 120
#define COMMITS_SHOWN 3
#define NOT_SINCE (-1)

struct diff {
	struct frame *frame;
	struct run run;
	bool skips_ignored;
	bool was_given_step;	/* so Esc goes back to where that was chosen */
	struct stepper stepper; /* with no step chosen, all of the run is shown */
	int64_t since;		/* or only what it has done since that checkpoint */

	struct task loading;
	bool is_after_end; /* what is shown was read once the run had ended */
	int64_t due_ms, deeds;
	int64_t loading_at, looked_at; /* the run's last checkpoint as each load began; or -1 */

	json_object *shown; /* a changeset; or else a problem */
	struct strv marks;  /* paths */
	char *path;	    /* of the selected file */
	char *sought;
	bool is_in_lines; /* so the keys that move, move there */
	int index;	  /* that it last had */
	int list_top;
	struct patch_pane pane;
	struct reviewer reviewer;
	struct applying applying;
	struct standings standings;
};

static json_object *files_of(const struct diff *diff)
{
	return json_get(diff->shown, "files", json_type_array);
}

static const char *path_of(json_object *file)
{
	return json_get_string(file, "path", "");
}

static bool is_risky(json_object *file)
{
	return json_get_string(file, "risk", NULL) != NULL;
}

/* The selected file's index; or if that has gone, its neighbour's. */
static int selected_index(const struct diff *diff)
{
	json_object *file;

	json_each(file, files_of(diff))
		if (diff->path && str_eq(path_of(file), diff->path))
			return (int)file_at;
	return CLAMP(diff->index, 0, (int)json_count(files_of(diff)) - 1);
}

/* NULL if no file has changed. */
static json_object *selected_file(const struct diff *diff)
{
	return json_count(files_of(diff)) > 0 ?
		       json_object_array_get_idx(files_of(diff), (size_t)selected_index(diff)) :
		       NULL;
}

/* There was no room for it among the others. */
static bool lacks_patch(const struct diff *diff)
{
	json_object *file = selected_file(diff);

	return file && !json_get_string(file, "patch", NULL) && !json_get_bool(file, "isLong");
}

static bool is_step(const struct diff *diff)
{
	return diff->stepper.chosen != STEP_NONE;
}

static bool is_whole(const struct diff *diff)
{
	return !is_step(diff) && diff->since == NOT_SINCE;
}

static struct span span_of(const struct diff *diff)
{
	return is_step(diff) ? stepper_span(&diff->stepper) :
			       (struct span){ diff->since, .to = CHECKPOINT_NOW };
}

static void select_file(struct diff *diff, int index)
{
	json_object *files = files_of(diff);

	if (json_count(files) == 0)
		return;

	json_object *file = json_object_array_get_idx(
		files, (size_t)CLAMP(index, 0, (int)json_count(files) - 1));
	str_replace(&diff->path, path_of(file));
	diff->pane.review = is_step(diff) ? NULL : &diff->reviewer.review;
	patch_pane_show(&diff->pane, diff->path, json_get_string(file, "patch", ""));
	diff->index = CLAMP(index, 0, (int)json_count(files) - 1);
}

/* Loading. */

static int load(const struct client *client, const void *context, json_object *result,
		struct error *err)
{
	const struct diff *diff = context;
	struct span span = span_of(diff);
	struct selection selection = { .skips_ignored = diff->skips_ignored };

	if (is_step(diff) && diff->stepper.list.count == 0)
		return error_set(err, "Its checkpoints are being read.");
	return changeset_load(client, &diff->run, is_whole(diff) ? NULL : &span, &selection,
			      (struct patch_room){ PATCH_MAX_BYTES, diff->path }, result, err);
}

static void on_loaded(void *context, json_object *result)
{
	struct diff *diff = context;

	diff->due_ms = clock_awake_ms() + MAX(RELOAD_MS, 5 * (clock_awake_ms() - diff->due_ms));
	json_release(&diff->shown);
	diff->shown = json_object_get(result);
	if (!is_step(diff) && !json_get_string(result, "problem", NULL))
		diff->looked_at = diff->loading_at;
	reviewer_refresh(&diff->reviewer);
	select_file(diff, selected_index(diff));
}

/* In place of a load that is under way. */
static void reload(void *view)
{
	struct diff *diff = view;

	diff->due_ms = clock_awake_ms();
	diff->deeds = frame_board(diff->frame)->deeds;
	diff->is_after_end = !run_is_live(&diff->run);
	diff->loading_at = diff->run.status.checkpoints - 1;
	task_start(&diff->loading, diff->frame,
		   (struct task_order){ load, on_loaded, .context = diff });
}

static void show_afresh(struct diff *diff)
{
	json_release(&diff->shown);
	patch_pane_close(&diff->pane);
	reload(diff);
}

/* An agent that has been continued from here has taken its work along. */
static void follow_work(struct diff *diff)
{
	const struct client *client = frame_client(diff->frame);
	scoped_free char *successor = client->ops->successor(client, diff->run.id);

	if (successor && client->ops->load(client, successor, &diff->run, IGNORED) == 0) {
		diff->stepper.chosen = STEP_NONE;
		diff->since = NOT_SINCE;
	}
	stepper_refresh(&diff->stepper, true);
	reload(diff);
}

/* While the run goes on, once more at its end, and after anything has been done to it. */
static enum work_state work(void *view, int64_t deadline_ms)
{
	struct diff *diff = view;
	const struct board_run *entry = board_find(frame_board(diff->frame), diff->run.id);

	if (entry)
		diff->run.status = run_of(entry)->status;
	stepper_refresh(&diff->stepper, false);
	standings_look(&diff->standings);

	bool is_due = entry && !diff->is_after_end &&
		      (!run_is_live(&diff->run) || deadline_ms >= diff->due_ms);

	if (diff->deeds != frame_board(diff->frame)->deeds)
		follow_work(diff);
	else if ((lacks_patch(diff) || is_due) && !task_is_running(&diff->loading))
		reload(diff);
	return WORK_WAITING;
}

/* Where a step ends is known only from the list. */
static void on_checkpoints(void *view)
{
	if (is_step(view))
		reload(view);
}

/* Drawing. */

static void draw_files(struct diff *diff, struct rect area)
{
	const struct file_tree tree = { files_of(diff), selected_index(diff), &diff->marks,
					&diff->reviewer.review };
	int count = (int)json_count(tree.files), risky = 0, seen = 0;
	scoped_buf struct buf title = { 0 };
	json_object *file;

	json_each(file, tree.files) {
		risky += is_risky(file);
		seen += file_is_seen(tree.review, file);
	}
	buf_printf(&title, "%d file%s%s", count, count == 1 ? "" : "s",
		   diff->skips_ignored ? ", less the ignored" : "");
	if (seen)
		buf_printf(&title, ", %d seen", seen);

	scoped_free char *note = risky ? xasprintf("! %d that you may execute", risky) : NULL;
	file_tree_draw(&tree,
		       canvas_box(area, title.data, note,
				  diff->is_in_lines ? ROLE_BORDER : ROLE_FOCUS),
		       &diff->list_top);
}

static void draw_patch(struct diff *diff, struct rect area)
{
	json_object *file = selected_file(diff);
	scoped_change_words struct change_words words = change_words_of(file);
	const char *patch = json_get_string(file, "patch", NULL);
	enum role usual = diff->is_in_lines ? ROLE_FOCUS : ROLE_BORDER;
	bool has_more = patch_pane_lay_out(&diff->pane, rect_inside(area)) > 0;
	scoped_free char *note = xasprintf("%s%s%s", words.remarks,
					   *words.remarks && has_more ? "; " : "",
					   has_more ? "Space reads on" : "");
	struct rect inside = canvas_box(area, words.path, note,
					is_risky(file) ? ROLE_WAITING : usual);

	patch_pane_draw(&diff->pane, inside);
	if (lacks_patch(diff))
		canvas_text(inside, 0, ROLE_DIM, "Reading...");
	else if (!patch)
		canvas_text(inside, diff->pane.row_count, ROLE_WAITING,
			    "Too long to show here; p shows it in your pager.");
	else if (diff->pane.lines.count == 0)
		canvas_text(inside, diff->pane.row_count, ROLE_DIM,
			    strstr(patch, "\nBinary") ? "Binary files differ." :
							"No line differs.");
}

static void add_comments(const struct review *review, json_object *files, struct sheet *sheet)
{
	size_t shown = 0;

	if (review->comment_count > 0)
		sheet_add_line(sheet, ROLE_KEY, "%zu comment%s; C sends %s to the agent",
			       review->comment_count,
			       review->comment_count == 1 ? " waits" : "s wait",
			       review->comment_count == 1 ? "it" : "them");
	/* Those that no patch will show. */
	for (const struct comment *each = review->comments;
	     each < review->comments + review->comment_count; each++) {
		scoped_free char *place = comment_place(each);
		scoped_free char *text = text_flatten(each->text);
		bool has_file = false;
		json_object *file;

		json_each(file, files)
			has_file |= each->path && str_eq(each->path, path_of(file));
		if (!has_file && shown++ < COMMITS_SHOWN)
			sheet_add_line(sheet, ROLE_KEY, "  %s, on %s: %s",
				       each->author ? each->author : "you", place, text);
	}
}

static void add_stale(const struct diff *diff, struct sheet *sheet)
{
	json_object *file;

	json_each(file, files_of(diff)) {
		scoped_strv struct strv keys = { 0 };

		if (json_get_string(file, "patch", NULL))
			reviewer_list_stale(&diff->reviewer, path_of(file),
					    json_get_string(file, "patch", ""), &keys);
		if (keys.count > 0)
			sheet_add(sheet, NULL, ROLE_WAITING,
				  "A hunk of %s that you left out has changed. Nothing lands until "
				  "x there takes it in again.",
				  path_of(file));
	}
}

static void add_commits(json_object *commits, struct sheet *sheet)
{
	size_t older = json_count(commits) - MIN(json_count(commits), (size_t)COMMITS_SHOWN);

	if (older)
		sheet_add_line(sheet, ROLE_DIM, "%zu earlier commit%s", older,
			       older == 1 ? "" : "s");
	for (size_t i = older; i < json_count(commits); i++) {
		json_object *commit = json_object_array_get_idx(commits, i);
		scoped_free char *remarks = commit_remarks(commit);

		sheet_add_line(sheet, *remarks ? ROLE_WAITING : ROLE_TEXT, "commit %.7s %s%s",
			       json_get_string(commit, "commit", ""), remarks,
			       json_get_string(commit, "subject", ""));
	}
}

static void fill_heading(const struct diff *diff, struct sheet *sheet)
{
	const char *problem = json_get_string(diff->shown, "problem", NULL);
	scoped_free char *step = stepper_describe(&diff->stepper);
	json_object *note;

	if (*step)
		sheet_add_line(sheet, ROLE_KEY, "%s", step);
	else if (diff->since != NOT_SINCE)
		sheet_add_line(sheet, ROLE_KEY, "Since you last looked, at checkpoint %lld",
			       (long long)diff->since);
	if (problem)
		sheet_add(sheet, NULL, ROLE_WAITING, "%s", problem);
	json_each(note, json_get(diff->shown, "notes", json_type_array))
		if (note_at < COMMITS_SHOWN)
			sheet_add(sheet, NULL, ROLE_WAITING, "%s", json_object_get_string(note));
	if (is_whole(diff))
		add_stale(diff, sheet);
	add_comments(&diff->reviewer.review, files_of(diff), sheet);
	add_commits(json_get(diff->shown, "commits", json_type_array), sheet);
	if (diff->shown && !problem && json_count(files_of(diff)) == 0)
		sheet_add_line(sheet, ROLE_DIM,
			       *step ? "No file changed in this step." : "No file has changed.");
}

static void draw_title(const struct diff *diff, struct pen pen)
{
	const struct standing *standing = &diff->run.status.standing;
	scoped_free char *merge = standing_merge(standing);

	pen_printf(&pen, ROLE_STRONG, "Changes of %s (%s, %s, %s)", diff->run.plan.name,
		   run_short_id(diff->run.id), run_mode_names[diff->run.plan.mode],
		   run_state_word(&diff->run));
	if (standing->check)
		pen_printf(&pen, check_role(standing), "  check: %s", standing_check(standing));
	pen_printf(&pen, merge_role(standing), "%s%s", *merge ? "  " : "", merge);
	if (diff->sought)
		pen_printf(&pen, ROLE_WAITING, "  /%s", diff->sought);
	if (!diff->shown || task_is_running(&diff->applying.task) ||
	    task_is_running(&diff->reviewer.task))
		pen_text(&pen, ROLE_STRONG, "  working...");
}

static void draw(void *view, struct rect area)
{
	struct diff *diff = view;
	scoped_sheet struct sheet heading = { .width = area.width - 2 };
	int rows = file_tree_rows(files_of(diff));

	draw_title(diff, pen_at(rect_inset(rect_take_top(&area, 1)), 0));
	fill_heading(diff, &heading);
	sheet_draw(&heading,
		   rect_inset(rect_take_top(&area, MIN(heading.count,
						       rows ? area.height / 3 : area.height))),
		   0);
	if (rows == 0)
		return;
	draw_files(diff, area.width >= SIDE_BY_SIDE_COLUMNS ?
				 rect_take_left(&area, CLAMP(area.width / 4, 36, 50)) :
				 rect_take_top(&area, CLAMP(rows + 2, 3, area.height / 3)));
	draw_patch(diff, area);
}

static bool draw_hints(void *view, struct pen *pen)
{
	const struct diff *diff = view;

	if (diff->reviewer.review.comment_count > 0)
		pen_hint(pen, "C", "send comments", true);
	else if (!diff->is_in_lines)
		work_keys_hint(&diff->run, pen);
	if (!diff->is_in_lines)
		return true;
	pen_hint(pen, "j k", "line", true);
	pen_hint(pen, "c", "comment", true);
	pen_hint(pen, "v", "range", true);
	pen_hint(pen, "w", "why", true);
	pen_hint(pen, "x", "leave out", true);
	pen_hint(pen, "r", "take back", true);
	pen_hint(pen, "e", "edit", true);
	pen_hint(pen, "n N", diff->sought ? "match" : "hunk", true);
	pen_hint(pen, "Tab", "files", true);
	return false;
}

/* Moving about. */

static void move(void *view, struct keystroke key)
{
	struct diff *diff = view;

	if (key.code == 'J' || key.code == 'K')
		patch_pane_move(&diff->pane, key.code == 'J' ? 1 : -1);
	else if (diff->is_in_lines)
		patch_pane_move(&diff->pane, keystroke_movement(key, 1));
	else
		select_file(diff, selected_index(diff) + keystroke_movement(key, 1));
}

static void scroll_patch(void *view, struct keystroke key)
{
	struct diff *diff = view;

	patch_pane_scroll(&diff->pane, keystroke_movement(key, diff->pane.page));
}

static void switch_pane(void *view, struct keystroke key)
{
	struct diff *diff = view;

	diff->is_in_lines = key.code == PRESS_ENTER || !diff->is_in_lines;
}

/* Goes on through the other files, and round. Says whether it has found anything. */
static bool find(struct diff *diff, int step, int from)
{
	int count = (int)json_count(files_of(diff)), start = selected_index(diff),
	    cursor = diff->pane.cursor;

	if (count == 0 || patch_pane_find(&diff->pane, step, from))
		return count > 0;
	for (int i = 1; i <= count; i++) {
		int index = (start + count + i * step) % count;
		json_object *file = json_object_array_get_idx(files_of(diff), (size_t)index);

		if (!strcasestr(json_get_string(file, "patch", ""),
				diff->sought ? diff->sought : "\n@@"))
			continue;
		select_file(diff, index);
		patch_pane_move(&diff->pane, -step * MOVE_ALL);
		if (patch_pane_find(&diff->pane, step, 0) ||
		    (diff->sought && strcasestr(path_of(file), diff->sought)))
			return true;
	}
	select_file(diff, start);
	patch_pane_move(&diff->pane, cursor - diff->pane.cursor);
	return false;
}

static void find_next(void *view, struct keystroke key)
{
	struct diff *diff = view;
	int step = key.code == 'n' ? 1 : -1;

	if (!find(diff, step, step))
		frame_say(diff->frame, ROLE_TEXT, "There is none.");
}

static int search(void *view, const char *text, struct error *err)
{
	struct diff *diff = view;

	str_replace(&diff->sought, *text ? text : NULL);
	diff->pane.sought = diff->sought;
	return !*text || find(diff, 1, 0) ? 0 : error_set(err, "there is none");
}

static void start_search(void *view, struct keystroke key)
{
	struct diff *diff = view;

	(void)key;
	filter_line_open(diff->frame, NULL, "text in the changes, or in a file's name", search,
			 diff);
}

static void mark(void *view, struct keystroke key)
{
	struct diff *diff = view;
	int index = selected_index(diff);

	(void)key;
	select_file(diff, index);
	if (!diff->path)
		return;
	if (strv_contains(&diff->marks, diff->path))
		strv_remove(&diff->marks, diff->path);
	else
		strv_push(&diff->marks, diff->path);
	select_file(diff, index + 1);
}

/* Choosing what is shown. */

static void change_view(void *view, struct keystroke key)
{
	struct diff *diff = view;
	int64_t looked_at = key.code == 'l' ? reviewer_looked_at(&diff->reviewer) : NOT_SINCE;

	if (key.code == '|') {
		diff->pane.layout = diff->pane.has_sides ? LAYOUT_UNIFIED : LAYOUT_SIDES;
		patch_pane_refresh(&diff->pane);
		patch_pane_move(&diff->pane, 0);
	} else if (key.code == 'i') {
		diff->skips_ignored = !diff->skips_ignored;
		reload(diff);
	} else if (looked_at < 0) {
		frame_say(diff->frame, ROLE_TEXT, "This is your first look, so all of it is new.");
	} else {
		diff->since = diff->since == NOT_SINCE ? looked_at : NOT_SINCE;
		diff->stepper.chosen = STEP_NONE;
		show_afresh(diff);
	}
}

static void step(void *view, struct keystroke key)
{
	struct diff *diff = view;

	if (stepper_move(&diff->stepper, key))
		show_afresh(diff);
}

static void go_back(void *view, struct keystroke key)
{
	struct diff *diff = view;

	if (key.code == PRESS_ESCAPE && (diff->pane.anchor || diff->sought)) {
		diff->pane.anchor = 0;
		search(diff, "", IGNORED);
	} else if (key.code == PRESS_ESCAPE && diff->is_in_lines) {
		diff->is_in_lines = false;
	} else if (key.code != PRESS_ESCAPE || is_whole(diff) || diff->was_given_step) {
		frame_go_back(diff->frame);
	} else {
		diff->stepper.chosen = STEP_NONE;
		diff->since = NOT_SINCE;
		show_afresh(diff);
	}
}

/* Reviewing. */

/* A step's lines may have moved since, and a part's hunks are not those of the whole. */
static const char *why_not_here(const struct diff *diff, uint32_t pressed)
{
	if (!selected_file(diff))
		return "No file is in view.";
	if (lacks_patch(diff))
		return "One moment: its changes are being read.";
	if (is_step(diff) && pressed != 'p')
		return "This is only one step; Esc shows all that it has changed.";
	if (!is_whole(diff) && strchr("sxr", (int)pressed))
		return "This is only what is new; l shows all that it has changed.";
	if (pressed == 'x' && !plan_keeps_changes(&diff->run.plan))
		return "Its changes are in your files already; r takes a hunk back.";
	return NULL;
}

static void explain_line(struct diff *diff)
{
	const struct patch_line *line = patch_pane_line(&diff->pane);

	if (line && line->sign == '-' && line->partner >= 0)
		line = &diff->pane.lines.items[line->partner];
	if (line && line->sign == '+')
		frame_show(diff->frame, "origin",
			   &(struct view_subject){ diff->run.id, .path = diff->path, line->new });
	else
		frame_say(diff->frame, ROLE_TEXT,
			  "Move to a line that it has written, with J and K.");
}

static void review(void *view, struct keystroke key)
{
	struct diff *diff = view;
	struct reviewer *reviewer = &diff->reviewer;
	struct span span = span_of(diff);

	if (why_not_here(diff, key.code)) {
		frame_say(diff->frame, ROLE_TEXT, "%s", why_not_here(diff, key.code));
		return;
	}
	switch (key.code) {
	case 'c':
		reviewer_comment(reviewer);
		break;
	case 'v':
		diff->pane.anchor = diff->pane.anchor ? 0 : diff->pane.cursor + 1;
		diff->is_in_lines = true;
		break;
	case 'D':
		reviewer_delete_comment(reviewer);
		break;
	case 's':
		if (reviewer_toggle_seen(reviewer, selected_file(diff)))
			select_file(diff, selected_index(diff) + 1);
		break;
	case 'x':
		reviewer_toggle_left_out(reviewer);
		break;
	case 'r':
		reviewer_take_back(reviewer, selected_file(diff));
		break;
	case 'e':
		reviewer_edit(reviewer);
		break;
	case 'p':
		reviewer_page(reviewer, is_whole(diff) ? NULL : &span);
		break;
	default:
		explain_line(diff);
	}
}

static void act_on_work(void *view, struct keystroke key)
{
	const struct diff *diff = view;

	if (key.code == 'C')
		work_keys_send_comments(diff->frame, diff->run.id);
	else if (key.code == 'B')
		forking_open(diff->frame, diff->run.id,
			     is_step(diff) ? diff->stepper.chosen : CHECKPOINT_NOW);
	else
		work_keys_press(diff->frame, diff->run.id, key);
}

/* Applying and rewinding. */

/* Only what has been shown can be applied. */
static const char *why_not_now(const struct diff *diff, uint32_t pressed)
{
	if (!plan_keeps_changes(&diff->run.plan))
		return "Only review and worktree runs keep their changes apart.";
	if (!is_whole(diff))
		return "This is only a part; Esc shows all that would be applied.";
	if (run_is_live(&diff->run) && (pressed == 'X' || diff->run.status.checkpoints == 0))
		return "The run could still change its files; stop it first.";
	if (!diff->shown || task_is_running(&diff->applying.task) ||
	    (!run_is_live(&diff->run) && (!diff->is_after_end || task_is_running(&diff->loading))))
		return "One moment: its changes are being read.";
	return NULL;
}

static void on_settled(void *view, bool has_succeeded)
{
	struct diff *diff = view;

	if (has_succeeded)
		strv_free(&diff->marks);
	reload(diff);
}

static void settle(void *view, struct keystroke key)
{
	struct diff *diff = view;
	enum settling what = key.code == 'A' ? SETTLE_APPLY :
			     key.code == 'u' ? SETTLE_UNDO :
					       SETTLE_DISCARD;

	if (why_not_now(diff, key.code)) {
		frame_say(diff->frame, ROLE_TEXT, "%s", why_not_now(diff, key.code));
		return;
	}
	free(diff->applying.digest);
	diff->applying = (struct applying){
		diff->frame, &diff->run, { diff->marks, .skips_ignored = diff->skips_ignored },
		what,	     on_settled, .context = diff
	};
	applying_ask(&diff->applying, diff->shown);
}

static void on_rewound(void *context)
{
	struct diff *diff = context;

	strv_free(&diff->marks);
	diff->stepper.chosen = STEP_NONE;
	stepper_refresh(&diff->stepper, true);
	show_afresh(diff);
}

/* A file that was moved goes back to its old name too. */
static void rewind_there(void *view, struct keystroke key)
{
	struct diff *diff = view;
	struct rewinding_order order = { diff->run.id, stepper_checkpoint(&diff->stepper),
					 .is_undo = key.code == 'U', .done = on_rewound,
					 .context = diff };
	json_object *file;

	if (diff->stepper.chosen != STEP_NONE && !order.to) {
		frame_say(diff->frame, ROLE_TEXT, "One moment: its checkpoints are being read.");
		return;
	}
	if (!order.is_undo)
		strv_extend(&order.paths, &diff->marks);
	json_each(file, files_of(diff))
		if (json_get_string(file, "oldPath", NULL) &&
		    strv_contains(&order.paths, path_of(file)))
			strv_push(&order.paths, json_get_string(file, "oldPath", ""));
	rewinding_open(diff->frame, order);
	strv_free(&order.paths);
}

static const struct binding bindings[] = {
	BIND("j k Down Up", "file", move, "choose a file; or after Tab, a line", 'j', 'k',
	     PRESS_DOWN, PRESS_UP),
	BIND("Tab Enter", "lines", switch_pane, "go to the lines, or back to the files", PRESS_TAB,
	     PRESS_ENTER),
	BIND("c", "comment", review, "comment on the line, or the range", 'c'),
	BIND("A", "apply", settle, "apply the marked files; with none, all files and commits", 'A'),
	BIND("s", "seen", review, "mark the file as seen, until it changes", 's'),
	BIND("/", "search", start_search, "search the changes", '/'),
	STEPPING_BINDING(step),
	BIND("R", "rewind", rewind_there,
	     "rewind the marked files, or all, to the step's checkpoint or else the launch", 'R'),
	BIND("m", "mark", mark, "mark the file, or unmark it", 'm'),
	BIND("u", "undo", settle, "undo the last apply or merge", 'u'),
	BIND("X", "discard", settle, "discard the run's changes", 'X'),
	BIND("Esc", "back", go_back,
	     "drop the range or the search; leave the lines or the step; back", PRESS_ESCAPE, 'd'),
	BIND("J K", NULL, move, "choose a line", 'J', 'K'),
	BIND("Space PgUp", NULL, scroll_patch, "scroll its changes by a page", ' ', PRESS_PAGE_DOWN,
	     PRESS_PAGE_UP, CONTROL('D'), CONTROL('U'), PRESS_WHEEL_DOWN, PRESS_WHEEL_UP),
	BIND("n N", NULL, find_next, "go to the next match or hunk, or the one before", 'n', 'N'),
	BIND("v", NULL, review, "start a range of lines, or drop it", 'v'),
	BIND("D", NULL, review, "delete a comment, that on the line first", 'D'),
	BIND("C", NULL, act_on_work, "send all comments to the agent", 'C'),
	BIND("w", NULL, review, "why: the call, the prompt and the screen behind the line", 'w'),
	BIND("x", NULL, review, "leave the hunk out of what lands, or take it in again", 'x'),
	BIND("r", NULL, review, "take the hunk back, in the run's files", 'r'),
	BIND("e p", NULL, review, "open the file in $EDITOR, or its patch in git's pager", 'e',
	     'p'),
	BIND("l", NULL, change_view, "show only what is new since you last looked, or all", 'l'),
	BIND("|", NULL, change_view, "show the two sides beside each other, or not", '|'),
	BIND("i", NULL, change_view, "leave out the files that git ignores, or not", 'i'),
	WORK_BINDINGS(act_on_work),
	BIND("B", NULL, act_on_work, "branch off: fork it, from the step's checkpoint or from now",
	     'B'),
	SKIPPING_BINDING(step),
	BIND("U", NULL, rewind_there, "undo the last rewind, sync or edit", 'U'),
	BIND("g G", NULL, move, "go to the first file or line, or the last", 'g', 'G', PRESS_HOME,
	     PRESS_END),
	{ .shown = NULL },
};

static int open_diff(void *view, struct frame *frame, const struct view_subject *subject,
		     struct error *err)
{
	const struct client *client = frame_client(frame);
	const struct board_run *entry = board_find(frame_board(frame), subject->run);
	struct diff *diff = view;

	diff->since = diff->looked_at = NOT_SINCE;
	if (client->ops->load(client, subject->run, &diff->run, err) < 0)
		return -1;
	if (entry)
		diff->run.status = run_of(entry)->status;
	diff->frame = diff->standings.frame = frame;
	diff->was_given_step = subject->checkpoint != NULL;
	diff->reviewer = (struct reviewer){ frame, &diff->run, &diff->pane, reload,
					    .context = diff };
	stepper_open(&diff->stepper, frame, &diff->run, on_checkpoints, diff);
	diff->stepper.chosen = subject->checkpoint ? *subject->checkpoint : STEP_NONE;
	reload(diff);
	return 0;
}

static void close_diff(void *view)
{
	struct diff *diff = view;

	if (diff->looked_at >= 0)
		reviewer_note_look(&diff->reviewer, diff->looked_at);
	task_settle(&diff->loading);
	standings_close(&diff->standings);
	task_settle(&diff->applying.task);
	free(diff->applying.digest);
	stepper_close(&diff->stepper);
	reviewer_close(&diff->reviewer);
	patch_pane_close(&diff->pane);
	run_free(&diff->run);
	json_object_put(diff->shown);
	strv_free(&diff->marks);
	free(diff->path);
	free(diff->sought);
}

const struct view_kind diff_view = {
	.name = "diff",
	.opener = BIND("d", "diff", NULL, "diff: read and review the run's changes", 'd'),
	.bindings = bindings,
	.size = sizeof(struct diff),
	.open = open_diff,
	.draw = draw,
	.close = close_diff,
	.work = work,
	.draw_hints = draw_hints,
};
