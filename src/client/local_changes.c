/* What this machine's runs have changed: diffs, applying, checkpoints, rewinding and arming. */
#include "local_changes.h"

#include "local_checks.h"
#include "local_runs.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/checkpoint/disarm.h"
#include "paddock/checkpoint/rewind.h"
#include "paddock/checkpoint/take.h"
#include "paddock/client/history.h"
#include "paddock/files/owners.h"
#include "paddock/landing/survey.h"
#include "paddock/store/folder.h"
#include "paddock/store/layer.h"
#include "paddock/store/record.h"
#include "paddock/store/task.h"
#include "paddock/workspace/apply.h"
#include "paddock/workspace/commits.h"
#include "paddock/workspace/outbox.h"
#include "paddock/workspace/patch.h"
#include "paddock/workspace/shared.h"
#include "paddock/workspace/skipworktree.h"

#include <errno.h>
#include <fcntl.h>

/* Loads each run that may be live, so that none that was lost is still taken to be at work. */
static void notice_losses(const struct client *client)
{
	scoped_strv struct strv ids = { 0 };

	local_list(client, false, &ids);
	strv_each(id, &ids) {
		scoped_run struct run run = { 0 };

		local_load(client, id, &run, IGNORED);
	}
}

static int open_workspace(const struct run *run, int dir, struct workspace *workspace,
			  struct error *err)
{
	if (run->plan.mode == MODE_SCRATCH)
		return error_set(err,
				 "a run in scratch mode has no workspace to compare with; its "
				 "files are in %s/" FOLDER_WORK,
				 run->dir);
	if (!run->plan.workspace)
		return error_set(err, "a run in virtual mode keeps no files but its outbox");
	node_override_modes();
	if (workspace_open(workspace, run, dir, err) == 0)
		return 0;
	if (err->code == ENOENT && plan_keeps_changes(&run->plan) && !local_has_changes(dir))
		return local_explain_absence(run, dir, err);
	return -1;
}

static void set_mode(json_object *file, const char *key, const struct node *node)
{
	scoped_free char *octal = xasprintf("%03o", node->mode);

	json_set_string(file, key,
			node->type == NODE_FILE || node->type == NODE_FOLDER ? octal : NULL);
}

static const char *status_of(const struct change *change, const struct node *before)
{
	if (change->partner)
		return "renamed";
	if (change->after.type == NODE_ABSENT)
		return "deleted";
	return before->type == NODE_ABSENT ? "added" : "modified";
}

static json_object *describe(const struct changes *changes, const struct change *change,
			     const struct patch_count *count)
{
	json_object *file = json_object_new_object();
	struct node before = patch_before(changes, change);
	const struct node *after = &change->after;

	json_set_string(file, "path", change->path);
	json_set_string(file, "status", status_of(change, &before));
	json_set_string(file, "oldPath", change->partner ? change->partner->path : NULL);
	json_set_string(file, "type",
			node_type_names[after->type == NODE_ABSENT ? before.type : after->type]);
	set_mode(file, "oldMode", &before);
	set_mode(file, "mode", after);
	json_set_int(file, "size", node_has_content(after) ? after->size : 0);
	json_set_bool(file, "binary", count->is_binary);
	json_set_int(file, "added", count->added);
	json_set_int(file, "removed", count->removed);
	json_set_string(file, "risk", change_risk(change));
	json_set_bool(file, "ignored", change->is_ignored);
	json_set_bool(file, "applied", !change->is_pending);
	return file;
}

/* What git ignores comes last. */
static int list_files(const struct changes *changes, const struct diff_handlers *handlers,
		      void *context, struct error *err)
{
	for (size_t i = 0; i < 2 * changes->count; i++) {
		bool is_late = i >= changes->count;
		const struct change *change = &changes->items[is_late ? i - changes->count : i];
		scoped_buf struct buf patch = { 0 };
		struct patch_count count;

		if (!change_is_listed(change) || change->is_ignored != is_late)
			continue;
		/* A live run's file may go while it is being read. */
		if (patch_append(&patch, changes, change, handlers->wants_whole, &count, err) < 0) {
			if (!run_is_live(changes->workspace->run))
				return -1;
			continue;
		}

		scoped_json json_object *file = describe(changes, change, &count);
		if (handlers->file(context, file, &patch) < 0)
			break;
	}
	return 0;
}

static void list_commits(const struct changes *changes, const struct diff_handlers *handlers,
			 void *context)
{
	struct error err;
	scoped_json json_object *commits = commits_list(changes, &err);
	json_object *commit;

	if (!commits)
		handlers->note(context, err.text);
	json_each(commit, commits)
		handlers->commit(context, commit);
}

static void list_notes(const struct changes *changes, const struct diff_handlers *handlers,
		       void *context)
{
	const struct workspace *workspace = changes->workspace;
	scoped_strv struct strv left_out = { 0 };
	scoped_strv struct strv notes = { 0 };

	strv_extend(&notes, &changes->notes);
	if (workspace->is_temporary && !changes->is_span)
		strv_printf(&notes,
			    "the run took no checkpoints: this is all that has changed "
			    "since commit %.7s, and others may have written too",
			    workspace->commit);
	if (ledger_is_interrupted(&changes->ledger))
		strv_push(&notes, "an apply was interrupted; applying again finishes it, and "
				  "undoing takes it back");
	if (rewind_is_interrupted(workspace->run, workspace->run_dir))
		strv_push(&notes, "a rewind was interrupted; rewinding again finishes it, and "
				  "undoing takes it back");
	changes_list_left_out(changes, &left_out);
	for (size_t i = 0; i < left_out.count; i++)
		strv_printf(&notes, "left out: %s", left_out.items[i]);
	strv_each(note, &notes)
		handlers->note(context, note);
}

/* Brings up to date what is noted of the changes that a run keeps apart. Fails if those are gone.
 */
static int note_unapplied(const struct client *client, const struct run *run, struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_changes struct changes changes = { 0 };

	if (dir < 0 || open_workspace(run, dir, &workspace, err) < 0)
		return -1;
	/* A run may have wrecked its checkout past reading, and that is just what a rewind is for.
	 */
	if (changes_load(&changes, &workspace, false, err) == 0)
		changes_note_pending(&changes);
	return 0;
}

static int load(const struct client *client, const struct run *run, struct changes *changes,
		const struct workspace *workspace, const struct span *span, struct error *err)
{
	if (!span && (plan_keeps_changes(&run->plan) || run->status.checkpoints == 0))
		return changes_load(changes, workspace, false, err);
	notice_losses(client);
	if (run->plan.mode == MODE_REVIEW && note_unapplied(client, run, err) < 0)
		return -1;
	return changes_load_span(changes, workspace,
				 span ? *span : (struct span){ .to = CHECKPOINT_NOW }, err);
}

int local_diff(const struct client *client, const struct run *run, const struct span *span,
	       const struct selection *selection, const struct diff_handlers *handlers,
	       void *context, struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_changes struct changes changes = { 0 };

	if (dir < 0 || open_workspace(run, dir, &workspace, err) < 0 ||
	    load(client, run, &changes, &workspace, span, err) < 0)
		return -1;
	changes_pair(&changes);
	if (changes_choose(&changes, selection, err) < 0)
		return -1;

	list_notes(&changes, handlers, context);
	if (selection->paths.count == 0)
		list_commits(&changes, handlers, context);
	return list_files(&changes, handlers, context, err);
}

/* Returns the lock on the work of a run that keeps its changes apart. */
static int lock_work(const struct run *run, int dir, bool may_be_live, struct error *err)
{
	if (!plan_keeps_changes(&run->plan))
		return error_set(err,
				 "%s ran in %s mode, which keeps no changes apart; --mode review "
				 "and worktree do",
				 run_short_id(run->id), run_mode_names[run->plan.mode]);
	if (run_is_live(run) && !may_be_live)
		return error_set(err,
				 "%s could still change its files; \"paddock stop %s\" ends it, "
				 "and \"paddock %s\" goes on later",
				 run->plan.name, run_short_id(run->id),
				 plan_runs_agent(&run->plan) ? "continue" : "rerun");
	node_override_modes();
	return dir < 0 ? -1 : folder_lock_work(dir, err);
}

int local_apply(const struct client *client, const struct run *run,
		const struct selection *selection, struct outcome *outcome, struct error *err)
{
	scoped_owners pid_t helper = owners_begin();
	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_fd int lock = lock_work(run, dir, !selection || run->status.checkpoints > 0, err);
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;

	if (lock < 0)
		return -1;
	if (!selection && fs_exists(dir, FOLDER_SUCCESSOR))
		return local_explain_absence(run, dir, err);
	if (selection && open_workspace(run, dir, &workspace, err) < 0)
		return -1;
	if (selection)
		local_catch_up(client, run);

	int result = selection ? apply_changes(&workspace, selection, outcome, err) :
				 apply_undo(run, dir, outcome, err);
	if (result == 0)
		local_survey_again(client, run);
	return result;
}

static int check_whole(const struct run *run, int dir, struct error *err)
{
	if (!apply_is_interrupted(dir))
		return 0;
	return error_set(err,
			 "an apply of %s was interrupted; \"paddock apply %s\" finishes "
			 "it, and with --undo takes it back",
			 run->plan.name, run_short_id(run->id));
}

int local_discard(const struct client *client, const struct run *run, struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_fd int lock = lock_work(run, dir, false, err);

	if (lock >= 0 && fs_exists(dir, FOLDER_SUCCESSOR))
		return local_explain_absence(run, dir, err);
	if (lock < 0 || check_whole(run, dir, err) < 0 || workspace_discard(dir, err) < 0)
		return -1;
	unlinkat(dir, FOLDER_TASK "/" TASK_STANDING, 0);
	return 0;
}

int local_check_removal(const struct client *client, const struct run *run, struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_changes struct changes changes = { 0 };

	if (!plan_keeps_changes(&run->plan) || run_is_live(run) || !local_has_changes(dir) ||
	    run->plan.checks_for)
		return 0;
	if (check_whole(run, dir, err) < 0)
		return -1;
	if (run->status.is_put_away)
		return 0;
	if (open_workspace(run, dir, &workspace, err) < 0 ||
	    changes_load(&changes, &workspace, false, err) < 0)
		return error_advise(err, "so %s may have unapplied work; --force removes it",
				    run_short_id(run->id));

	bool is_applied = changes_note_pending(&changes) == 0;
	changes_free(&changes);
	changes = (struct changes){ 0 };

	enum whereabouts where = survey_find_work(run, dir);
	if (where == WORK_WITHDRAWN)
		return error_set(err,
				 "your branch no longer has the merge of %s; --force removes it "
				 "all the same",
				 run->plan.name);
	if (where == WORK_LANDED || (is_applied && where == WORK_UNLANDED))
		return 0;
	if (where == WORK_LEFT_BEHIND)
		return error_set(
			err,
			"%s has hunks, branches or repositories that did not land with the rest; "
			"see \"paddock diff %s\", and then use --force",
			run->plan.name, run_short_id(run->id));
	return error_set(err,
			 "%s has unapplied work; see \"paddock diff %s\", then apply or discard "
			 "it, or use --force",
			 run->plan.name, run_short_id(run->id));
}

void local_unapplied(const struct client *client, const char *id, struct strv *paths)
{
	scoped_free char *name = path_join(id, FOLDER_CHANGES "/" CHANGES_PENDING);
	scoped_fd int file = openat(local_state(client)->runs, name, O_RDONLY | O_CLOEXEC);
	scoped_buf struct buf text = { 0 };

	if (file >= 0 && fd_read_all(file, &text, MIB) == 0)
		tool_split(&text, paths);
}

json_object *local_outbox(const struct client *client, const struct run *run, int64_t hashed_bytes)
{
	if (run->outbox)
		return json_object_get(run->outbox);

	scoped_fd int dir = local_open_folder(client, run->id, IGNORED);
	return outbox_list(dir, hashed_bytes);
}

int local_checkpoints(const struct client *client, const struct run *run, struct checkpoints *list,
		      struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_history struct history *history = dir < 0 ? NULL : history_open(run, dir, err);

	return history ? history_list(history, list, err) : -1;
}

static int ask_keeper(const struct client *client, const struct run *run,
		      const struct rewind_order *order, struct rewind_result *result,
		      struct error *err)
{
	scoped_json json_object *fields = rewind_order_to_json(order);
	scoped_json json_object *stored = NULL;
	json_object *body = message_new(MSG_REWIND);

	json_merge(body, fields);

	int status = local_ask_to_alter(client, run, body, (struct progress){ 0 }, &stored, err);
	rewind_result_from_json(result, stored);
	return status;
}

static int rewind_here(const struct client *client, const struct run *run,
		       const struct rewind_order *order, struct rewind_result *result,
		       struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_fd int lock = dir < 0 || order->is_preview ? -1 : folder_lock_work(dir, err);

	if (dir < 0 || (lock < 0 && !order->is_preview))
		return -1;

	int outcome = rewind_run(run, dir, -1, order, result, err);
	if (!order->is_preview)
		skip_worktree_end(run, dir, &(int){ -1 });
	if (outcome == 0 && !order->is_preview)
		local_survey_again(client, run);
	if (outcome == 0 && !order->is_undo && apply_has_been_done(dir))
		strv_printf(&result->left_out,
			    "what has been applied to your files: \"paddock apply --undo "
			    "%s\" takes that back",
			    run_short_id(run->id));
	return outcome;
}

int local_rewind(const struct client *client, const struct run *run,
		 const struct rewind_order *order, struct rewind_result *result, struct error *err)
{
	notice_losses(client);
	if (run->status.checkpoints > 0 && plan_keeps_changes(&run->plan) &&
	    note_unapplied(client, run, err) < 0)
		return -1;
	if (!run_is_live(run) || order->is_preview || run->status.checkpoints == 0)
		return rewind_here(client, run, order, result, err);
	if (ask_keeper(client, run, order, result, err) == 0)
		return 0;

	scoped_run struct run ended = { 0 };
	return local_outwait(client, run, &ended, err) < 0 ?
		       -1 :
		       rewind_here(client, &ended, order, result, err);
}

int local_sweep(const struct client *client, struct error *err)
{
	const char *state = local_state(client)->path;

	if (checkpoints_sweep(state, NULL, err) < 0 || shared_sweep(state, err) < 0)
		return -1;
	return layers_sweep(local_state(client), err);
}

int local_arm(const struct client *client, struct run *run, const struct strv *paths,
	      disarmed_fn *each, void *context, struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	json_object *item;
	int result = 0;

	if (dir < 0)
		return -1;

	scoped_json json_object *items = paths->count ? json_object_new_array() : disarm_list(dir);
	for (size_t i = 0; result == 0 && i < paths->count; i++) {
		scoped_free char *whole = path_join(run->plan.workspace, paths->items[i]);
		size_t before = json_count(items);

		result = disarm_undo(dir, whole, items, err);
		if (result == 0 && json_count(items) == before)
			result = error_set(
				err, "nothing that is disarmed lies in %s, or it has changed since",
				whole);
	}
	json_each(item, items) {
		scoped_free char *line = disarm_describe(run, item);

		json_object_object_del(item, "text");
		each(context, item, line);
	}
	if (paths->count == 0)
		return 0;
	disarm_note_in(run, dir);
	return result < 0 || run_is_live(run) ? result : record_save(run, dir, err);
}
