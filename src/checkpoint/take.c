#include "paddock/checkpoint/take.h"

#include <errno.h>
#include <unistd.h>

#include "damage.h"
#include "objects.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/checkpoint/disarm.h"
#include "paddock/store/folder.h"
#include "paddock/store/lifeline.h"
#include "scan.h"

/* So many of a run's latest all stay. Of as many before them every second does, then every fourth.
 */
#define RECENT 128

static void mark_folder(struct database *db, struct object_set *used, json_object *large,
			const struct entry *folder)
{
	scoped_listing struct listing listing = { 0 };

	if (objects_mark(db, used, folder->number, true))
		listing_load(&listing, db, folder);
	for (size_t i = 0; i < listing.count; i++) {
		const struct entry *entry = &listing.items[i];
		scoped_free char *name = entry->keeping == KEPT_LARGE ? entry_large_name(entry) :
									NULL;

		if (name)
			json_set_bool(large, name, true);
		else if (S_ISDIR(entry->mode))
			mark_folder(db, used, large, entry);
		else
			objects_mark(db, used, entry->number, false);
	}
}

/* Deletes all that no moment needs, and commits. */
static int tidy_collect(struct database *db, struct error *err)
{
	sqlite3_stmt *root =
		database_query(db,
			       "SELECT tree FROM moments UNION SELECT result FROM moments "
			       "UNION SELECT base FROM runs UNION SELECT tree FROM scans",
			       NULL);
	scoped_json json_object *large = json_object_new_object();
	scoped_strv struct strv names = { 0 };
	struct object_set used = { 0 };

	while (database_next(db, root))
		mark_folder(db, &used, large,
			    &(struct entry){ .mode = S_IFDIR,
					     .number = sqlite3_column_int64(root, 0) });
	objects_sweep(db, &used);
	if (database_shrink(db, err) < 0)
		return -1;
	fs_list(db->large, ".", &names);
	strv_each(name, &names)
		if (!json_get_bool(large, name))
			unlinkat(db->large, name, 0);
	return 0;
}

static bool stays(int64_t n, int64_t latest, int64_t recent)
{
	int64_t spacing = 1;

	for (int64_t age = recent > 0 ? (latest - n) / recent : INT32_MAX; age > 0; age /= 2)
		spacing *= 2;
	return n == latest || n % spacing == 0;
}

/* The launch, the end and the rewinds always stay. */
static void drop_numbers(struct database *db, const char *run, int64_t recent)
{
	int64_t latest = database_do(db, "SELECT max(n) FROM moments WHERE run = ?",
				     VALUES(TEXT(run)));

	for (int64_t n = 0;
	     (n = database_do(db, "SELECT min(n) FROM moments WHERE run = ? AND n > ?",
			      VALUES(TEXT(run), NUMBER(n)))) > 0;)
		if (!stays(n, latest, recent))
			database_do(db,
				    "UPDATE moments SET n = -1, label = NULL, call = NULL WHERE"
				    " run = ? AND n = ? AND cause != 'end' AND rewind IS NULL",
				    VALUES(TEXT(run), NUMBER(n)));
}

/*
 * A moment without a number is needed only to tell whose a change is. So it can go if the run did
 * just before what it does after, and a pause can go if nothing changed in it.
 */
static void drop_needless(struct database *db)
{
	database_do(db,
		    "WITH pairs AS (SELECT id, n, is_acting, is_shared, rewind, tree, run,"
		    " lead(id) OVER place AS next_id, lead(n) OVER place AS next_n,"
		    " lead(is_acting) OVER place AS next_acts, lead(tree) OVER place AS next_tree,"
		    " lead(run) OVER place AS next_run,"
		    " lead(is_shared OR rewind IS NOT NULL) OVER place AS next_is_needed,"
		    " lag(is_acting) OVER (PARTITION BY run ORDER BY id) AS acted"
		    " FROM moments WINDOW place AS (PARTITION BY place ORDER BY id)),"
		    " pauses AS (SELECT id, next_id, next_n FROM pairs WHERE n < 0"
		    " AND NOT is_shared AND rewind IS NULL AND acted AND NOT is_acting"
		    " AND next_acts AND next_run = run AND next_tree = tree AND next_n < 0"
		    " AND NOT next_is_needed)"
		    " DELETE FROM moments WHERE id IN (SELECT id FROM pauses"
		    " UNION SELECT next_id FROM pauses UNION SELECT id FROM pairs WHERE n < 0"
		    " AND NOT is_shared AND rewind IS NULL AND is_acting = acted"
		    " AND next_id IS NOT NULL)",
		    NULL);
}

static void thin(struct database *db, const struct strv *runs, int64_t recent)
{
	strv_each(run, runs)
		drop_numbers(db, run, recent);
	drop_needless(db);
	tidy_collect(db, IGNORED);
}

static void list_runs(struct database *db, struct strv *runs)
{
	sqlite3_stmt *row = database_query(db, "SELECT run FROM runs", NULL);

	while (database_next(db, row))
		strv_adopt(runs, database_text(row, 0));
}

/* After the run has taken the checkpoints that follow `before`, up to `latest`. It commits. */
static void tidy_if_due(struct history *history, int64_t before, int64_t latest)
{
	struct database *db = &history->db;
	int64_t budget = plan_checkpoint_bytes(&history->run->plan), size = database_size(db);
	scoped_strv struct strv runs = { 0 };

	if (size / 2 > budget &&
	    size - budget / 4 > database_do(db, "SELECT max(tidied_bytes) FROM runs", NULL)) {
		list_runs(db, &runs);
		for (int64_t recent = RECENT / 4; database_size(db) / 2 > budget; recent /= 4) {
			thin(&history->db, &runs, recent);
			if (recent == 0)
				break;
		}
		database_do(db, "UPDATE runs SET tidied_bytes = ?",
			    VALUES(NUMBER(database_size(db))));
		database_commit(db, false, IGNORED);
	} else if (latest / RECENT >= 2 && latest / RECENT != before / RECENT) {
		strv_push(&runs, history->run->id);
		thin(&history->db, &runs, RECENT);
	}
}

/* A removed run's moments stay while they tell of the time of one that remains. */
static void forget_removed(struct database *db)
{
	database_script(
		db, "UPDATE moments SET label = NULL, call = NULL"
		    " WHERE run NOT IN (SELECT run FROM runs);"
		    "WITH spans AS (SELECT run, place, min(id) AS first,"
		    " run IN (SELECT run FROM runs) AS remains,"
		    " coalesce(max(iif(cause = 'end', id, NULL)),"
		    " iif(run IN (SELECT run FROM runs), 1 << 62, max(id))) AS last"
		    " FROM moments GROUP BY run)"
		    " DELETE FROM moments WHERE run IN (SELECT run FROM spans AS gone"
		    " WHERE NOT remains AND NOT EXISTS (SELECT 1 FROM spans WHERE remains"
		    " AND place = gone.place AND first < gone.last AND gone.first < last));"
		    "DELETE FROM scans"
		    " WHERE tree NOT IN (SELECT tree FROM moments UNION SELECT base FROM runs)"
		    " AND place NOT LIKE '" PLACE_SHARED "%';"
		    "INSERT OR IGNORE INTO scans SELECT place, tree, at_ms * 1000000 FROM moments"
		    " WHERE place = '" PLACE_LIVE "' AND rewind IS NULL ORDER BY id DESC LIMIT 1");
}

/* Forgets the runs that are gone from `state`, in the store at `path`; with the last, the store. */
static int tidy_removed_runs(const char *state, const char *path, struct error *err)
{
	struct database db = { 0 };
	scoped_strv struct strv runs = { 0 };
	size_t gone = 0;
	int result = objects_open(&db, path, ACCESS_WRITE, err);

	if (result == 0)
		list_runs(&db, &runs);
	strv_each(run, &runs) {
		if (state_has_run(state, run))
			continue;
		database_do(&db, "DELETE FROM runs WHERE run = ?", VALUES(TEXT(run)));
		gone++;
	}
	if (result == 0 && gone == runs.count && (gone > 0 || !db.has_failed)) {
		result = tree_remove(AT_FDCWD, path, err);
	} else if (gone > 0) {
		forget_removed(&db);
		result = tidy_collect(&db, err);
	}
	database_close(&db);
	return result < 0 && err->code != ENOENT ? -1 : 0;
}

/* What was stored before a failure would only keep the disk full. */
static int commit(struct history *history, bool is_durable, struct error *err)
{
	if (database_commit(&history->db, is_durable, err) == 0)
		return 0;
	tidy_collect(&history->db, IGNORED);
	return -1;
}

/* In review mode it is the user's own files that are inspected, which a run's scan leaves out. */
static struct moment scan_and_inspect(struct history *history, struct scan_options options,
				      struct inspecting inspecting, struct inspection *found)
{
	enum run_mode mode = history->run->plan.mode;
	struct moment moment = scan_run(history, options);
	int64_t tree = 0;

	if (mode == MODE_LIVE)
		tree = moment.tree;
	else if (mode == MODE_REVIEW && inspecting.is_launch && history->base &&
		 !history->run->plan.origin && !history->run->plan.after)
		tree = history->base;
	else if (mode == MODE_REVIEW &&
		 (inspecting.is_launch || (history->run->has_way_out && !inspecting.is_over)))
		tree = scan_users_files(history);
	inspecting.has_acted &= mode == MODE_LIVE;
	if (!inspection_of_tree(found, history, tree, inspecting))
		return moment;
	moment_free(&moment);
	strv_free(options.unkept);
	return scan_run(history, options);
}

int checkpoints_begin(const struct run *run, int run_dir, bool has_inherited,
		      struct scan_progress progress, struct taking *taking, struct error *err)
{
	scoped_history struct history *history = history_create(run, run_dir, err);

	if (!history)
		return -1;
	scan_base(history, has_inherited, progress);

	struct scan_options options = { 0, .spares_disk = true, progress, &taking->unkept };
	scoped_moment struct moment moment = scan_and_inspect(
		history, options, (struct inspecting){ .is_launch = true }, &taking->found);
	taking->found.has_foreign = history->has_foreign;
	history->base = history->base ? history->base : moment.tree;
	history_register(history);
	moment.is_acting = !run->plan.key;
	moment.shown.n = 0;
	moment.shown.label = xstrdup("the run is launched");
	moment_save(history, &moment);
	return commit(history, history->db.has_new_files, err);
}

static bool precedes_a_call(const struct checkpoints *wanted)
{
	for (size_t i = 0; i < wanted->count; i++)
		if (wanted->items[i].call)
			return true;
	return false;
}

/* The timer's is taken only if files have changed. */
static bool save_wanted(struct history *history, struct moment *moment,
			const struct checkpoint *wanted)
{
	moment->shown.cause = wanted->cause;
	moment->shown.journal_bytes = wanted->journal_bytes;
	str_replace(&moment->shown.label, wanted->label);
	str_replace(&moment->shown.call, wanted->call);
	moment_number(history, moment);
	if (wanted->cause == CAUSE_TIMER && moment->shown.changed == 0)
		return false;
	moment_save(history, moment);
	moment->is_shared = false;
	return true;
}

static int take(struct history *history, struct taking *taking, int64_t until_ns, struct error *err)
{
	scoped_moment struct moment last = moment_last(history, false);
	bool is_over = taking->wanted.count > 0 && taking->wanted.items[0].cause == CAUSE_END;
	struct scan_options options = { last.tree, !precedes_a_call(&taking->wanted),
					.unkept = &taking->unkept };
	struct inspecting inspecting = { .has_acted = last.is_acting || taking->has_acted,
					 .since_ns = last.shown.at_ms * 1000000,
					 .until_ns = until_ns,
					 .is_over = is_over };
	scoped_moment struct moment moment = scan_and_inspect(history, options, inspecting,
							      &taking->found);
	bool is_saved = false;

	if (taking->has_acted)
		database_do(&history->db, "UPDATE moments SET is_acting = 1 WHERE id = ?",
			    VALUES(NUMBER(last.id)));
	last.is_acting |= taking->has_acted;
	moment.is_acting = taking->is_acting;
	moment.until_ns = until_ns;
	for (size_t i = 0; i < taking->wanted.count; i++)
		is_saved |= save_wanted(history, &moment, &taking->wanted.items[i]);
	if (!is_saved && (moment.is_acting != last.is_acting || moment.is_shared)) {
		checkpoint_free(&moment.shown);
		moment.shown.n = NO_NUMBER;
		moment_save(history, &moment);
	}

	scoped_moment struct moment latest = moment_last(history, true);
	taking->count = latest.shown.n + 1;
	if (commit(history, moment.tree != last.tree, err) < 0)
		return -1;
	if (is_saved)
		tidy_if_due(history, latest.shown.n - (int64_t)taking->wanted.count,
			    latest.shown.n);
	return 0;
}

int checkpoints_take(const struct run *run, int run_dir, struct taking *taking, struct error *err)
{
	scoped_history struct history *history = history_open_to_write(run, run_dir, err);

	return history ? take(history, taking, 0, err) : -1;
}

/* When a run ended whose keeper is no longer there to say so; or 0. */
static int64_t find_end_ns(const struct history *history)
{
	const struct run *run = history->run;

	if (run_is_live(run))
		return 0;
	return run->status.end_reason == END_LOST ?
		       lifeline_lost_ns(history->run_dir, run->started_ms) :
		       node_at(history->run_dir, FOLDER_JOURNAL).modified_ns;
}

static int take_last(struct history *history, bool has_acted, struct error *err)
{
	static char label[] = "the run has ended";
	struct checkpoint end = { .cause = CAUSE_END,
				  .label = label,
				  .journal_bytes = node_at(history->run_dir, FOLDER_JOURNAL).size };
	struct taking taking = { .wanted = { &end, 1 }, .has_acted = has_acted };

	if (database_do(&history->db, "SELECT 1 FROM moments WHERE run = ? AND cause = 'end'",
			VALUES(TEXT(history->run->id))))
		return 0;

	int result = take(history, &taking, find_end_ns(history), err);
	strv_free(&taking.unkept);
	inspection_free(&taking.found);
	return result;
}

int checkpoints_catch_up(struct history *history, struct error *err)
{
	return run_is_live(history->run) ? 0 : take_last(history, false, err);
}

int checkpoints_end(struct run *run, int run_dir, bool has_acted, struct error *err)
{
	scoped_history struct history *history = history_open_to_write(run, run_dir, err);

	if (!history || take_last(history, has_acted, err) < 0)
		return -1;

	scoped_moment struct moment last = moment_last(history, true);
	run->status.checkpoints = last.shown.n + 1;
	disarm_note_in(run, run_dir);
	if (run->plan.mode == MODE_LIVE && last.tree != history->base) {
		damage_find_risks(history, last.tree, &run->risky_changes);
		damage_find_destroyed(history, &run->destroyed);
	}
	return database_commit(&history->db, false, err);
}

int checkpoints_sweep(const char *state, const char *workspace, struct error *err)
{
	scoped_free char *path = state_checkpoints_path(state, workspace);
	scoped_strv struct strv names = { 0 };
	int result = 0;

	if (workspace)
		return tidy_removed_runs(state, path, err);
	fs_list_folders(AT_FDCWD, path, &names);
	strv_each(name, &names) {
		scoped_free char *store = path_join(path, name);
		struct error failure;

		if (tidy_removed_runs(state, store, &failure) < 0) {
			*err = failure;
			result = -1;
		}
	}
	return result;
}
