#include "paddock/workspace/create.h"

#include <errno.h>
#include <unistd.h>

#include "checkout.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/git/config.h"
#include "paddock/git/refs.h"
#include "paddock/secrets/secrets.h"
#include "paddock/store/folder.h"
#include "paddock/wire/chore.h"

static int override_git_file(const struct workspace *workspace, const char *name, const char *line,
			     struct error *err)
{
	scoped_free char *path = path_join(workspace->runs_git, name);
	scoped_free char *text = xasprintf("%s\n", line);
	scoped_fd int folder = fs_make_way(workspace->dir, path);

	if (folder < 0)
		return error_errno(err, "cannot write %s", path);
	return fs_replace(folder, path_base(path), text, strlen(text), err);
}

/* Git deletes the tables that it has merged, and the run's list of them would name those. */
static int copy_tables(const struct workspace *workspace, const char *folder, struct error *err)
{
	scoped_free char *tables = node_path_below(folder, "reftable");
	scoped_free char *path = path_join(workspace->runs_git, tables);
	scoped_free char *source = path_join(workspace->git.common, tables);
	scoped_fd int parent = fs_make_way(workspace->dir, path);

	return tree_copy(source, parent, "reftable", err);
}

/* If the user's later commits showed through, the run's next one would take them back. */
static int hold_head(const struct workspace *workspace, struct error *err)
{
	const char *own = path_below(workspace->git.own, workspace->git.common);
	scoped_free char *head = node_path_below(own, "HEAD");

	if (git_has_reftable(workspace->git.common)) {
		if (*own && copy_tables(workspace, own, err) < 0)
			return -1;
		return copy_tables(workspace, "", err);
	}
	if (!workspace->commit || !workspace->head || strstr(workspace->head, ".."))
		return 0;

	const char *branch = str_after(workspace->head, "ref: ");
	if (branch && override_git_file(workspace, branch, workspace->commit, err) < 0)
		return -1;
	return override_git_file(workspace, head, workspace->head, err);
}

/* The run's own settings are never applied, so they can do without a login for good. */
static int hide_logins(const struct workspace *workspace, struct error *err)
{
	scoped_free char *own = path_join(workspace->runs_git, "config");
	scoped_fd int common = fs_open_folder(AT_FDCWD, workspace->git.common);
	bool has_own = workspace->run->plan.mode == MODE_WORKTREE;
	struct node file = has_own ? node_at(workspace->dir, own) : node_at(common, "config");
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf text = { 0 };

	if ((!workspace->run->has_way_out && !workspace->run->plan.key) ||
	    node_read(&file, &text, GIT_CONFIG_MAX_BYTES) < 0 ||
	    !secrets_find(&found, ".git/config", &text))
		return 0;
	buf_truncate(&found.shown, found.shown.length - str_ends_in(found.shown.data, "\n"));
	return override_git_file(workspace, "config", found.shown.data, err);
}

static int make_upper(const struct workspace *workspace, struct error *err)
{
	struct node top = node_at(workspace->host, "");
	scoped_fd int git = fs_open_folder(workspace->dir, "git");

	if (node_copy(&top, workspace->dir, "upper") < 0)
		return error_errno(err, "cannot create %s/upper", workspace->path);
	if (!workspace->git.own)
		return 0;
	workspace_keep_index(workspace->git.own, git);
	return hold_head(workspace, err);
}

struct making {
	const struct run *run;
	int run_dir;
};

static int make(const struct making *making, struct strv *notices, struct error *err)
{
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;

	workspace.run = making->run;
	workspace.run_dir = making->run_dir;
	if (workspace_begin(&workspace, err) < 0 ||
	    (making->run->plan.mode == MODE_WORKTREE ? checkout_make(&workspace, notices, err) :
						       make_upper(&workspace, err)) < 0 ||
	    (workspace.git.own && hide_logins(&workspace, err) < 0))
		return -1;
	return workspace_save_start(&workspace, err);
}

static int make_apart(const void *making, json_object *result, struct error *err)
{
	scoped_strv struct strv notices = { 0 };
	int outcome = make(making, &notices, err);

	json_set_strv(result, "notices", &notices);
	return outcome;
}

/* A checkout is made with mounts of its own. */
static int make_in_chore(const struct making *making, struct strv *notices, struct error *err)
{
	scoped_json json_object *result = NULL;
	int outcome = chore_do(make_apart, making, FDS(making->run_dir), &result, err);

	json_get_strv(result, "notices", notices);
	return outcome;
}

/* The kernel takes a scratch folder only once, as it was told not to sync. */
static int renew_overlay(int run_dir, struct error *err)
{
	if (tree_remove(run_dir, FOLDER_OVERLAY, err) < 0)
		return -1;
	if (mkdirat(run_dir, FOLDER_OVERLAY, 0700) < 0)
		return error_errno(err, "cannot create the overlay's folders");
	return 0;
}

int workspace_create(const struct run *run, int run_dir, struct strv *notices, struct error *err)
{
	const struct making making = { run, run_dir };

	if (!plan_keeps_changes(&run->plan))
		return 0;
	if (mkdirat(run_dir, FOLDER_CHANGES, 0700) < 0 && errno != EEXIST)
		return error_errno(err, "cannot create a folder for the run's changes");

	bool was_there = fs_exists(run_dir, FOLDER_CHANGES "/" CHANGES_START);
	if (!was_there &&
	    (run->plan.mode == MODE_WORKTREE ? make_in_chore : make)(&making, notices, err) < 0)
		return -1;
	return renew_overlay(run_dir, err) < 0 ? -1 : was_there;
}

/* An overlay's layer has devices and attributes that say what was removed. */
static int copy_as_they_are(const char *from, const char *const *names, size_t count,
			    const char *to, struct error *err)
{
	scoped_tool struct tool cp = { 0 };

	strv_split(&cp.argv, "cp -a --reflink=auto -t", " ");
	strv_push(&cp.argv, to);
	strv_push(&cp.writable, to);
	for (size_t i = 0; i < count; i++) {
		if (!fs_has(from, names[i]))
			continue;
		strv_adopt(&cp.argv, path_join(from, names[i]));
		strv_adopt(&cp.readable, path_join(from, names[i]));
	}
	return cp.readable.count > 0 ? tool_run(&cp, 0, NULL, err) : 0;
}

int workspace_copy(const char *from, const char *to, struct error *err)
{
	static const char *const kept[] = {
		CHANGES_START, "upper", "repo",	   "base",    "git",
		"brought",     "views", "lenders", "between", "synced"
	};
	scoped_free char *changes = path_join(from, FOLDER_CHANGES);
	scoped_free char *copy = path_join(to, FOLDER_CHANGES);

	if (!fs_has(changes, CHANGES_START))
		return error_set(err, "its changes have been discarded or removed");
	if (fs_make_folders(copy, err) < 0 ||
	    copy_as_they_are(changes, kept, ARRAY_LEN(kept), copy, err) < 0)
		return -1;

	scoped_free char *link = path_join(changes, "shared");
	scoped_free char *shared = fs_read_link(AT_FDCWD, link);
	scoped_fd int dir = fs_open_folder(AT_FDCWD, copy);

	if (shared && symlinkat(shared, dir, "shared") < 0)
		return error_errno(err, "cannot write in %s", copy);
	return copy_as_they_are(from, (const char *[]){ FOLDER_WORK }, 1, to, err);
}
