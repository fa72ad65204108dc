/* With no sandbox: a test writes to the run's upper layer or checkout, as a run would. */
#include "files.h"

#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/git/refs.h"
#include "paddock/store/folder.h"
#include "paddock/workspace/apply.h"
#include "paddock/workspace/commits.h"
#include "paddock/workspace/create.h"
#include "paddock/workspace/outbox.h"
#include "paddock/workspace/patch.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define UPPER "run/" FOLDER_UPPER "/"
#define CHECKOUT "run/" FOLDER_WORK "/"
#define LEDGER "run/" FOLDER_CHANGES "/applied/"
#define RUN_ID "20260101-000000-abcd"

struct fixture {
	struct run run;
	int run_dir;
	struct workspace workspace;
	struct changes changes;
	struct selection selection;
	struct outcome outcome;
	struct error err;
};

#define scoped_fixture SCOPED(fixture_free)

static struct fixture fixture_of(enum run_mode mode)
{
	unit_write("shop/a", "1\n2\n3\n4\n5\n");
	unit_write("run/" FOLDER_OUTBOX "/own", "abc");
	return (struct fixture){
		.run = { RUN_ID, path_join(unit_folder(), "run"),
			 .plan = { .mode = mode, .workspace = path_join(unit_folder(), "shop") } },
		.run_dir = fs_open_folder(AT_FDCWD, "run"),
		.workspace = WORKSPACE_INIT
	};
}

static void fixture_free(struct fixture *it)
{
	changes_free(&it->changes);
	workspace_close(&it->workspace);
	selection_free(&it->selection);
	outcome_free(&it->outcome);
	fd_close(&it->run_dir);
	free(it->run.dir);
	free(it->run.plan.workspace);
}

static int reopen(struct fixture *it)
{
	workspace_close(&it->workspace);
	it->workspace = (struct workspace)WORKSPACE_INIT;
	return workspace_open(&it->workspace, &it->run, it->run_dir, &it->err);
}

static void launch(struct fixture *it)
{
	assert_int_equal(workspace_create(&it->run, it->run_dir, &(struct strv){ 0 }, &it->err), 0);
	assert_int_equal(reopen(it), 0);
}

static void load(struct fixture *it)
{
	changes_free(&it->changes);
	assert_int_equal(changes_load(&it->changes, &it->workspace, false, &it->err), 0);
}

/* The run changes the first line of "a", and adds "new/b". */
static void launch_and_edit(struct fixture *it)
{
	launch(it);
	unit_write(UPPER "a", "run\n2\n3\n4\n5\n");
	unit_write(UPPER "new/b", "b\n");
	load(it);
}

static int apply(struct fixture *it)
{
	outcome_free(&it->outcome);
	return apply_changes(&it->workspace, &it->selection, &it->outcome, &it->err);
}

static int undo(struct fixture *it)
{
	outcome_free(&it->outcome);
	return apply_undo(&it->run, it->run_dir, &it->outcome, &it->err);
}

static void git(const char *words)
{
	scoped_tool struct tool tool = { .cwd = unit_folder(), .is_trusted = true };
	struct error err;

	strv_split(&tool.argv, "git -c user.name=A -c user.email=a@example.org", " ");
	strv_split(&tool.argv, words, " ");
	if (tool_run(&tool, 0, NULL, &err) < 0)
		fail_msg("%s", err.text);
}

static void commit_all(void)
{
	git("-C shop init -q");
	git("-C shop add .");
	git("-C shop commit -qm first");
}

static char *patch_of(struct fixture *it, const char *path, bool is_whole)
{
	struct buf patch = { 0 };
	struct patch_count count;

	assert_int_equal(patch_append(&patch, &it->changes, changes_find(&it->changes, path),
				      is_whole, &count, &it->err),
			 0);
	return buf_take(&patch);
}

TEST(changes_are_listed_applied_and_undone)
{
	scoped_fixture struct fixture it = fixture_of(MODE_REVIEW);

	launch_and_edit(&it);

	scoped_free char *patch = patch_of(&it, "a", false);
	assert_holds(patch, "--- a/a\n+++ b/a\n@@ -1,4 +1,4 @@\n-1\n+run\n");
	assert_false(change_is_listed(changes_find(&it.changes, "new")));
	assert_int_equal(changes_note_pending(&it.changes), 2);
	assert_int_equal(apply(&it), 0);
	assert_list(&it.outcome.paths, "a,new/b");
	assert_int_equal(it.outcome.remaining, 0);
	assert_file("shop/new/b", "b\n");
	assert_true(apply_has_been_done(it.run_dir));
	assert_int_equal(undo(&it), 0);
	assert_file("shop/a", "1\n2\n3\n4\n5\n");
	assert_false(fs_exists(AT_FDCWD, "shop/new"));
	assert_int_equal(undo(&it), -1);
	assert_holds(it.err.text, "nothing of this run's has been applied");
}

TEST(an_apply_merges_with_the_users_edit_or_changes_nothing)
{
	scoped_fixture struct fixture it = fixture_of(MODE_REVIEW);

	launch_and_edit(&it);
	unit_write("shop/a", "mine\n2\n3\n4\n5\n");
	assert_int_equal(apply(&it), -1);
	assert_list(&it.outcome.conflicts, "a");
	assert_list(&it.outcome.reasons, "you have changed the same lines");
	assert_false(fs_exists(AT_FDCWD, "shop/new"));
	assert_false(fs_exists(AT_FDCWD, LEDGER "1.draft"));
	unit_write("shop/a", "1\n2\n3\n4\nmine\n");
	assert_int_equal(apply(&it), 0);
	assert_list(&it.outcome.merged, "a");
	assert_file("shop/a", "run\n2\n3\n4\nmine\n");
	unit_write("shop/a", "later\n2\n3\n4\nmine\n");
	assert_int_equal(undo(&it), -1);
	assert_list(&it.outcome.conflicts, "a");
	assert_file("shop/new/b", "b\n");
}

TEST(an_apply_never_writes_through_a_link)
{
	scoped_fixture struct fixture it = fixture_of(MODE_REVIEW);

	launch_and_edit(&it);
	unit_write("outside/keep", "");
	assert_int_equal(symlink("../outside", "shop/new"), 0);
	assert_int_equal(apply(&it), -1);
	assert_list(&it.outcome.conflicts, "new,new/b");
	assert_false(fs_exists(AT_FDCWD, "outside/b"));
}

TEST(a_selection_brings_its_folders_and_must_name_a_change)
{
	scoped_fixture struct fixture it = fixture_of(MODE_REVIEW);

	launch_and_edit(&it);
	strv_push(&it.selection.paths, "new/b");
	assert_int_equal(apply(&it), 0);
	assert_list(&it.outcome.paths, "new/b");
	assert_int_equal(it.outcome.remaining, 1);
	strv_push(&it.selection.paths, "typo");
	assert_int_equal(apply(&it), -1);
	assert_holds(it.err.text, "the run has changed nothing at typo");
}

TEST(an_interrupted_apply_is_finished_and_a_damaged_record_stops_all)
{
	scoped_fixture struct fixture it = fixture_of(MODE_REVIEW);

	launch_and_edit(&it);
	assert_int_equal(apply(&it), 0);
	assert_int_equal(rename(LEDGER "1.done", LEDGER "1.applying"), 0);
	assert_int_equal(unlink("shop/new/b"), 0);
	assert_true(apply_is_interrupted(it.run_dir));
	assert_int_equal(apply(&it), 0);
	assert_true(it.outcome.was_interrupted);
	assert_file("shop/new/b", "b\n");
	assert_false(apply_is_interrupted(it.run_dir));
	unit_write(LEDGER "1.done/steps.json", "{\"v\":");
	assert_int_equal(undo(&it), -1);
	assert_holds(it.err.text, "applied/1.done/steps.json, is damaged");
	assert_int_equal(apply(&it), -1);
	assert_true(apply_is_interrupted(it.run_dir));
}

TEST(an_apply_that_cannot_keep_its_record_changes_nothing)
{
	scoped_fixture struct fixture it = fixture_of(MODE_REVIEW);

	launch_and_edit(&it);
	unit_write("run/" FOLDER_CHANGES "/applied", "no folder");
	assert_int_equal(apply(&it), -1);
	assert_holds(it.err.text, "cannot keep a record of the apply");
	assert_file("shop/a", "1\n2\n3\n4\n5\n");
}

TEST(an_apply_can_be_undone_after_a_discard_but_not_without_its_workspace)
{
	scoped_fixture struct fixture it = fixture_of(MODE_REVIEW);

	launch_and_edit(&it);
	assert_int_equal(apply(&it), 0);
	assert_int_equal(rename("shop", "moved"), 0);
	assert_int_equal(reopen(&it), 0);
	assert_int_equal(apply(&it), -1);
	assert_holds(it.err.text, "shop has gone");
	assert_int_equal(undo(&it), -1);
	assert_int_equal(rename("moved", "shop"), 0);
	assert_int_equal(workspace_discard(it.run_dir, &it.err), 0);
	assert_int_equal(reopen(&it), -1);
	assert_int_equal(it.err.code, ENOENT);
	assert_int_equal(undo(&it), 0);
	assert_file("shop/a", "1\n2\n3\n4\n5\n");
}

TEST(what_cannot_be_carried_over_is_named_and_what_is_risky_is_marked)
{
	scoped_fixture struct fixture it = fixture_of(MODE_REVIEW);
	scoped_strv struct strv lines = { 0 };

	launch(&it);
	unit_write(UPPER "sub/.GIT/config", "");
	unit_write(UPPER "tool", "");
	assert_int_equal(mkfifo(UPPER "pipe", 0600), 0);
	assert_int_equal(chmod(UPPER "tool", 0755), 0);
	assert_int_equal(symlink("../../x", UPPER "sub/out"), 0);
	assert_int_equal(symlink("../a", UPPER "sub/in"), 0);
	load(&it);
	changes_list_left_out(&it.changes, &lines);
	assert_list(&lines, "pipe: it is a FIFO, a socket or a device,sub/.GIT: git's folders are "
			    "never copied");
	assert_string_equal(change_risk(changes_find(&it.changes, "sub/out")), "link to outside");
	assert_string_equal(change_risk(changes_find(&it.changes, "tool")), "executable");
	assert_null(change_risk(changes_find(&it.changes, "sub/in")));
}

TEST(a_workspace_that_cannot_be_made_or_read_says_why)
{
	scoped_fixture struct fixture it = fixture_of(MODE_LIVE);

	assert_int_equal(reopen(&it), -1);
	assert_holds(it.err.text, "is no git work tree, so nothing says what it held");
	it.run.plan.mode = MODE_WORKTREE;
	assert_int_equal(workspace_create(&it.run, it.run_dir, &(struct strv){ 0 }, &it.err), -1);
	assert_holds(it.err.text, "is not the top of a git work tree");
	unit_write("run/" FOLDER_CHANGES "/" CHANGES_START, "{\"v\":99}");
	assert_int_equal(reopen(&it), -1);
	assert_holds(it.err.text, "from a newer Paddock");
}

TEST(a_checkout_shows_renames_and_binary_files_as_git_does)
{
	scoped_fixture struct fixture it = fixture_of(MODE_WORKTREE);

	commit_all();
	launch(&it);
	assert_int_equal(rename(CHECKOUT "a", CHECKOUT "é"), 0);
	assert_int_equal(fs_replace(AT_FDCWD, CHECKOUT "bin", "\0\1", 2, &it.err), 0);
	load(&it);
	changes_pair(&it.changes);
	assert_false(change_is_listed(changes_find(&it.changes, "a")));
	assert_text(patch_of(&it, "é", false), "diff --git a/a \"b/\\303\\251\"\nsimilarity index "
					       "100%\nrename from a\nrename to \"\\303\\251\"\n");
	assert_text(patch_of(&it, "bin", false),
		    "diff --git a/bin b/bin\nnew file mode 100644\nBinary files differ\n");

	scoped_free char *whole = patch_of(&it, "bin", true);
	unit_write("patch", whole);
	git("-C shop apply ../patch");
	assert_true(node_is_like(&changes_find(&it.changes, "bin")->after,
				 (struct node[]){ node_at(it.workspace.host, "bin") }));
}

TEST(commits_become_a_branch_unless_one_is_in_the_way)
{
	scoped_fixture struct fixture it = fixture_of(MODE_WORKTREE);
	const char *ref = GIT_BRANCHES BRANCH_FOLDER "/" RUN_ID;

	commit_all();
	launch(&it);

	scoped_free char *objects = path_join(unit_folder(), "shop/.git/objects");
	unit_write("run/" FOLDER_REPO "/objects/info/alternates", objects);
	git("--git-dir=run/" FOLDER_REPO " --work-tree=" CHECKOUT
	    " commit -q --allow-empty -m second");
	load(&it);

	scoped_json json_object *commits = commits_list(&it.changes, &it.err);
	assert_int_equal(json_count(commits), 1);
	git("-C shop branch " BRANCH_FOLDER);
	assert_int_equal(apply(&it), -1);
	assert_holds(it.err.text, "is in the way of " BRANCH_FOLDER "/" RUN_ID);
	git("-C shop branch -d " BRANCH_FOLDER);
	assert_int_equal(apply(&it), 0);
	assert_text(git_ref_read(it.workspace.git.common, ref),
		    json_get_string(json_object_array_get_idx(commits, 0), "commit", ""));
	git("-C shop branch -f " BRANCH_FOLDER "/" RUN_ID " HEAD");
	assert_int_equal(undo(&it), -1);
	assert_holds(it.err.text, "has moved; rename it to keep it");
}

TEST(the_outbox_takes_plain_files_and_replaces_only_its_own_copies)
{
	scoped_fixture struct fixture it = fixture_of(MODE_REVIEW);
	scoped_fd int root = fs_open_folder(AT_FDCWD, "shop");

	unit_write("shop/own", "first");
	assert_text(outbox_add(it.run_dir, root, NULL, "/own", &it.err), "2-own");
	unit_write("shop/own", "second");
	assert_text(outbox_add(it.run_dir, root, NULL, "/own", &it.err), "2-own");
	assert_file("run/outbox/2-own", "second");
	assert_file("run/outbox/own", "abc");
	assert_int_equal(symlink("../run/outbox/own", "shop/link"), 0);
	assert_int_equal(mkfifo("shop/pipe", 0600), 0);
	assert_null(outbox_add(it.run_dir, root, NULL, "/link", &it.err));
	assert_null(outbox_add(it.run_dir, root, NULL, "/pipe", &it.err));
	assert_string_equal(it.err.text, "it is not a plain file");

	scoped_json json_object *files = outbox_list(it.run_dir, 4);
	assert_null(json_get_string(json_object_array_get_idx(files, 0), "sha256", NULL));
	assert_holds(json_get_string(json_object_array_get_idx(files, 1), "sha256", ""),
		     "ba7816bf");
}
