#include "paddock/workspace/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/store/folder.h"
#include "paddock/workspace/commits.h"
#include "paddock/workspace/reconcile.h"
#include "paddock/workspace/times.h"

#define CHANGED_SINCE "you have changed it since"

/* The last entry of a ledger, being carried out one way or the other. Any step can be done twice.
 */
struct passage {
	struct ledger *ledger;
	int host;
	enum step_side from, to;
};

struct step {
	const char *path;
	struct node from, to, now;
};

static struct step step_at(const struct passage *passage, size_t index)
{
	json_object *step = json_object_array_get_idx(
		json_get(passage->ledger->last, "steps", json_type_array), index);
	const char *path = json_get_string(step, "path", "");

	return (struct step){ path, ledger_node(passage->ledger, step, passage->from),
			      ledger_node(passage->ledger, step, passage->to),
			      node_at(passage->host, path) };
}

static bool is_idle(const struct step *step)
{
	return step->from.mode == step->to.mode && node_is_like(&step->from, &step->to);
}

/* Between a file and a folder, there is a moment with neither. */
static bool is_expected(const struct step *step)
{
	return node_is_like(&step->now, &step->from) || node_is_like(&step->now, &step->to) ||
	       (step->now.type == NODE_ABSENT &&
		(step->from.type == NODE_FOLDER || step->to.type == NODE_FOLDER));
}

static int clear(const struct step *step, int parent)
{
	bool is_folder = step->now.type == NODE_FOLDER;

	unlinkat(parent, APPLY_DRAFT, 0);
	if (step->now.type == NODE_ABSENT ||
	    (step->to.type != NODE_ABSENT && is_folder == (step->to.type == NODE_FOLDER)))
		return 0;
	return unlinkat(parent, path_base(step->path), is_folder ? AT_REMOVEDIR : 0) < 0 &&
			       (errno != ENOTEMPTY || step->to.type != NODE_ABSENT) ?
		       -1 :
		       0;
}

static int put(const struct step *step, int parent)
{
	if (step->to.type == NODE_FOLDER)
		return step->now.type == NODE_FOLDER ? 0 :
						       mkdirat(parent, path_base(step->path), 0700);
	if (step->to.type == NODE_ABSENT ||
	    (step->now.mode == step->to.mode && node_is_like(&step->now, &step->to)))
		return 0;
	if (node_copy(&step->to, parent, APPLY_DRAFT) == 0 &&
	    renameat(parent, APPLY_DRAFT, parent, path_base(step->path)) == 0)
		return 0;

	int failure = errno;
	unlinkat(parent, APPLY_DRAFT, 0);
	errno = failure;
	return -1;
}

static int set_mode(const struct step *step, int parent)
{
	if (step->to.type != NODE_FOLDER || step->now.mode == step->to.mode)
		return 0;

	scoped_fd int folder = fs_open_beneath(parent, path_base(step->path),
					       O_RDONLY | O_DIRECTORY);
	struct stat info;
	return folder < 0 || fstat(folder, &info) < 0 ?
		       -1 :
		       fchmod(folder, step->to.mode | (info.st_mode & S_ISGID));
}

/* Each is checked again just before it is touched. */
static int sweep(const struct passage *passage, int (*act)(const struct step *, int),
		 bool is_deepest_first, struct error *err)
{
	size_t count = json_count(json_get(passage->ledger->last, "steps", json_type_array));

	for (size_t i = 0; i < count; i++) {
		struct step step = step_at(passage, is_deepest_first ? count - 1 - i : i);
		scoped_fd int parent = node_open_parent(passage->host, step.path);

		if (is_idle(&step) || (parent < 0 && (act == clear || step.to.type == NODE_ABSENT)))
			continue;
		if (act != set_mode && !is_expected(&step))
			return error_set(err, "%s has changed just now; move it aside", step.path);
		if (parent < 0 || act(&step, parent) < 0)
			return error_errno(err, "cannot change %s", step.path);
	}
	return 0;
}

static int check_steps(const struct passage *passage, struct outcome *outcome, struct error *err)
{
	for (size_t i = 0;
	     i < json_count(json_get(passage->ledger->last, "steps", json_type_array)); i++) {
		struct step step = step_at(passage, i);

		if (!is_idle(&step) && !is_expected(&step))
			outcome_add_conflict(outcome, step.path, CHANGED_SINCE);
	}
	return outcome->conflicts.count == 0 ?
		       0 :
		       error_set(err, "nothing was changed; move those files aside, or put them "
				      "back as they were");
}

static int move_branches(const struct passage *passage, bool only_checks, struct outcome *outcome,
			 struct error *err)
{
	json_object *entry = passage->ledger->last,
		    *branches = json_get(entry, "branches", json_type_object);
	json_object_iter each;

	if (!branches)
		return 0;
	json_object_object_foreachC(branches, each) {
		const char *ends[] = { NULL, json_object_get_string(each.val) };

		if ((only_checks ? commits_check_branch : commits_move_branch)(
			    json_get_string(entry, "repository", ""), each.key, ends[passage->from],
			    ends[passage->to], err) < 0)
			return -1;
		if (!only_checks)
			strv_adopt(&outcome->branches, xasprintf(BRANCH_FOLDER "/%s", each.key));
	}
	return 0;
}

static int carry_out(struct ledger *ledger, int changes_dir, int host, bool undoes,
		     struct outcome *outcome, struct error *err)
{
	const struct passage passage = { ledger, host, undoes ? STEP_NEW : STEP_OLD,
					 undoes ? STEP_OLD : STEP_NEW };
	enum entry_state during = undoes ? ENTRY_UNDOING : ENTRY_APPLYING;

	if (check_steps(&passage, outcome, err) < 0 ||
	    move_branches(&passage, true, outcome, err) < 0 ||
	    (ledger->state != during && ledger_advance(ledger, changes_dir, during, err) < 0))
		return -1;
	if (sweep(&passage, clear, true, err) < 0 || sweep(&passage, put, false, err) < 0 ||
	    sweep(&passage, set_mode, true, err) < 0 ||
	    move_branches(&passage, false, outcome, err) < 0)
		return error_advise(err, "it is half done: \"paddock apply\" finishes the apply, "
					 "and --undo takes it back");
	if (!undoes)
		times_restore(json_get(ledger->last, "steps", json_type_array), host);
	for (size_t i = 0; i < json_count(json_get(ledger->last, "steps", json_type_array)); i++) {
		struct step step = step_at(&passage, i);

		if ((node_has_content(&step.from) || node_has_content(&step.to)) && !is_idle(&step))
			strv_push(&outcome->paths, step.path);
	}
	outcome->has_acted = true;
	/* What is put back must be on disk before its only other copy goes. */
	if (undoes && syncfs(host) < 0)
		return error_errno(err, "cannot sync the workspace");
	return ledger_advance(ledger, changes_dir, undoes ? ENTRY_DRAFT : ENTRY_DONE, err);
}

static int refuse(const struct workspace *workspace, const struct outcome *outcome,
		  struct error *err)
{
	error_set(err, "nothing was changed");
	if (outcome->ignored_conflicts == outcome->conflicts.count)
		return error_advise(
			err, "git ignores these files, and --no-ignored leaves all such out");
	if (!workspace->common)
		return error_advise(err, "name only the other paths, or move yours aside");

	scoped_json json_object *branches = commits_find(workspace);
	return error_advise(
		err,
		"name only the other paths; or merge by hand, with \"git add -u; paddock "
		"diff %s | git apply --3way\"%s",
		run_short_id(workspace->run->id),
		json_object_object_length(branches) > 0 ?
			" or from the branch that --commits brings" :
			"");
}

/* Returns 1 if there is anything to do. */
static int draw_up(struct changes *changes, bool brings_commits, struct outcome *outcome,
		   struct error *err)
{
	const struct workspace *workspace = changes->workspace;
	scoped_fd int draft = ledger_draft(&changes->ledger, workspace->dir, err);
	scoped_json json_object *entry = json_object_new_object();
	json_object *steps = json_object_new_array();
	json_object *branches = brings_commits ? commits_find_pending(changes) :
						 json_object_new_object();
	json_object_iter each;

	json_set(entry, "steps", steps);
	json_set(entry, "branches", branches);
	json_set_string(entry, "repository", workspace->common);
	if (draft < 0 || reconcile(changes, draft, steps, outcome, err) < 0)
		return -1;
	if (outcome->conflicts.count > 0)
		return refuse(workspace, outcome, err);
	json_object_object_foreachC(branches, each)
		if (commits_check_branch(workspace->common, each.key, NULL,
					 json_object_get_string(each.val), err) < 0)
			return -1;
	if (json_count(steps) == 0 && json_object_object_length(branches) == 0)
		return 0;
	return commits_bring(workspace, branches, err) < 0 ||
			       ledger_commit(&changes->ledger, workspace->dir, draft, entry, err) <
				       0 ?
		       -1 :
		       1;
}

static void count_remaining(const struct workspace *workspace, struct outcome *outcome)
{
	scoped_changes struct changes changes = { 0 };

	if (changes_load(&changes, workspace, false, &(struct error){ 0 }) == 0)
		outcome->remaining = changes_note_pending(&changes);
}

static int fail_for_host(const struct run *run, struct error *err)
{
	return error_set(err, "the workspace %s has gone, or has become a link; put it back first",
			 run->plan.workspace);
}

int apply_changes(const struct workspace *workspace, const struct selection *selection,
		  struct outcome *outcome, struct error *err)
{
	const struct strv *paths = &selection->paths;
	SCOPED(ledger_close) struct ledger earlier = { 0 };
	scoped_changes struct changes changes = { 0 };

	if (workspace->host < 0)
		return fail_for_host(workspace->run, err);
	if (ledger_open(&earlier, workspace->dir, err) < 0)
		return -1;
	outcome->was_interrupted = ledger_is_interrupted(&earlier);
	if ((outcome->was_interrupted &&
	     carry_out(&earlier, workspace->dir, workspace->host, false, outcome, err) < 0) ||
	    changes_load(&changes, workspace, true, err) < 0)
		return -1;
	if (paths->count > 0)
		changes_pair(&changes);
	strv_extend(&outcome->skipped, &changes.skipped);

	int has_work = changes_choose(&changes, selection, err) < 0 ?
			       -1 :
			       draw_up(&changes, paths->count == 0, outcome, err);
	if (has_work < 0 || (has_work && carry_out(&changes.ledger, workspace->dir, workspace->host,
						   false, outcome, err) < 0))
		return -1;
	count_remaining(workspace, outcome);
	return 0;
}

int apply_undo(const struct run *run, int run_dir, struct outcome *outcome, struct error *err)
{
	SCOPED(ledger_close) struct ledger ledger = { 0 };
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_fd int dir = fs_open_folder(run_dir, FOLDER_CHANGES);
	scoped_fd int host = fs_open_exact(run->plan.workspace, O_RDONLY | O_DIRECTORY);

	if (host < 0)
		return fail_for_host(run, err);
	if (ledger_open(&ledger, dir, err) < 0)
		return -1;
	if (ledger.count == 0)
		return error_set(err, "nothing of this run's has been applied");
	if (carry_out(&ledger, dir, host, true, outcome, err) < 0)
		return -1;
	if (workspace_open(&workspace, run, run_dir, &(struct error){ 0 }) == 0)
		count_remaining(&workspace, outcome);
	return 0;
}

bool apply_is_interrupted(int run_dir)
{
	SCOPED(ledger_close) struct ledger ledger = { 0 };
	scoped_fd int dir = fs_open_folder(run_dir, FOLDER_CHANGES);

	return dir >= 0 && (ledger_open(&ledger, dir, &(struct error){ 0 }) < 0 ||
			    ledger_is_interrupted(&ledger));
}

void outcome_add_conflict(struct outcome *outcome, const char *path, const char *reason)
{
	strv_push(&outcome->conflicts, path);
	strv_push(&outcome->reasons, reason);
}

void outcome_free(struct outcome *outcome)
{
	strv_free(&outcome->paths);
	strv_free(&outcome->merged);
	strv_free(&outcome->branches);
	strv_free(&outcome->conflicts);
	strv_free(&outcome->reasons);
	strv_free(&outcome->skipped);
}
