#include "paddock/landing/survey.h"

#include "paddock/base/fd.h"
#include "paddock/git/object.h"
#include "paddock/store/task.h"
#include "paddock/workspace/commits.h"
#include "paddock/workspace/leftout.h"
#include "paddock/workspace/patch.h"
#include "pull.h"
#include "work.h"

/* A standing, and what it was worked out from. Most looks find that nothing has changed. */
struct stored {
	struct standing standing;
	char stamp[FINGERPRINT_SIZE];
	char tip[GIT_ID_SIZE];	  /* of the user's branch */
	char merged[GIT_ID_SIZE]; /* what its last merge made of that */
};

static const struct field stored_fields[] = {
	FIELD_INLINE(struct stored, standing, standing_fields),
	FIELD(struct stored, stamp, "stamp"),
	FIELD(struct stored, tip, "tip"),
	FIELD(struct stored, merged, "merged"),
	FIELDS_END,
};

static void measure(struct work *work, struct standing *standing)
{
	struct changes *changes = &work->changes;

	work_take_fingerprint(work);
	str_copy(standing->fingerprint, FINGERPRINT_SIZE, work->fingerprint);
	standing->files = standing->added = standing->removed = 0;
	for (size_t i = 0; i < changes->count; i++)
		changes->items[i].is_chosen = !changes->items[i].is_ignored &&
					      changes->items[i].differs;
	changes_pair(changes);
	for (const struct change *change = changes->items; change < changes->items + changes->count;
	     change++) {
		scoped_buf struct buf patch = { 0 };
		struct patch_count count;

		if (!change_is_listed(change) ||
		    patch_append(&patch, changes, change, false, &count, IGNORED) < 0)
			continue;
		standing->files += patch.length > 0;
		standing->added += count.added;
		standing->removed += count.removed;
	}
}

static enum merge_state try_merge(struct work *work, const struct standing *standing)
{
	const char *merged_as = work->changes.ledger.merged.fingerprint;
	scoped_strv struct strv unresolved = { 0 };
	scoped_merged struct merged merged = { 0 };

	work_list_unresolved(work, &unresolved);
	if (unresolved.count > 0)
		return MERGES_UNRESOLVED;
	if (merged_as && (work->builds_on_merge ? str_eq(merged_as, standing->fingerprint) :
						  standing->files == 0 && work->has_last_merge))
		return MERGES_DONE;
	if (standing->files == 0 || str_eq(work_anchor(work), work->target.tip))
		return MERGES_CLEANLY;
	if (work_snapshot(work, IGNORED) < 0 ||
	    plumbing_merge(&work->plumbing, work_anchor(work), work->tree, work->target.tip,
			   &merged, IGNORED) < 0)
		return MERGES_UNKNOWN;
	if (merged.conflicts.count > 0)
		return MERGES_WITH_CONFLICTS;

	/* It may have arrived by another way, such as a pull request. */
	scoped_free char *users = plumbing_tree_of(&work->plumbing, work->target.tip, IGNORED);
	return users && str_eq(users, merged.tree) ? MERGES_DONE : MERGES_CLEANLY;
}

static void compare_with_branch(struct work *work, struct stored *stored, bool has_changed)
{
	const char *merged = work->changes.ledger.merged.to ? work->changes.ledger.merged.to : "";
	struct standing *standing = &stored->standing;
	scoped_target struct target target = { 0 };
	bool has_branch = target_read(&target, &work->workspace, IGNORED) == 0;

	if (has_branch && !has_changed && standing->merges != MERGES_UNRESOLVED &&
	    str_eq(stored->tip, target.tip) && str_eq(stored->merged, merged))
		return;
	str_copy(stored->tip, sizeof(stored->tip), has_branch ? target.tip : "");
	str_copy(stored->merged, sizeof(stored->merged), merged);
	standing->behind = 0;
	standing->merges = has_branch ? MERGES_CLEANLY : MERGES_UNKNOWN;
	if (!has_branch || (str_eq(target.tip, work->workspace.commit) && !*merged &&
			    !work->changes.upstream.commit))
		return;
	standing->merges = work_read_git(work, IGNORED) < 0 ? MERGES_UNKNOWN :
							      try_merge(work, standing);
	if (standing->merges != MERGES_UNKNOWN && standing->merges != MERGES_DONE)
		standing->behind = work_count_behind(work);
}

static enum check_state judge_check(const struct run *run, int run_dir,
				    const struct standing *standing)
{
	SCOPED(check_record_free) struct check_record last = { 0 };

	if (!run->plan.tasking.check)
		return CHECK_NONE;
	if (task_file_read(run_dir, TASK_CHECK, check_record_fields, &last, IGNORED) <= 0)
		return standing->files > 0 ? CHECK_STALE : CHECK_NONE;
	if (!str_eq(last.fingerprint, standing->fingerprint))
		return CHECK_STALE;
	return last.exit_code == 0 ? CHECK_PASSED : CHECK_FAILED;
}

int survey_take(const struct run *run, int run_dir, struct survey *survey, struct error *err)
{
	scoped_fd int lock = task_file_lock(run_dir, TASK_STANDING, err);
	scoped_work struct work work = { 0 };
	scoped_pull struct pull pull = { 0 };
	struct stored stored = { 0 };
	char stamp[FINGERPRINT_SIZE];

	if (lock < 0 || work_open(&work, run, run_dir, true, err) < 0)
		return -1;
	if (plan_keeps_changes(&run->plan))
		survey->unapplied = changes_note_pending(&work.changes);
	task_file_read(run_dir, TASK_STANDING, stored_fields, &stored, IGNORED);
	task_file_read(run_dir, TASK_PULL, pull_fields, &pull, IGNORED);
	work_stamp(&work, stamp);

	scoped_json json_object *before = fields_to_json(stored_fields, &stored);
	bool has_changed = !str_eq(stamp, stored.stamp);

	str_copy(stored.stamp, sizeof(stored.stamp), stamp);
	if (has_changed)
		measure(&work, &stored.standing);
	if (run->plan.mode == MODE_WORKTREE)
		compare_with_branch(&work, &stored, has_changed);
	stored.standing.check = judge_check(run, run_dir, &stored.standing);
	stored.standing.pull = pull.status;
	stored.standing.pull.is_behind = pull.commit &&
					 !str_eq(pull.fingerprint, stored.standing.fingerprint);
	survey->standing = stored.standing;

	scoped_json json_object *now = fields_to_json(stored_fields, &stored);
	return json_object_equal(before, now) ? 0 :
						task_file_save(run_dir, TASK_STANDING, now, err);
}

bool survey_is_due(const struct run *run, int run_dir)
{
	const struct standing *standing = &run->status.standing;
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_target struct target target = { 0 };
	struct stored stored = { 0 };

	if (run->plan.mode != MODE_WORKTREE || standing->merges == MERGES_DONE ||
	    (standing_is_known(standing) ? standing->files == 0 : run->status.changed == 0) ||
	    workspace_open(&workspace, run, run_dir, IGNORED) < 0 ||
	    target_read(&target, &workspace, IGNORED) < 0)
		return false;
	task_file_read(run_dir, TASK_STANDING, stored_fields, &stored, IGNORED);
	return !str_eq(stored.tip, target.tip);
}

/* No merge or pull request carries its other branches, repositories within it, or hunks left out.
 */
static bool has_more_than_its_tree(struct work *work)
{
	scoped_json json_object *commits = commits_list(&work->changes, IGNORED);
	json_object *commit;

	json_each(commit, commits)
		if (!json_get_bool(commit, "checkedOut") ||
		    json_get_string(commit, "repository", NULL))
			return true;
	return !commits || changes_leave_out(&work->changes, IGNORED) != 0 ||
	       work_snapshot(work, IGNORED) < 0 || work->left_out.count + work->moved.count > 0;
}

enum whereabouts survey_find_work(const struct run *run, int run_dir)
{
	scoped_work struct work work = { 0 };
	struct survey survey = { 0 };

	if (run->plan.mode != MODE_WORKTREE || survey_take(run, run_dir, &survey, IGNORED) < 0)
		return WORK_UNLANDED;

	const struct standing *standing = &survey.standing;
	bool has_landed = standing->merges == MERGES_DONE ||
			  (standing->pull.number > 0 && !standing->pull.is_behind);
	if (work_open(&work, run, run_dir, true, IGNORED) < 0 ||
	    (!has_landed && !work.changes.ledger.merged.to) || work_read_git(&work, IGNORED) < 0)
		return WORK_UNLANDED;
	if (!has_landed)
		return work.has_last_merge ? WORK_UNLANDED : WORK_WITHDRAWN;
	return has_more_than_its_tree(&work) ? WORK_LEFT_BEHIND : WORK_LANDED;
}
