#include "paddock/checkpoint/rewind.h"

#include <inttypes.h>

#include "amend.h"
#include "gitfiles.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/checkpoint/take.h"
#include "paddock/files/owners.h"
#include "paddock/files/steps.h"
#include "paddock/store/folder.h"
#include "scan.h"
#include "target.h"
#include "walk.h"

/*
 * A rewind is a moment that holds two trees: how things stood, and how they are to. Both are on
 * disk before a file is touched, so from any point it can be finished, or taken back.
 */
struct rewinding {
	struct history *history;
	int root;
	const struct rewind_order *order;
	struct rewind_result *result;
	struct moments *moments;
};

struct gathering {
	struct history *history;
	enum part part;
	struct steps steps;
};

static void add_step(void *context, const char *path, const struct entry *from,
		     const struct entry *to)
{
	struct gathering *gathering = context;
	struct database *db = &gathering->history->db;
	struct strv *names = &db->names;
	struct steps *steps = &gathering->steps;
	struct step step = { .from = entry_node(from, db), .to = entry_node(to, db) };

	strv_push(names, path);
	step.path = names->items[names->count - 1];
	/* With its old time, what was built is built again if its source is newer or has come back
	 * too. */
	step.keeps_time = gitfile_inner_path(gathering->part, path) || rebuilt_is_output(path);
	if (S_ISREG(to->mode) && !step.to.is_large && !entry_is_like(from, to))
		step.written_ns = to->modified_ns;
	steps->items = xgrow(steps->items, steps->count, sizeof(step));
	steps->items[steps->count++] = step;
}

/* HEAD, the index and refs, in whichever form. */
static bool is_worth_naming(enum part part, const struct step *step)
{
	static const char *const names[] = { "HEAD", "index", "packed-refs",
					     "reftable/tables.list" };
	const char *inner = gitfile_inner_path(part, step->path);

	return step_changes_content(step) &&
	       (STR_INDEX(names, inner) >= 0 || str_after(inner, "refs/"));
}

static void note_step(const struct rewinding *rewinding, enum part part, const struct step *step)
{
	struct rewind_result *result = rewinding->result;
	scoped_free char *folder = gitfile_shown_folder(part, step->path);

	if (folder)
		strv_push_unique(&result->repositories, folder);
	if (folder && is_worth_naming(part, step))
		strv_adopt(&result->git_files,
			   path_join(folder, gitfile_inner_path(part, step->path)));
	if (!folder && (node_has_content(&step->to) || node_has_content(&step->from)))
		strv_push(node_has_content(&step->to) ? &result->restored : &result->removed,
			  step->path);
}

/* A folder goes without saying if something in it is named. */
static void note_steps(const struct rewinding *rewinding, enum part part, const struct steps *steps)
{
	for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
		bool is_folder = !node_has_content(&step->to) && !node_has_content(&step->from);
		bool is_alone = step + 1 == steps->items + steps->count ||
				!path_within(step[1].path, step->path);

		note_step(rewinding, part, step);
		if (is_folder && !gitfile_inner_path(part, step->path) &&
		    (is_alone || step->from.type == step->to.type))
			strv_printf(step->to.type == NODE_ABSENT ? &rewinding->result->removed :
								   &rewinding->result->restored,
				    "%s/", *step->path ? step->path : ".");
	}
}

static int carry_out_part(const struct rewinding *rewinding, enum part part,
			  const struct steps *steps, struct error *err)
{
	scoped_fd int dir = history_open_writable(rewinding->history, part, rewinding->root, err);
	scoped_strv struct strv passed = { 0 };

	if (dir < 0 || steps_carry_out(dir, steps, &passed, err) < 0)
		return -1;
	for (size_t i = 0; i < passed.count; i++)
		strv_printf(&rewinding->result->left_out,
			    "%.300s: it has been changed since the rewind began", passed.items[i]);
	return 0;
}

/* Notes in the result what lies between the moment's two trees, and if it `acts` makes it so. */
static int visit_steps(const struct rewinding *rewinding, const struct moment *moment, bool acts,
		       struct error *err)
{
	int result = 0;

	for (enum part part = 0; part < PART_COUNT && result == 0; part++) {
		struct gathering gathering = { rewinding->history, .part = part };

		tree_compare(&rewinding->history->db, moment->tree, moment->result, part, add_step,
			     &gathering);
		if (!acts)
			note_steps(rewinding, part, &gathering.steps);
		else if (gathering.steps.count > 0)
			result = carry_out_part(rewinding, part, &gathering.steps, err);
		free(gathering.steps.items);
	}
	return result;
}

/* Nothing is changed unless the rewind's two trees would survive a power cut. */
static int carry_out(struct rewinding *rewinding, struct moment *moment, struct error *err)
{
	struct history *history = rewinding->history;
	struct database *db = &history->db;
	const char *id = run_short_id(history->run->id);

	if (database_commit(db, true, err) < 0)
		return error_context(err, "nothing was changed");
	if (visit_steps(rewinding, moment, true, err) < 0 || database_check(db, err) < 0)
		return error_advise(err,
				    "it is half done: \"paddock rewind %s\" finishes it, and with "
				    "--undo takes it back",
				    id);
	moment_set_rewind(history, moment,
			  moment->rewind == UNDO_STARTED ? UNDO_DONE : REWIND_DONE);
	if (database_commit(db, false, err) < 0)
		return -1;

	scoped_moment struct moment last = moment_last(history, false);
	scoped_moment struct moment after =
		scan_run(history, (struct scan_options){ moment->result, .spares_disk = true });
	after.is_acting = last.is_acting;
	moment_save(history, &after);
	database_commit(db, false, IGNORED);
	return 0;
}

/* The run's latest in either of two states; or NULL. */
static struct moment *find_rewind(const struct moments *moments, enum rewind_state one,
				  enum rewind_state other)
{
	for (size_t i = moments->count; i-- > 0;) {
		struct moment *moment = &moments->items[i];

		if (moment->is_own && (moment->rewind == one || moment->rewind == other))
			return moment;
	}
	return NULL;
}

/* What is on disk lies somewhere between its two trees, so the way back is the same steps in
 * reverse. */
static int undo_interrupted(struct rewinding *rewinding, struct moment *interrupted,
			    struct error *err)
{
	scoped_moment struct moment last = moment_last(rewinding->history, false);
	struct moment back = { .tree = interrupted->result,
			       .shown = { NO_NUMBER, .at_ms = clock_wall_ms() },
			       .is_acting = last.is_acting,
			       .rewind = UNDO_STARTED,
			       .result = interrupted->tree };

	visit_steps(rewinding, &back, false, err);
	if (rewinding->order->is_preview)
		return 0;
	moment_set_rewind(rewinding->history, interrupted, REWIND_UNDONE);
	moment_save(rewinding->history, &back);
	return carry_out(rewinding, &back, err);
}

static int refuse(const struct rewinding *rewinding, size_t first, struct error *err)
{
	const struct moments *moments = rewinding->moments;
	const char *later = NULL;

	strv_free(&rewinding->result->merged);
	strv_free(&rewinding->result->left_out);
	error_set(err, "nothing was changed");
	if (rewinding->order->is_undo)
		return error_advise(err,
				    "move yours aside, or take back everybody's changes with "
				    "--exact --to %" PRId64,
				    moments->items[first].shown.n);
	for (size_t i = first; i < moments->count; i++)
		if (!moments->items[i].is_own && moments->items[i].shown.changed > 0)
			later = moments->items[i].run;
	if (later)
		error_advise(err, "run %s has worked here too", run_short_id(later));
	return error_advise(err, "name only the other paths (\".\" is all but the repository), or "
				 "add --exact to take back everybody's changes");
}

static bool has_any_change(const struct rewinding *rewinding, const struct moment *moment,
			   const char *path)
{
	const struct rewind_result *result = rewinding->result;
	const struct strv *const lists[] = { &result->restored, &result->removed, &result->others };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		for (size_t j = 0; j < lists[i]->count; j++)
			if (path_within(lists[i]->items[j], path))
				return true;
	return result->left_out.count > 0 || path_within(path, ".git") ||
	       tree_at(&rewinding->history->db, moment->result, PART_FILES, path).mode;
}

static int check_paths(const struct rewinding *rewinding, const struct moment *moment,
		       struct error *err)
{
	const struct strv *paths = &rewinding->order->paths;

	strv_each(path, paths) {
		const char *name = path_base(path);

		if (has_any_change(rewinding, moment, path))
			continue;
		if (!name[strspn(name, "0123456789")])
			return error_set(err,
					 "there is no file %s; for that checkpoint, say --to %s",
					 name, name);
		return error_set(err,
				 "there is no %s, now or at checkpoint %" PRId64
				 "; \"paddock diff %s --stat\" lists the run's changes",
				 path, rewinding->order->to,
				 run_short_id(rewinding->history->run->id));
	}
	return 0;
}

static int start(struct rewinding *rewinding, size_t first, struct moment *now, struct error *err)
{
	struct history *history = rewinding->history;
	const struct rewind_order *order = rewinding->order;

	now->rewind = order->is_undo ? UNDO_STARTED : REWIND_STARTED;
	now->shown.cause = CAUSE_REWIND;
	now->shown.label = order->is_undo ? xstrdup("the undoing of a rewind") :
					    xasprintf("the rewind to %" PRId64, order->to);
	now->shown.journal_bytes = node_at(history->run_dir, FOLDER_JOURNAL).size;
	moment_number(history, now);
	moment_save(history, now);
	if (order->is_undo)
		moment_set_rewind(history, &rewinding->moments->items[first], REWIND_UNDONE);
	rewinding->result->checkpoint = now->shown.n;
	return carry_out(rewinding, now, err);
}

static int rewind_from(struct rewinding *rewinding, size_t first, struct error *err)
{
	struct history *history = rewinding->history;
	const struct rewind_order *order = rewinding->order;
	struct moments *moments = rewinding->moments;
	scoped_moment struct moment last = moment_last(history, false);

	moments_add(moments, scan_run(history, (struct scan_options){ moments->items[first].tree,
								      .spares_disk = true }));

	struct moment *now = &moments->items[moments->count - 1];
	struct period period = { moments, first, moments->count - 1, .is_exact = order->is_exact,
				 .is_undo = order->is_undo };

	if (!order->is_exact && !tree_part(&history->db, now->tree, PART_FILES).mode &&
	    tree_part(&history->db, last.tree, PART_FILES).mode)
		return error_set(err,
				 "the workspace is no longer at %s; move it back, or add --exact "
				 "to make it afresh there",
				 history->run->plan.workspace);
	now->is_acting = last.is_acting;
	now->result = target_find(history, &period, &order->paths, rewinding->result);
	if (database_check(&history->db, err) < 0)
		return error_context(err, "nothing was changed");
	if (rewinding->result->conflicts.count > 0)
		return refuse(rewinding, first, err);
	visit_steps(rewinding, now, false, err);
	if (check_paths(rewinding, now, err) < 0)
		return -1;
	if (!order->is_preview && rewind_result_has_changes(rewinding->result))
		return start(rewinding, first, now, err);
	if (order->is_undo && !order->is_preview)
		moment_set_rewind(history, &moments->items[first], REWIND_UNDONE);
	return database_commit(&history->db, false, err);
}

static int follow_order(struct rewinding *rewinding, struct error *err)
{
	const struct rewind_order *order = rewinding->order;
	struct history *history = rewinding->history;
	struct moments *moments = rewinding->moments;
	const char *id = run_short_id(history->run->id);
	struct moment *interrupted = find_rewind(moments, REWIND_STARTED, UNDO_STARTED);

	if (interrupted && order->is_undo && interrupted->rewind == REWIND_STARTED)
		return undo_interrupted(rewinding, interrupted, err);
	rewinding->result->finished_earlier = interrupted != NULL;
	if (interrupted && rewind_order_is_plain(order)) {
		visit_steps(rewinding, interrupted, false, err);
		return order->is_preview ? 0 : carry_out(rewinding, interrupted, err);
	}
	if (interrupted && order->is_preview)
		return error_set(err,
				 "a rewind was interrupted: \"paddock rewind %s\" finishes it, and "
				 "with --undo takes it back",
				 id);
	if (interrupted) {
		if (carry_out(rewinding, interrupted, err) < 0)
			return -1;
		moments_load(history, true, moments);
	}

	const struct moment *undone = find_rewind(moments, REWIND_DONE, REWIND_DONE);

	if (order->is_undo && !undone)
		return error_set(err, "%s has no rewind to undo", id);

	ptrdiff_t first = order->is_undo ? undone - moments->items :
					   moments_find(history, moments, order->to, err);

	return first < 0 ? -1 : rewind_from(rewinding, (size_t)first, err);
}

int rewind_run(const struct run *run, int run_dir, int root, const struct rewind_order *order,
	       struct rewind_result *result, struct error *err)
{
	scoped_owners pid_t helper = owners_begin();

	node_override_modes();

	scoped_history struct history *history = history_open_to_write(run, run_dir, err);
	scoped_moments struct moments moments = { 0 };

	if (!history || checkpoints_catch_up(history, err) < 0)
		return -1;
	moments_load(history, true, &moments);
	if (database_check(&history->db, err) < 0)
		return -1;
	return follow_order(&(struct rewinding){ history, root, order, result, &moments }, err);
}

int64_t rewind_amend(const struct run *run, int run_dir, int root, struct amendments *list,
		     struct error *err)
{
	scoped_history struct history *history = history_open_to_write(run, run_dir, err);
	scoped_rewind_result struct rewind_result result = { 0 };

	if (!history || checkpoints_catch_up(history, err) < 0)
		return -1;

	scoped_moment struct moment last = moment_last(history, false);
	scoped_moment struct moment now =
		scan_run(history, (struct scan_options){ last.tree, .spares_disk = true });

	now.result = tree_amend(history, now.tree, list, err);
	if (now.result < 0 || database_check(&history->db, err) < 0)
		return error_context(err, "nothing was changed");
	now.is_acting = last.is_acting;
	now.rewind = REWIND_STARTED;
	now.shown.cause = list->cause;
	now.shown.label = xstrdup(list->label);
	now.shown.journal_bytes = node_at(run_dir, FOLDER_JOURNAL).size;
	moment_number(history, &now);
	moment_save(history, &now);
	if (carry_out(&(struct rewinding){ history, root, .result = &result }, &now, err) < 0)
		return -1;
	return result.left_out.count > 0 ? error_set(err, "%s", result.left_out.items[0]) :
					   now.shown.n;
}

bool rewind_is_interrupted(const struct run *run, int run_dir)
{
	scoped_history struct history *history = history_open(run, run_dir, IGNORED);
	scoped_moments struct moments moments = { 0 };

	if (history)
		moments_load(history, false, &moments);
	return find_rewind(&moments, REWIND_STARTED, UNDO_STARTED) != NULL;
}
