#include "paddock/checkpoint/fork.h"

#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/checkpoint/history.h"
#include "paddock/files/steps.h"
#include "paddock/store/worktree.h"
#include "scan.h"

struct forking_steps {
	struct history *history;
	bool is_copy;
	struct strv passed; /* paths at and below which nothing is changed */
	struct steps steps;
};

static bool is_kept(const struct entry *entry)
{
	return !entry->mode || ((entry->keeping == KEPT_COPY || entry->keeping == KEPT_LARGE) &&
				(S_ISDIR(entry->mode) || entry_has_content(entry)));
}

static void add_step(void *context, const char *path, const struct entry *from,
		     const struct entry *to)
{
	struct forking_steps *state = context;
	struct database *db = &state->history->db;
	const struct plan *plan = &state->history->run->plan;
	scoped_free char *whole = path_join(plan->workspace, path);
	struct step step = { .from = entry_node(from, db), .to = entry_node(to, db) };

	if (!*path || path_within_any(path, &state->passed))
		return;
	if (!is_kept(from) || !is_kept(to) || step.to.type == NODE_UNKNOWN ||
	    (!state->is_copy &&
	     (str_eq(path_base(path), ".git") || path_within_any(whole, &plan->hide) ||
	      (!from->mode && (to->marks & MARK_SECRET))))) {
		strv_push(&state->passed, path);
		return;
	}
	strv_push(&db->names, path);
	step.path = db->names.items[db->names.count - 1];
	state->steps.items = xgrow(state->steps.items, state->steps.count, sizeof(step));
	state->steps.items[state->steps.count++] = step;
}

static int restore_part(struct history *history, int64_t from, int64_t to, enum part part,
			bool is_copy, struct error *err)
{
	struct forking_steps state = { history, .is_copy = is_copy };
	scoped_strv struct strv conflicts = { 0 };

	if (!is_copy)
		worktree_list_brought(history->run_dir, &state.passed);
	tree_compare(&history->db, from, to, part, add_step, &state);

	scoped_fd int dir = history_open_writable(history, part, -1, err);
	int result = dir < 0 ? -1 : steps_carry_out(dir, &state.steps, &conflicts, err);

	free(state.steps.items);
	strv_free(&state.passed);
	return result;
}

int checkpoints_fork(const struct run *run, int run_dir, bool is_copy, struct error *err)
{
	scoped_history struct history *history = history_create(run, run_dir, err);
	scoped_moments struct moments moments = { 0 };

	if (!history)
		return -1;
	moments_load_run(history, run->plan.fork.run, &moments);
	for (size_t i = 0; i < moments.count; i++)
		moments.items[i].is_own = true;

	ptrdiff_t found = moments_find(history, &moments, run->plan.fork.checkpoint, err);
	if (found < 0)
		return -1;
	scan_base(history, is_copy, (struct scan_progress){ 0 });

	int64_t wanted = moments.items[found].tree;
	scoped_moment struct moment now =
		scan_run(history, (struct scan_options){ wanted, .spares_disk = true });
	if (restore_part(history, now.tree, wanted, PART_FILES, is_copy, err) < 0 ||
	    (is_copy && restore_part(history, now.tree, wanted, PART_GIT, true, err) < 0))
		return -1;
	/* A fresh checkout's changes count from before this, which its first checkpoint finds here.
	 */
	history_register(history);
	return database_commit(&history->db, false, err);
}

char *checkpoint_commit(const struct run *run, int run_dir, int64_t n)
{
	scoped_history struct history *history = history_open(run, run_dir, IGNORED);
	scoped_moments struct moments moments = { 0 };

	if (history)
		moments_load(history, false, &moments);

	ptrdiff_t found = history ? moments_find(history, &moments, n, IGNORED) : -1;
	return found < 0 ? NULL : TAKE(moments.items[found].head);
}
