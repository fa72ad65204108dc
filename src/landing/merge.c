#include "paddock/landing/merge.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/files/owners.h"
#include "paddock/git/index.h"
#include "paddock/git/user.h"
#include "paddock/wire/chore.h"
#include "paddock/workspace/apply.h"
#include "series.h"

/* The first and last steps read the run's files, and so are chores. The user's git works between.
 */
struct merging {
	const struct run *run;
	int run_dir;
	const struct landing_order *order;
	json_object *drafted; /* as ledger_merge_fields has it */
};

/* Ctrl-C, or a terminal that closes, must not leave the user's files half changed. */
static void outlive_caller(void)
{
	prctl(PR_SET_PDEATHSIG, 0);
	signal(SIGPIPE, SIG_IGN);
	setsid();
}

static void take_outcome(struct landing *landing, const struct outcome *outcome)
{
	strv_extend(&landing->conflicts, &outcome->conflicts);
	strv_extend(&landing->reasons, &outcome->reasons);
	strv_each(branch, &outcome->branches)
		strv_printf(&landing->notes, "its commits in a submodule are on %s", branch);
	landing->has_acted = outcome->has_acted;
}

static int finish_earlier(const struct merging *merging, struct landing *landing, struct error *err)
{
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_outcome struct outcome outcome = { 0 };

	landing->was_interrupted = true;
	if (merging->order->is_preview)
		return error_set(err,
				 "a merge or an apply was interrupted; \"paddock merge %s\" "
				 "finishes it, and with --undo takes it back",
				 run_short_id(merging->run->id));
	outlive_caller();

	scoped_owners pid_t helper = owners_begin();
	node_override_modes();

	int result = workspace_open(&workspace, merging->run, merging->run_dir, err) < 0 ?
			     -1 :
			     apply_finish(&workspace, &outcome, err);
	take_outcome(landing, &outcome);
	return result;
}

static int refuse_conflicts(const struct work *work, const struct merged *merged,
			    struct landing *landing, struct error *err)
{
	strv_each(path, &merged->conflicts) {
		strv_push(&landing->conflicts, path);
		strv_printf(&landing->reasons, "%s has changed it too, in a way that conflicts",
			    landing->branch);
	}
	landing->has_upstream_conflicts = true;
	return error_set(err,
			 "nothing was changed; \"paddock sync %s\" hands the conflicts to the run",
			 run_short_id(work->workspace.run->id));
}

static int draft_series(const struct merging *merging, struct landing *landing, json_object *result,
			struct error *err)
{
	scoped_work struct work work = { 0 };
	scoped_merged struct merged merged = { 0 };

	if (work_load(&work, merging->run, merging->run_dir, landing, err) < 0)
		return -1;

	const struct target *target = &work.target;
	landing->branch = xstrdup(target_name(target));
	landing->behind = work_count_behind(&work);
	if (work_check_whole(&work, merging->order, landing, err) < 0 ||
	    plumbing_merge(&work.plumbing, work_anchor(&work), work.tree, target->tip, &merged,
			   err) < 0)
		return -1;
	if (merged.conflicts.count > 0)
		return refuse_conflicts(&work, &merged, landing, err);

	struct series_plan plan = { target->tip, merged.tree,
				    .landed = work.has_last_merge ?
						      work.changes.ledger.merged.head :
						      NULL,
				    .order = merging->order };
	scoped_free char *base = xstrdup(changes_base(&work.changes));
	struct ledger_merge merge = {
		target->branch,	  target->tip,		 NULL, base, work.head, work.tree,
		work.fingerprint, target->is_checked_out
	};

	if (!target->is_checked_out)
		strv_printf(&landing->notes, "you are not on %s, so your files stay as they are",
			    landing->branch);
	json_set(result, "merge", fields_to_json(ledger_merge_fields, &merge));
	if (series_draft(&work, &plan, landing, err) < 0)
		return -1;
	return merging->order->is_preview || !landing->commit ?
		       0 :
		       series_send(&work, target->tip, landing, err);
}

static int draft(const void *subject, json_object *result, struct error *err)
{
	const struct merging *merging = subject;
	scoped_landing struct landing landing = { 0 };
	int outcome = apply_is_interrupted(merging->run_dir) ?
			      finish_earlier(merging, &landing, err) :
			      draft_series(merging, &landing, result, err);

	fields_write(landing_fields, &landing, result);
	return outcome;
}

/* The files of a merge's two commits, and of the run, wherever those two differ. */
struct sides {
	struct tree_changes paths;
	int old, new, run;
	struct node *runs;
};

static void sides_free(struct sides *sides)
{
	tree_changes_free(&sides->paths);
	fd_close(&sides->old);
	fd_close(&sides->new);
	fd_close(&sides->run);
	free(sides->runs);
}

static int write_side(const struct plumbing *plumbing, const struct sides *sides, const char *name,
		      const char *tree, struct error *err)
{
	scoped_free char *place = path_join(plumbing->stub.path, name);

	return plumbing_write_files(plumbing, tree, &sides->paths, place, err);
}

static struct node side_at(int files, const char *path, unsigned mode)
{
	if (git_mode_has_content(mode))
		return node_at(files, path);
	return (struct node){ mode ? NODE_FOLDER : NODE_ABSENT, .mode = 0755 };
}

/* What a sparse checkout leaves out stays out. */
static void note_sparse(void *paths, const struct git_index_entry *entry)
{
	if (entry->is_skipped)
		strv_adopt(paths, xstrndup(entry->path,
					   strlen(entry->path) - str_ends_in(entry->path, "/")));
}

static int list_changes(struct changes *changes, const struct plumbing *plumbing,
			struct sides *sides, struct error *err)
{
	const struct ledger_merge *merge = &changes->ledger.draft.merge;
	scoped_strv struct strv sparse = { 0 };

	if (plumbing_compare(plumbing, merge->from, merge->to, &sides->paths, err) < 0 ||
	    (sides->old = write_side(plumbing, sides, "old", merge->from, err)) < 0 ||
	    (sides->new = write_side(plumbing, sides, "new", merge->to, err)) < 0 ||
	    (sides->run = write_side(plumbing, sides, "run", merge->tree, err)) < 0)
		return -1;
	git_index_visit_folder(changes->workspace->git.own, note_sparse, &sparse);
	sides->runs = xcalloc(sides->paths.count + 1, sizeof(struct node));
	for (size_t i = 0; i < sides->paths.count; i++) {
		const struct tree_change *each = &sides->paths.items[i];
		struct node hosts = node_at(changes->workspace->host, each->path), applied;
		bool was_content = git_mode_has_content(each->modes[0]),
		     is_content = git_mode_has_content(each->modes[1]);

		if ((!was_content && !is_content && each->modes[0] && each->modes[1]) ||
		    (hosts.type == NODE_ABSENT && path_within_any(each->path, &sparse)))
			continue;

		struct change *change = changes_add(changes, each->path);
		change->last = change->before = side_at(sides->old, change->path, each->modes[0]);
		change->after = side_at(sides->new, change->path, each->modes[1]);
		change->is_chosen = change->is_pending = true;
		sides->runs[i] = node_at(sides->run, change->path);
		change->runs = was_content || is_content ? &sides->runs[i] : NULL;
		/* What was applied earlier is no edit of the user's. */
		if (ledger_find(&changes->ledger, change->path, &applied) &&
		    node_is_like(&hosts, &applied))
			change->last = applied;
	}
	return 0;
}

static int land(const void *subject, json_object *result, struct error *err)
{
	const struct merging *merging = subject;
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_plumbing struct plumbing plumbing = { 0 };
	SCOPED(sides_free) struct sides sides = { .old = -1, .new = -1, .run = -1 };
	scoped_changes struct changes changes = { .workspace = &workspace };
	scoped_outcome struct outcome outcome = { 0 };
	scoped_landing struct landing landing = { 0 };

	outlive_caller();

	scoped_owners pid_t helper = owners_begin();
	node_override_modes();
	if (workspace_open(&workspace, merging->run, merging->run_dir, err) < 0 ||
	    plumbing_open(&plumbing, &workspace, err) < 0 ||
	    ledger_open(&changes.ledger, workspace.dir, err) < 0)
		return -1;
	fields_read(ledger_merge_fields, &changes.ledger.draft.merge, merging->drafted);
	if (changes.ledger.draft.merge.is_checked_out &&
	    list_changes(&changes, &plumbing, &sides, err) < 0)
		return error_context(err, "nothing was changed");

	int status = apply_merge(&changes, &outcome, err);
	take_outcome(&landing, &outcome);
	fields_write(landing_fields, &landing, result);
	return status;
}

static void add_result(struct landing *landing, json_object *result)
{
	json_get_strv(result, "conflicts", &landing->conflicts);
	json_get_strv(result, "reasons", &landing->reasons);
	json_get_strv(result, "notes", &landing->notes);
	landing->has_acted = json_get_bool(result, "changed");
}

int merge_run(const struct run *run, int run_dir, int lock, const struct landing_order *order,
	      struct landing *landing, struct error *err)
{
	struct merging merging = { run, run_dir, .order = order };
	scoped_json json_object *drafted = NULL;
	scoped_json json_object *landed = NULL;
	int result = chore_do(draft, &merging, FDS(run_dir, lock), &drafted, err);

	fields_read(landing_fields, landing, drafted);
	if (result < 0 || !landing->commit)
		return result;
	series_foresee(run->plan.workspace, landing);
	if (order->is_preview) {
		free(TAKE(landing->commit));
		return 0;
	}
	merging.drafted = json_get(drafted, "merge", json_type_object);
	if (series_commit(run, json_get_string(merging.drafted, "from", ""), landing, err) < 0)
		return -1;
	json_set_string(merging.drafted, "to", landing->commit);
	result = chore_do(land, &merging, FDS(run_dir, lock), &landed, err);
	add_result(landing, landed);
	if (result == 0 && json_get_bool(merging.drafted, "checkedOut") &&
	    landing->risky.count == 0)
		user_git_do(run->plan.workspace, "hook run --ignore-missing post-merge -- 0", NULL,
			    IGNORED);
	return result;
}
