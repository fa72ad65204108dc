#include "moments.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <unistd.h>

#include "gitfiles.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/files/overlay.h"
#include "paddock/model/mount.h"
#include "paddock/store/folder.h"
#include "paddock/store/worktree.h"

#define COLUMNS                                                                                    \
	"run, tree, at_ms, is_acting, is_shared, until_ns, head, n, cause, label, call, changed, " \
	"journal_bytes, rewind, result"
#define SELECT "SELECT id, " COLUMNS " FROM moments "

static const char *const rewind_names[REWIND_STATE_COUNT] = {
	NULL, "started", "done", "undo started", "undo done", "undone"
};

static const char *text_at(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}

static struct moment moment_of(const struct history *history, sqlite3_stmt *row)
{
	struct moment moment = {
		.id = sqlite3_column_int64(row, 0),
		.tree = sqlite3_column_int64(row, 2),
		.shown.at_ms = sqlite3_column_int64(row, 3),
		.is_acting = sqlite3_column_int(row, 4),
		.is_shared = sqlite3_column_int(row, 5),
		.until_ns = sqlite3_column_int64(row, 6),
		.head = database_text(row, 7),
		.shown.n = sqlite3_column_int64(row, 8),
		.shown.cause = (enum cause)MAX(STR_INDEX(cause_names, text_at(row, 9)), 0),
		.shown.label = database_text(row, 10),
		.shown.call = database_text(row, 11),
		.shown.changed = sqlite3_column_int64(row, 12),
		.shown.journal_bytes = sqlite3_column_int64(row, 13),
		.rewind = (enum rewind_state)MAX(STR_INDEX(rewind_names, text_at(row, 14)), 0),
		.result = sqlite3_column_int64(row, 15),
	};

	str_copy(moment.run, sizeof(moment.run), text_at(row, 1) ? text_at(row, 1) : "");
	moment.is_own = str_eq(moment.run, history->run->id);
	return moment;
}

void moment_save(struct history *history, struct moment *moment)
{
	struct database *db = &history->db;
	const struct checkpoint *shown = &moment->shown;

	database_do(db,
		    "INSERT INTO moments (place, " COLUMNS
		    ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		    VALUES(TEXT(history->place), TEXT(history->run->id), NUMBER(moment->tree),
			   NUMBER(shown->at_ms), NUMBER(moment->is_acting),
			   NUMBER(moment->is_shared), NUMBER(moment->until_ns), TEXT(moment->head),
			   NUMBER(shown->n),
			   TEXT(shown->n == NO_NUMBER ? NULL : cause_names[shown->cause]),
			   TEXT(shown->label), TEXT(shown->call), NUMBER(shown->changed),
			   NUMBER(shown->journal_bytes), TEXT(rewind_names[moment->rewind]),
			   NUMBER(moment->result)));
	moment->id = sqlite3_last_insert_rowid(db->connection);
}

void moment_set_rewind(struct history *history, struct moment *moment, enum rewind_state state)
{
	moment->rewind = state;
	database_do(&history->db, "UPDATE moments SET rewind = ? WHERE id = ?",
		    VALUES(TEXT(rewind_names[state]), NUMBER(moment->id)));
}

void moments_load(struct history *history, bool with_others, struct moments *list)
{
	static const char with_others_sql[] = SELECT
		"WHERE run IN (SELECT run FROM moments WHERE place = ?1 AND id >= "
		"(SELECT min(id) FROM moments WHERE run = ?2) UNION SELECT run FROM moments "
		"WHERE place = ?1 GROUP BY run HAVING total(cause = 'end') = 0) ORDER BY id";
	struct database *db = &history->db;
	const char *sql = with_others ? with_others_sql : SELECT "WHERE run = ?2 ORDER BY id";
	sqlite3_stmt *row = database_query(db, sql,
					   VALUES(TEXT(history->place), TEXT(history->run->id)));

	moments_free(list);
	while (database_next(db, row))
		moments_add(list, moment_of(history, row));
}

void moments_load_run(struct history *history, const char *id, struct moments *list)
{
	sqlite3_stmt *row = database_query(&history->db, SELECT "WHERE run = ? ORDER BY id",
					   VALUES(TEXT(id)));

	moments_free(list);
	while (database_next(&history->db, row))
		moments_add(list, moment_of(history, row));
}

struct moment moment_last(struct history *history, bool is_numbered)
{
	struct database *db = &history->db;
	sqlite3_stmt *row =
		database_query(db, SELECT "WHERE run = ? AND n >= ? ORDER BY id DESC LIMIT 1",
			       VALUES(TEXT(history->run->id), NUMBER(is_numbered ? 0 : NO_NUMBER)));
	struct moment moment = database_next(db, row) ? moment_of(history, row) :
							(struct moment){ 0 };

	sqlite3_reset(row);
	return moment;
}

ptrdiff_t moments_find(const struct history *history, const struct moments *list, int64_t n,
		       struct error *err)
{
	int64_t before = 0, after = NO_NUMBER;

	for (size_t i = 0; i < list->count && after == NO_NUMBER; i++) {
		int64_t found = list->items[i].is_own ? list->items[i].shown.n : NO_NUMBER;

		if (found == n)
			return (ptrdiff_t)i;
		if (found > n)
			after = found;
		else
			before = MAX(before, found);
	}
	if (after != NO_NUMBER)
		return error_set(err,
				 "checkpoint %" PRId64
				 " has been thinned out; the nearest are %" PRId64 " and %" PRId64,
				 n, before, after);
	return error_set(err,
			 "there is no checkpoint %" PRId64 ": the last is %" PRId64
			 "; \"paddock checkpoints %s\" lists them",
			 n, before, run_short_id(history->run->id));
}

void moments_add(struct moments *list, struct moment moment)
{
	list->items = xgrow(list->items, list->count, sizeof(moment));
	list->items[list->count++] = moment;
}

void moment_free(struct moment *moment)
{
	checkpoint_free(&moment->shown);
	free(TAKE(moment->head));
}

void moments_free(struct moments *list)
{
	for (size_t i = 0; i < list->count; i++)
		moment_free(&list->items[i]);
	free(list->items);
	*list = (struct moments){ 0 };
}

static void count_change(void *count, const char *path, const struct entry *before,
			 const struct entry *after)
{
	*(int64_t *)count += (entry_has_content(before) || entry_has_content(after)) &&
			     !gitfile_inner_path(PART_FILES, path);
}

void moment_number(struct history *history, struct moment *moment)
{
	scoped_moment struct moment last = moment_last(history, true);

	moment->shown.n = last.id ? last.shown.n + 1 : 0;
	moment->shown.changed = 0;
	if (last.id)
		tree_compare(&history->db, last.tree, moment->tree, PART_FILES, count_change,
			     &moment->shown.changed);
}

/* In the run's folder, for the modes that keep their changes apart. */
static const char *const own_folders[MODE_COUNT][PART_COUNT] = {
	[MODE_REVIEW] = { FOLDER_UPPER, FOLDER_REPO },
	[MODE_WORKTREE] = { FOLDER_WORK, FOLDER_REPO },
};

char *history_path(const struct history *history, enum part part, const char *path)
{
	const struct plan *plan = &history->run->plan;

	if (part == PART_GIT && plan->mode == MODE_WORKTREE)
		return xasprintf("%s/.git%s%s", plan->workspace, *path ? "/" : "", path);
	return path_join(part == PART_GIT && history->git_folder ? history->git_folder :
								   plan->workspace,
			 path);
}

bool mounts_allow_write(const struct run *run, const char *whole)
{
	enum mount_reason reason;

	return !mount_find(&run->mounts, whole, &reason) || reason == REASON_WORKSPACE ||
	       reason == REASON_WRITE || reason == REASON_REPOSITORY;
}

int history_open_part(const struct history *history, enum run_mode mode, enum part part)
{
	if (part == PART_GIT && mode != MODE_WORKTREE && !history->git_folder)
		return -1;
	if (mode != MODE_LIVE)
		return node_open_folder(history->run_dir, own_folders[mode][part]);

	scoped_free char *path = history_path(history, part, "");
	return fs_open_exact(path, O_RDONLY | O_DIRECTORY);
}

bool history_is_on_overlay(const struct history *history, enum run_mode mode, enum part part)
{
	return mode == MODE_REVIEW || (mode == MODE_WORKTREE && part == PART_FILES &&
				       worktree_is_layered(history->run_dir));
}

/* Only the kernel knows how to mark what was removed, so an ended run's overlay is mounted again.
 */
static int mount_again(const struct history *history, enum part part)
{
	scoped_free char *link = xasprintf("/proc/self/fd/%d", history->run_dir);
	scoped_free char *dir = fs_resolve(link);
	scoped_free char *shared = worktree_shared_path(history->run_dir);
	scoped_free char *users = history_path(history, part, "");
	scoped_free char *between = path_join(dir, FOLDER_BETWEEN);
	scoped_free char *upper = path_join(dir, own_folders[history->run->plan.mode][part]);
	scoped_free char *scratch = xasprintf("%s/" FOLDER_OVERLAY "/again", dir);
	struct error err;

	if (unshare(CLONE_NEWNS) < 0 || tree_remove(AT_FDCWD, scratch, &err) < 0 ||
	    fs_make_folders(scratch, &err) < 0)
		return -1;
	return overlay_mount(shared ? shared : users, shared ? between : NULL, upper, scratch, 0);
}

int history_open_writable(const struct history *history, enum part part, int root,
			  struct error *err)
{
	enum run_mode mode = history->run->plan.mode;
	scoped_free char *path = history_path(history, part, "");
	int dir;

	if (history_is_on_overlay(history, mode, part))
		dir = root < 0 ? mount_again(history, part) : node_open_folder(root, path + 1);
	else if ((dir = history_open_part(history, mode, part)) < 0 && errno == ENOENT &&
		 mode == MODE_LIVE && mkdir(path, 0700) == 0)
		dir = history_open_part(history, mode, part);
	return dir < 0 ? error_errno(err, "cannot open %s", path) : dir;
}

void history_register(struct history *history)
{
	struct database *db = &history->db;

	database_do(db,
		    "REPLACE INTO runs (run, base, git_folder, is_base_late) VALUES (?, ?, ?, ?)",
		    VALUES(TEXT(history->run->id), NUMBER(history->base), TEXT(history->git_folder),
			   NUMBER(history->is_base_late)));
	if (symlinkat(history->run->plan.workspace, db->dir, WORKSPACE_LINK) < 0 && errno != EEXIST)
		database_fail(db, "cannot name the workspace of the checkpoints");
}
