#include "paddock/workspace/apply.h"

#include <unistd.h>

#include "branch.h"
#include "bring.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/files/steps.h"
#include "paddock/git/index.h"
#include "paddock/store/folder.h"
#include "paddock/workspace/leftout.h"
#include "reconcile.h"

#define CHANGED_SINCE "you have changed it since, in a way that cannot be merged"

/* The last entry of a ledger, being carried out one way or the other. */
struct pass {
	struct ledger *ledger;
	int host;
	const char *top; /* its path */
	bool undoes;
};

static void steps_free(struct steps *steps)
{
	free(steps->items);
}

static bool is_in_git_folder(const char *path)
{
	return str_after(path, ".git/") || strstr(path, "/.git/");
}

/* A look at the status of a repository that an apply has brought writes its index afresh. */
static void accept_refreshed_index(int host, struct step *step)
{
	struct node now = node_at(host, step->path);
	scoped_buf struct buf brought = { 0 };
	scoped_buf struct buf present = { 0 };

	if (node_read(&step->from, &brought, GIT_INDEX_MAX_BYTES) == 0 &&
	    node_read(&now, &present, GIT_INDEX_MAX_BYTES) == 0 &&
	    git_index_stages_alike(&brought, &present))
		step->from = now;
}

/* They borrow from the ledger, until that moves on. */
static struct steps steps_of(const struct pass *pass)
{
	const struct ledger_entry *entry = &pass->ledger->last;
	struct steps steps = { xcalloc(entry->step_count + 1, sizeof(struct step)),
			       entry->step_count };

	for (size_t i = 0; i < steps.count; i++) {
		const struct ledger_step *stored = &entry->steps[i];
		struct step *step = &steps.items[i];

		*step = (struct step){ stored->path,
				       stored->sides[pass->undoes ? STEP_NEW : STEP_OLD],
				       stored->sides[pass->undoes ? STEP_OLD : STEP_NEW],
				       pass->undoes ? 0 : stored->written_ns, stored->keeps_time };
		if (pass->undoes && is_in_git_folder(step->path) &&
		    str_eq(path_base(step->path), "index"))
			accept_refreshed_index(pass->host, step);
	}
	return steps;
}

static int move_branches_of(const struct pass *pass, const struct ledger_repository *repository,
			    bool only_checks, struct outcome *outcome, struct error *err)
{
	const char *common = repository->common, *path = repository->path;
	json_object_iter each;

	if (!common && path && !only_checks)
		strv_push(&outcome->repositories, *path ? path : ".");
	if (!repository->branches || !common)
		return 0;
	json_object_object_foreachC(repository->branches, each) {
		const char *commit = json_object_get_string(each.val);

		if ((only_checks ? bring_check_branch : bring_move_branch)(
			    common, each.key, pass->undoes ? commit : NULL,
			    pass->undoes ? NULL : commit, err) < 0)
			return -1;
		if (!only_checks)
			strv_printf(&outcome->branches, BRANCH_FOLDER "/%s%s%s", each.key,
				    path ? " in " : "", path ? path : "");
	}
	return 0;
}

static int move_branches(const struct pass *pass, bool only_checks, struct outcome *outcome,
			 struct error *err)
{
	const struct ledger_entry *entry = &pass->ledger->last;
	int result = move_branches_of(pass, &entry->own, only_checks, outcome, err);

	if (result == 0 && entry->merge.to)
		result = (only_checks ? branch_check : branch_move)(pass->top, &entry->merge,
								    pass->undoes, err);
	for (size_t i = 0; i < entry->nested_count && result == 0; i++)
		result = move_branches_of(pass, &entry->nested[i], only_checks, outcome, err);
	return result;
}

static int refuse_changed(const struct strv *paths, struct outcome *outcome, struct error *err)
{
	strv_each(path, paths) {
		strv_push(&outcome->conflicts, path);
		strv_push(&outcome->reasons, CHANGED_SINCE);
	}
	return error_set(
		err, "nothing was changed; move those files aside, or put them back as they were");
}

/* A repository comes with no log of commits, and the user's own need the history below them. */
static void find_used_repositories(const struct pass *pass, struct strv *conflicts)
{
	const struct ledger_entry *entry = &pass->ledger->last;

	for (size_t i = 0; i < entry->nested_count; i++) {
		const char *path = entry->nested[i].path;
		scoped_free char *folder = node_path_below(path ? path : "", ".git");
		scoped_fd int git = fs_open_beneath(pass->host, folder, O_PATH | O_DIRECTORY);

		if (!entry->nested[i].common &&
		    (fs_exists(git, "logs/HEAD") || fs_exists(git, "logs/refs/heads")))
			strv_push(conflicts, folder);
	}
}

/* How far an interrupted one came is not known, so its undoing passes over what it cannot merge. */
static int check(const struct pass *pass, struct outcome *outcome, struct error *err)
{
	SCOPED(steps_free) struct steps steps = steps_of(pass);
	scoped_strv struct strv conflicts = { 0 };

	if (!pass->undoes || pass->ledger->state == ENTRY_DONE)
		steps_check(pass->host, &steps, &conflicts);
	if (pass->undoes && conflicts.count == 0)
		find_used_repositories(pass, &conflicts);
	return conflicts.count > 0 ? refuse_changed(&conflicts, outcome, err) :
				     move_branches(pass, true, outcome, err);
}

static bool lacks_its_folder(const struct pass *pass, const struct steps *steps, const char *path)
{
	for (const struct step *step = steps->items; step < steps->items + steps->count; step++)
		if (str_eq(step->path, path))
			return node_has_content(&step->to) && node_at(pass->host, path).is_cut_off;
	return false;
}

/* Appends the paths that were changed under its hands. */
static int carry_out(const struct pass *pass, struct strv *passed, struct outcome *outcome,
		     struct error *err)
{
	struct ledger *ledger = pass->ledger;
	enum entry_state during = pass->undoes ? ENTRY_UNDOING : ENTRY_APPLYING;

	if (ledger->state != during && ledger_advance(ledger, during, err) < 0)
		return -1;

	SCOPED(steps_free) struct steps steps = steps_of(pass);
	int result = steps_carry_out(pass->host, &steps, passed, err);

	if (result == 0 && passed->count > 0 && !pass->undoes)
		return 0;
	/* The ledger has the only copy of what could not be put back. */
	for (size_t i = 0; result == 0 && i < passed->count; i++)
		if (lacks_its_folder(pass, &steps, passed->items[i]))
			result = error_set(err, "cannot put %.300s back: " IN_THE_WAY,
					   passed->items[i]);
	if (result < 0 || move_branches(pass, false, outcome, err) < 0)
		return error_advise(
			err,
			"it is half done: \"paddock %s\" finishes the %s, and --undo takes it back",
			ledger_verb(ledger), ledger_verb(ledger));
	for (const struct step *step = steps.items; step < steps.items + steps.count; step++)
		if (step_changes_content(step) && !is_in_git_folder(step->path) &&
		    !strv_contains(passed, step->path))
			strv_push(&outcome->paths, step->path);
	outcome->has_acted = true;
	/* What is put back must be on disk before its only other copy goes. */
	if (pass->undoes && syncfs(pass->host) < 0)
		return error_errno(err, "cannot sync the workspace");
	return ledger_advance(ledger, pass->undoes ? ENTRY_DRAFT : ENTRY_DONE, err);
}

/* If an edit that cannot be merged comes while it is at work, it takes itself back. */
static int go_forward(struct ledger *ledger, const struct workspace *workspace,
		      struct outcome *outcome, struct error *err)
{
	struct pass pass = { ledger, workspace->host, workspace->run->plan.workspace,
			     .undoes = false };
	scoped_strv struct strv conflicts = { 0 };
	scoped_strv struct strv passed = { 0 };
	scoped_outcome struct outcome undone = { 0 };

	if (carry_out(&pass, &conflicts, outcome, err) < 0)
		return -1;
	if (conflicts.count == 0)
		return 0;
	pass.undoes = true;
	if (carry_out(&pass, &passed, &undone, err) < 0)
		return -1;
	return refuse_changed(&conflicts, outcome, err);
}

/* A new repository has no branch to merge, so its commits alone would look like deleted files. */
static void choose_new_repositories(struct changes *changes, bool skips_ignored)
{
	scoped_repositories struct repositories all = { 0 };

	repositories_find(&all, changes, IGNORED);
	for (const struct repository *each = all.items; each < all.items + all.count; each++)
		for (struct change *change = changes->items;
		     !each->users.common && change < changes->items + changes->count; change++)
			change->is_chosen |= (!*each->path ||
					      path_within(change->path, each->path)) &&
					     !(skips_ignored && change->is_ignored);
}

static void count_remaining(const struct workspace *workspace, struct outcome *outcome)
{
	scoped_changes struct changes changes = { 0 };

	if (changes_load(&changes, workspace, false, IGNORED) == 0)
		outcome->remaining = changes_note_pending(&changes);
}

static int fail_for_host(const struct run *run, struct error *err)
{
	return error_set(err, "the workspace %s has gone, or has become a link; put it back first",
			 run->plan.workspace);
}

int apply_finish(const struct workspace *workspace, struct outcome *outcome, struct error *err)
{
	scoped_ledger struct ledger ledger = { 0 };

	if (workspace->host < 0)
		return fail_for_host(workspace->run, err);
	if (ledger_open(&ledger, workspace->dir, err) < 0)
		return -1;
	outcome->was_interrupted = ledger_is_interrupted(&ledger);
	if (!outcome->was_interrupted)
		return 0;
	if (check(&(struct pass){ &ledger, workspace->host, workspace->run->plan.workspace, false },
		  outcome, err) < 0)
		return error_advise(err, "--undo takes back the part that was applied");
	return go_forward(&ledger, workspace, outcome, err);
}

int apply_changes(const struct workspace *workspace, const struct selection *selection,
		  struct outcome *outcome, struct error *err)
{
	const struct strv *paths = &selection->paths;
	scoped_changes struct changes changes = { .is_of_checkpoint =
							  run_is_live(workspace->run) &&
							  workspace->run->status.checkpoints > 0 };

	if (apply_finish(workspace, outcome, err) < 0 ||
	    changes_load(&changes, workspace, true, err) < 0)
		return -1;

	int left_out = changes_leave_out(&changes, err);
	if (left_out < 0)
		return -1;
	if (left_out > 0)
		strv_printf(&outcome->skipped, "%d hunk%s, as you marked in the diff", left_out,
			    left_out == 1 ? "" : "s");
	if (paths->count > 0)
		changes_pair(&changes);
	changes_list_left_out(&changes, &outcome->skipped);
	if (changes_choose(&changes, selection, err) < 0)
		return -1;
	if (selection->skips_files)
		choose_new_repositories(&changes, selection->skips_ignored);

	int has_work = reconcile(&changes, paths->count == 0, outcome, err);
	if (has_work < 0 || (has_work && go_forward(&changes.ledger, workspace, outcome, err) < 0))
		return -1;
	count_remaining(workspace, outcome);
	return 0;
}

int apply_merge(struct changes *changes, struct outcome *outcome, struct error *err)
{
	const struct workspace *workspace = changes->workspace;

	if (branch_check(workspace->run->plan.workspace, &changes->ledger.draft.merge, false, err) <
	    0)
		return error_context(err, "nothing was changed");
	if (reconcile(changes, true, outcome, err) < 0 ||
	    go_forward(&changes->ledger, workspace, outcome, err) < 0)
		return -1;
	count_remaining(workspace, outcome);
	return 0;
}

/* Its changes then count from that merge, so without it they would be nowhere. */
static bool builds_on_last_merge(const struct run *run, int run_dir)
{
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_changes struct changes changes = { 0 };

	return run->plan.mode == MODE_WORKTREE &&
	       workspace_open(&workspace, run, run_dir, IGNORED) == 0 &&
	       changes_load(&changes, &workspace, false, IGNORED) == 0 &&
	       changes.ledger.merged.to && str_eq(ledger_verb(&changes.ledger), "merge") &&
	       str_eq(changes_base(&changes), changes.ledger.merged.to);
}

int apply_undo(const struct run *run, int run_dir, struct outcome *outcome, struct error *err)
{
	scoped_ledger struct ledger ledger = { 0 };
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_fd int dir = fs_open_folder(run_dir, FOLDER_CHANGES);
	scoped_fd int host = fs_open_exact(run->plan.workspace, O_RDONLY | O_DIRECTORY);
	const struct pass pass = { &ledger, host, run->plan.workspace, .undoes = true };
	scoped_strv struct strv passed = { 0 };

	if (host < 0)
		return fail_for_host(run, err);
	if (builds_on_last_merge(run, run_dir))
		return error_set(err,
				 "the run has been synced with that merge; \"paddock rewind --undo "
				 "%s\" takes the sync back first, or else use \"git revert\"",
				 run_short_id(run->id));
	if (ledger_open(&ledger, dir, err) < 0)
		return -1;
	if (ledger.count == 0)
		return error_set(err, "nothing of this run's has been applied");
	outcome->has_unmerged = str_eq(ledger_verb(&ledger), "merge");
	if (check(&pass, outcome, err) < 0 || carry_out(&pass, &passed, outcome, err) < 0)
		return -1;
	for (size_t i = 0; i < passed.count; i++)
		strv_printf(&outcome->skipped, "%.300s: " CHANGED_SINCE, passed.items[i]);
	if (workspace_open(&workspace, run, run_dir, IGNORED) == 0)
		count_remaining(&workspace, outcome);
	return 0;
}

bool apply_has_been_done(int run_dir)
{
	scoped_ledger struct ledger ledger = { 0 };
	scoped_fd int dir = fs_open_folder(run_dir, FOLDER_CHANGES);

	return dir >= 0 && ledger_open(&ledger, dir, IGNORED) == 0 && ledger.count > 0;
}

bool apply_is_interrupted(int run_dir)
{
	scoped_ledger struct ledger ledger = { 0 };
	scoped_fd int dir = fs_open_folder(run_dir, FOLDER_CHANGES);

	return dir >= 0 &&
	       (ledger_open(&ledger, dir, IGNORED) < 0 || ledger_is_interrupted(&ledger));
}
