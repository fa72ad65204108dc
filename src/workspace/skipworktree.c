#include "paddock/workspace/skipworktree.h"

#include <poll.h>
#include <sys/file.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/files/node.h"
#include "paddock/git/index.h"
#include "paddock/git/stub.h"
#include "paddock/store/folder.h"
#include "paddock/workspace/workspace.h"

#define NOTES_MAX_BYTES (64 * MIB)
#define LOCK_TRIES 100
#define LOCK_PAUSE_MS 20

struct search {
	const char *top;
	const struct strv *paths;
	struct buf found; /* whole paths, each with a NUL after it */
	bool wants_flagged;
};

static void note_entry(void *context, const struct git_index_entry *entry)
{
	struct search *search = context;
	scoped_free char *whole = path_join(search->top, entry->path);

	if (*entry->path && entry->stage == 0 && entry->is_skipped == search->wants_flagged &&
	    path_within_any(whole, search->paths))
		buf_append(&search->found, whole, strlen(whole) + 1);
}

/* Sets or clears the flag in the index of the git folder `own`. Appends the paths to `changed`. */
static int flag(const char *top, const char *own, const struct strv *paths, bool is_set,
		struct buf *changed, struct error *err)
{
	struct search search = { top, paths, .wants_flagged = !is_set };
	scoped_git_stub struct git_stub stub = { 0 };
	scoped_buf struct buf names = { 0 };
	scoped_tool struct tool git = { .input = &names };
	scoped_free char *common = git_common_folder(own);

	git_index_visit_folder(own, note_entry, &search);

	scoped_buf struct buf found = search.found;
	if (found.length == 0)
		return 0;
	for (const char *at = found.data; at < found.data + found.length; at += strlen(at) + 1)
		buf_append(&names, path_below(at, top), strlen(path_below(at, top)) + 1);
	buf_append(changed, found.data, found.length);
	if (git_stub_open(&stub, common ? common : own, err) < 0)
		return -1;
	git_stub_tool(&stub,
		      is_set ? "update-index --skip-worktree -z --stdin" :
			       "update-index --no-skip-worktree -z --stdin",
		      &git);
	strv_printf(&git.environment, "GIT_INDEX_FILE=%s/index", own);
	strv_push(&git.writable, own);
	git.cwd = stub.path;
	/* An editor's "git status" has it now and then. */
	for (int i = 0; i < LOCK_TRIES && fs_has(own, "index.lock"); i++)
		poll(NULL, 0, LOCK_PAUSE_MS);
	return tool_run(&git, 0, NULL, err);
}

static int flag_users(const struct strv *paths, bool is_set, struct buf *changed, struct error *err)
{
	scoped_strv struct strv tops = { 0 };

	strv_each(path, paths) {
		scoped_free char *folder = path_parent(path);
		scoped_free char *top = git_tree_top(folder);

		if (top)
			strv_push_unique(&tops, top);
	}
	for (size_t i = 0; i < tops.count; i++) {
		SCOPED(git_folders_free) struct git_folders git = git_folders_find(tops.items[i]);

		if (git.own && flag(tops.items[i], git.own, paths, is_set, changed, err) < 0)
			return -1;
	}
	return 0;
}

/* In review mode the run's index starts as the user's, below the overlay. */
static int flag_own(const struct run *run, int work_dir, const struct strv *paths,
		    struct error *err)
{
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;
	scoped_buf struct buf changed = { 0 };

	if (workspace_open(&workspace, run, work_dir, err) < 0)
		return -1;
	if (!workspace.git.own)
		return 0;

	bool is_review = run->plan.mode == MODE_REVIEW;
	const char *below = is_review ? path_below(workspace.git.own, workspace.git.common) : "";
	scoped_free char *own = path_join(workspace.runs_git, below);
	scoped_free char *index = path_join(own, "index");
	scoped_free char *whole = path_join(workspace.path, own);
	scoped_fd int dir = fs_open_making(workspace.dir, index, NULL);
	scoped_fd int kept = fs_open_folder(workspace.dir, "git");
	scoped_strv struct strv names = { 0 };

	if (dir < 0 || (!fs_exists(dir, "index") && fs_list(kept, ".", &names) < 0))
		return error_errno(err, "cannot open the run's index");
	strv_each(name, &names) {
		struct node file = node_at(kept, name);

		if (strstr(name, "index") && node_copy(&file, dir, name) < 0)
			return error_errno(err, "cannot copy git's index");
	}
	return flag(run->plan.workspace, whole, paths, true, &changed, err);
}

static char *notes_path(const struct run *run)
{
	scoped_free char *state = state_path();
	scoped_free char *key = state_workspace_key(run->plan.workspace);

	return xasprintf("%s/workspaces/%s.unseen", state, key);
}

int skip_worktree_begin(const struct run *run, int run_dir, int work_dir, const struct strv *paths,
			int *claim, struct error *err)
{
	scoped_buf struct buf changed = { 0 };
	scoped_buf struct buf all = { 0 };

	if (paths->count == 0 || !run->plan.workspace || !plan_promises(&run->plan)->mounts)
		return 0;
	if (plan_keeps_changes(&run->plan))
		return flag_own(run, work_dir, paths, err);

	scoped_free char *path = notes_path(run);
	scoped_free char *folder = path_parent(path);

	if (fs_make_folders(folder, err) < 0)
		return -1;
	*claim = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (*claim < 0 || flock(*claim, LOCK_SH) < 0 ||
	    fd_read_all(*claim, &all, NOTES_MAX_BYTES) < 0)
		return error_errno(err, "cannot use %s", path);

	int result = flag_users(paths, true, &changed, err);
	if (fd_write_all(*claim, buf_text(&changed), changed.length) < 0)
		return error_errno(err, "cannot write %s", path);
	buf_append(&all, buf_text(&changed), changed.length);
	return result < 0 || all.length == 0 ?
		       result :
		       fs_replace(run_dir, FOLDER_SKIP_WORKTREE, all.data, all.length, err);
}

void skip_worktree_end(const struct run *run, int run_dir, int *claim)
{
	scoped_free char *path = run->plan.mode == MODE_LIVE ? notes_path(run) : NULL;
	scoped_fd int notes = path ? open(path, O_RDWR | O_APPEND | O_CLOEXEC) : -1;
	scoped_fd int own = notes < 0 ? -1 :
					openat(run_dir, FOLDER_SKIP_WORKTREE, O_RDONLY | O_CLOEXEC);
	scoped_buf struct buf all = { 0 };
	scoped_buf struct buf changed = { 0 };
	scoped_strv struct strv paths = { 0 };

	fd_close(claim);
	if (notes < 0 || flock(notes, LOCK_EX | LOCK_NB) < 0)
		return;
	fd_read_all(notes, &all, NOTES_MAX_BYTES);
	fd_read_all(own, &all, NOTES_MAX_BYTES);
	tool_split(&all, &paths);
	if (paths.count > 0 && flag_users(&paths, false, &changed, IGNORED) == 0 &&
	    ftruncate(notes, 0) < 0)
		unlink(path);
}
