/* A run's checkpoints with no run: a test changes the files, and says who is at work. */
#include "files.h"

#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/checkpoint/diff.h"
#include "paddock/checkpoint/take.h"
#include "paddock/store/state.h"

#include <errno.h>
#include <sqlite3.h>

#define RUN_ID "20260101-000000-abcd"

struct fixture {
	struct run run;
	int run_dir;
	char *store;
	struct error err;
};

#define scoped_fixture SCOPED(fixture_free)

static struct fixture fixture_new(void)
{
	scoped_free char *state = path_join(unit_folder(), "state");
	char *workspace = path_join(unit_folder(), "shop");

	unit_write("shop/a", "first");
	unit_write("state/runs/" RUN_ID "/run.json", "");
	return (struct fixture){ .run = { RUN_ID, path_join(state, "runs/" RUN_ID),
					  .plan = { .mode = MODE_LIVE, .workspace = workspace } },
				 .run_dir = fs_open_folder(AT_FDCWD, "state/runs/" RUN_ID),
				 .store = state_checkpoints_path(state, workspace) };
}

static void fixture_free(struct fixture *it)
{
	fd_close(&it->run_dir);
	free(it->store);
	free(it->run.dir);
	free(it->run.plan.workspace);
}

static int begin(struct fixture *it, struct scan_progress progress)
{
	struct taking taking = { 0 };

	it->run.status.checkpoints = 1;
	return checkpoints_begin(&it->run, it->run_dir, false, progress, &taking, &it->err);
}

static void take(struct fixture *it, bool is_acting)
{
	struct taking taking = { { &(struct checkpoint){ .cause = CAUSE_TIMER }, 1 },
				 .is_acting = is_acting };

	assert_int_equal(checkpoints_take(&it->run, it->run_dir, &taking, &it->err), 0);
}

static void note_path(void *paths, const char *path, const struct node *before,
		      const struct node *after)
{
	strv_adopt(paths,
		   xasprintf("%s%s%s", before->type ? "" : "+", after->type ? "" : "-", path));
}

/* NULL if it fails. */
static char *diff(struct fixture *it, struct span span)
{
	scoped_strv struct strv paths = { 0 };
	struct history_diff found = { note_path, .context = &paths };
	scoped_history struct history *history = history_open_diff(&it->run, it->run_dir, span,
								   &found, &it->err);

	strv_free(&found.notes);
	return history ? strv_join(&paths, " ") : NULL;
}

static void alter_store(const struct fixture *it, const char *sql)
{
	scoped_free char *file = path_join(it->store, "store.db");
	sqlite3 *connection;

	assert_int_equal(sqlite3_open(file, &connection), SQLITE_OK);
	assert_int_equal(sqlite3_exec(connection, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(connection);
}

TEST(a_diff_leaves_out_what_changed_while_the_run_was_not_at_work)
{
	scoped_fixture struct fixture it = fixture_new();

	assert_int_equal(begin(&it, (struct scan_progress){ 0 }), 0);
	unit_write("shop/a", "the run's");
	take(&it, false);
	unit_write("shop/mine", "the user's");
	take(&it, true);
	assert_text(diff(&it, (struct span){ .to = 2 }), "a");
	assert_text(diff(&it, (struct span){ .to = 2, .is_exact = true }), "a +mine");
	assert_null(diff(&it, (struct span){ 2, .to = 1 }));
	assert_holds(it.err.text, "swap them");
	assert_null(diff(&it, (struct span){ .to = 9 }));
	assert_holds(it.err.text, "there is no checkpoint 9");
	alter_store(&it, "UPDATE moments SET n = -1 WHERE n = 1");
	assert_null(diff(&it, (struct span){ .to = 1 }));
	assert_holds(it.err.text, "thinned out; the nearest are 0 and 2");
}

TEST(a_store_that_is_damaged_newer_or_gone_is_called_so)
{
	scoped_fixture struct fixture it = fixture_new();

	assert_int_equal(begin(&it, (struct scan_progress){ 0 }), 0);
	unit_write("shop/a", "second");
	take(&it, true);
	alter_store(&it, "DELETE FROM objects");
	assert_null(diff(&it, (struct span){ .to = 1 }));
	assert_holds(it.err.text, "a part of the checkpoints is missing");
	alter_store(&it, "PRAGMA user_version = 99");
	assert_null(history_open(&it.run, it.run_dir, &it.err));
	assert_holds(it.err.text, "a newer Paddock wrote");
	assert_int_equal(tree_remove(AT_FDCWD, it.store, &it.err), 0);
	assert_null(history_open(&it.run, it.run_dir, &it.err));
	assert_holds(it.err.text, "are gone from the state folder");
	assert_int_equal(it.err.code, ENOENT);
}

static bool give_up(void *context, int percent, size_t files)
{
	(void)percent;
	*(size_t *)context = files;
	return false;
}

TEST(a_first_checkpoint_that_is_given_up_leaves_no_history)
{
	scoped_fixture struct fixture it = fixture_new();
	size_t files = 0;

	assert_int_equal(begin(&it, (struct scan_progress){ give_up, &files }), -1);
	assert_int_equal(it.err.code, ECANCELED);
	assert_int_equal(files, 1);
	assert_null(history_open(&it.run, it.run_dir, &it.err));
	assert_int_equal(checkpoints_sweep("state", NULL, &it.err), 0);
	assert_false(fs_exists(AT_FDCWD, it.store));
}
