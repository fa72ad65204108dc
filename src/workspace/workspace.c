#include "paddock/workspace/workspace.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/files/node.h"
#include "paddock/files/overlay.h"
#include "paddock/git/config.h"
#include "paddock/git/externals.h"
#include "paddock/git/refs.h"
#include "paddock/git/stub.h"
#include "paddock/store/folder.h"
#include "paddock/store/worktree.h"

#define START_VERSION 1

static const struct field start_fields[] = {
	FIELD(struct workspace, since_ns, "sinceNs"),
	FIELD(struct workspace, commit, "commit"),
	FIELD(struct workspace, head, "head"),
	FIELD(struct workspace, git.common, "common"),
	FIELD(struct workspace, git.own, "own"),
	FIELD(struct workspace, submodules, "submodules", .omit_empty = true),
	FIELDS_END,
};

static char *path_of(int dir)
{
	scoped_free char *link = xasprintf("/proc/self/fd/%d", dir);

	return fs_resolve(link);
}

/* Git replaces its index, and a split one's parts, and never rewrites them: a second name keeps
 * each at no cost. */
void workspace_keep_index(const char *path, int git)
{
	scoped_fd int own = fs_open_folder(AT_FDCWD, path);
	scoped_strv struct strv names = { 0 };

	fs_list(own, ".", &names);
	strv_each(name, &names) {
		bool is_index = str_eq(name, "index") || str_after(name, "sharedindex.");
		struct node file = is_index ? node_at(own, name) : (struct node){ 0 };

		if (file.type == NODE_FILE && linkat(own, name, git, name, 0) < 0)
			node_copy(&file, git, name);
	}
}

int workspace_save_start(const struct workspace *workspace, struct error *err)
{
	scoped_json json_object *start = json_object_new_object();
	size_t length;

	json_set_int(start, "v", START_VERSION);
	fields_write(start_fields, workspace, start);

	const char *text = json_exact(start, &length);
	return fs_replace(workspace->dir, CHANGES_START, text, length, err);
}

static int make_parts(const struct workspace *workspace, struct error *err)
{
	static const char *const names[] = { "base", "git", "repo" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (mkdirat(workspace->dir, names[i], 0700) < 0)
			return error_errno(err, "cannot create %s/%s", workspace->path, names[i]);
	return 0;
}

static char *find_runs_git(const struct workspace *workspace)
{
	const struct plan *plan = &workspace->run->plan;
	const char *below = path_below(workspace->git.common, plan->workspace);

	return below && plan->mode == MODE_REVIEW ? xasprintf("upper/%s", below) : xstrdup("repo");
}

int workspace_begin(struct workspace *workspace, struct error *err)
{
	const struct plan *plan = &workspace->run->plan;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	workspace->since_ns = time_ns(now);
	workspace->dir = fs_open_folder(workspace->run_dir, FOLDER_CHANGES);
	workspace->path = path_of(workspace->dir);
	workspace->host = fs_open_folder(AT_FDCWD, plan->workspace);
	workspace->git = git_folders_find(plan->workspace);
	if (workspace->git.own) {
		workspace->runs_git = find_runs_git(workspace);
		workspace->head = plan->fork.branch ?
					  xasprintf("ref: refs/heads/%s", plan->fork.branch) :
					  git_head_read(&workspace->git);
		workspace->commit = plan->fork.commit ? xstrdup(plan->fork.commit) :
							git_head_commit(plan->workspace);
	}
	/* After a discard, what was applied says nothing of a rerun's changes. */
	if (tree_remove(workspace->dir, "applied", err) < 0 || make_parts(workspace, err) < 0)
		return -1;
	workspace->base = fs_open_folder(workspace->dir, "base");
	return 0;
}

static int open_live(struct workspace *workspace, struct error *err)
{
	scoped_free char *path = path_for_temporary("paddock-diff");

	workspace->git = git_folders_find(workspace->run->plan.workspace);
	if (workspace->run->status.checkpoints == 0 &&
	    (!workspace->git.own || !workspace->run->start_commit))
		return error_set(
			err, "the run took no checkpoints, and %s %s, so nothing says what it held",
			workspace->run->plan.workspace,
			workspace->git.own ? "had no commit" : "is no git work tree");
	if (!mkdtemp(path))
		return error_errno(err, "cannot create %s", path);
	workspace->is_temporary = true;
	workspace->path = fs_resolve(path);
	workspace->dir = fs_open_folder(AT_FDCWD, path);
	workspace->tree = fd_dup(workspace->host);
	str_replace(&workspace->commit, workspace->run->start_commit);
	if (make_parts(workspace, err) < 0)
		return -1;

	scoped_fd int git = fs_open_folder(workspace->dir, "git");
	if (workspace->git.own)
		workspace_keep_index(workspace->git.own, git);
	return 0;
}

static int open_layers(struct workspace *workspace, struct error *err)
{
	int run_dir = workspace->run_dir;
	scoped_free char *shared = worktree_shared_path(run_dir);

	worktree_list_brought(run_dir, &workspace->brought);
	worktree_list_views(run_dir, &workspace->viewed);
	worktree_list_lenders(run_dir, &workspace->lenders);
	workspace->views = fs_open_folder(run_dir, FOLDER_VIEWS);
	if (!shared)
		return 0;
	workspace->between = fs_open_folder(run_dir, FOLDER_BETWEEN);
	workspace->shared = fs_open_folder(AT_FDCWD, shared);
	if (workspace->between >= 0 && workspace->shared >= 0)
		return 0;
	return error_set(err,
			 "the checkout that it shared is gone from the state folder; the files "
			 "that it changed are in %s/" FOLDER_WORK,
			 workspace->run->dir);
}

static int open_kept(struct workspace *workspace, struct error *err)
{
	int run_dir = workspace->run_dir;
	bool is_review = workspace->run->plan.mode == MODE_REVIEW;
	scoped_free char *text = fs_read(run_dir, FOLDER_CHANGES "/" CHANGES_START, MIB);

	if (!text)
		return error_errno(err, "cannot read the run's changes");

	scoped_json json_object *start = json_parse(text, strlen(text), err);
	if (!start || json_get_int(start, "v", 0) != START_VERSION)
		return error_set(err, "cannot read the run's changes: " CHANGES_START
				      " is damaged, or from a newer Paddock");
	fields_read(start_fields, workspace, start);
	workspace->dir = fs_open_folder(run_dir, FOLDER_CHANGES);
	workspace->path = path_of(workspace->dir);
	workspace->tree = fs_open_folder(run_dir, is_review ? FOLDER_UPPER : FOLDER_WORK);
	if (workspace->tree < 0)
		return error_errno(err, "cannot open the run's changes");
	return is_review ? 0 : open_layers(workspace, err);
}

int workspace_open(struct workspace *workspace, const struct run *run, int run_dir,
		   struct error *err)
{
	workspace->run = run;
	workspace->run_dir = run_dir;
	workspace->host = fs_open_exact(run->plan.workspace, O_RDONLY | O_DIRECTORY);
	if ((plan_keeps_changes(&run->plan) ? open_kept(workspace, err) :
					      open_live(workspace, err)) < 0)
		return -1;
	workspace->runs_git = workspace->git.common ? find_runs_git(workspace) : NULL;
	workspace->tree_path = path_of(workspace->tree);
	workspace->base = fs_open_folder(workspace->dir, "base");
	return workspace->base < 0 ? error_errno(err, "cannot open %s/base", workspace->path) : 0;
}

void workspace_close(struct workspace *workspace)
{
	if (workspace->is_temporary)
		tree_remove(AT_FDCWD, workspace->path, IGNORED);
	fd_close(&workspace->dir);
	fd_close(&workspace->host);
	fd_close(&workspace->tree);
	fd_close(&workspace->between);
	fd_close(&workspace->shared);
	fd_close(&workspace->views);
	fd_close(&workspace->base);
	strv_free(&workspace->brought);
	strv_free(&workspace->viewed);
	strv_free(&workspace->lenders);
	free(workspace->path);
	free(workspace->tree_path);
	free(workspace->runs_git);
	fields_free(start_fields, workspace);
}

struct node workspace_find(const struct workspace *workspace, const char *path)
{
	const int layers[] = { workspace->tree, workspace->between, workspace->shared };

	if (path_within_any(path, &workspace->viewed))
		return overlay_find(&workspace->views, 1, path);
	return overlay_find(layers, workspace->shared < 0 ? 1 : ARRAY_LEN(layers), path);
}

int workspace_discard(int run_dir, struct error *err)
{
	static const char *const names[] = { CHANGES_START, CHANGES_PENDING, "upper",	"overlay",
					     "repo",	    "base",	     "git",	BASE_DRAFT,
					     "brought",	    "views",	     "lenders", "between",
					     "shared",	    "synced",	     "landed" };
	scoped_fd int dir = fs_open_folder(run_dir, FOLDER_CHANGES);

	for (size_t i = 0; dir >= 0 && i < ARRAY_LEN(names); i++)
		if (tree_remove(dir, names[i], err) < 0)
			return -1;
	return tree_remove(run_dir, FOLDER_WORK, err);
}

/* Of the user's settings, only those that say how files are read. */
int workspace_make_git_folder(const struct workspace *workspace, struct error *err)
{
	static const char *const taken[] = { "autocrlf", "eol", "filemode" };
	static const char head[] = "ref: refs/heads/none\n";
	scoped_fd int common = fs_open_folder(AT_FDCWD, workspace->git.common);
	scoped_fd int git = fs_open_folder(workspace->dir, "git");
	scoped_free char *file = path_join(workspace->git.common, "config");
	scoped_free char *config_home = user_config_home();
	scoped_free char *settings = git_stub_settings(workspace->git.common);
	scoped_git_config struct git_config config = { 0 };
	scoped_buf struct buf text = { 0 };
	scoped_buf struct buf ignores = { 0 };
	scoped_free char *shallow = fs_read_beneath(common, "shallow", 16 * MIB);
	struct node excludes = node_at(common, "info/exclude");

	git_config_load_user(&config);

	const char *named = git_config_get(&config, "core", "excludesfile");
	scoped_free char *global = user_expand(config_home, named ? named : "git/ignore");
	scoped_free char *patterns = fs_read(AT_FDCWD, global, MIB);

	buf_printf(&ignores, "%s\n", patterns ? patterns : "");
	node_read(&excludes, &ignores, MIB);
	git_config_load(&config, file);
	buf_puts(&text, settings);
	for (size_t i = 0; i < config.count; i++)
		for (size_t j = 0; j < ARRAY_LEN(taken); j++)
			if (git_setting_is(&config.settings[i], "core", taken[j]))
				git_setting_format(&text, &config.settings[i]);
	if ((mkdirat(git, "refs", 0700) < 0 && errno != EEXIST) ||
	    (mkdirat(git, "info", 0700) < 0 && errno != EEXIST))
		return error_errno(err, "cannot write in %s/git", workspace->path);
	if ((shallow && fs_replace(git, "shallow", shallow, strlen(shallow), err) < 0) ||
	    fs_replace(git, "info/exclude", ignores.data, ignores.length, err) < 0 ||
	    fs_replace(git, "config", text.data, text.length, err) < 0)
		return -1;
	return fs_replace(git, "HEAD", head, strlen(head), err);
}

/* Its index has the submodules' files as the workspace's own. */
static void borrow_from_lenders(const struct workspace *workspace, struct tool *tool)
{
	scoped_buf struct buf list = { 0 };

	strv_each(lender, &workspace->lenders) {
		scoped_free char *objects = path_join(lender, "objects");
		scoped_json json_object *quoted = json_object_new_string(objects);

		buf_printf(&list, "%s%s", list.length ? ":" : "", json_exact(quoted, NULL));
		strv_push(&tool->readable, objects);
		git_list_stores(lender, &tool->readable);
	}
	if (list.length > 0)
		strv_printf(&tool->environment, "GIT_ALTERNATE_OBJECT_DIRECTORIES=%s", list.data);
}

void workspace_git(const struct workspace *workspace, const char *tree, const char *words,
		   struct tool *tool)
{
	scoped_free char *folder = path_join(workspace->path, "git");

	if (!fs_exists(workspace->dir, "git/HEAD"))
		workspace_make_git_folder(workspace, IGNORED);
	git_tool_begin(tool, folder, words);
	strv_printf(&tool->environment, "GIT_OBJECT_DIRECTORY=%s/objects", workspace->git.common);
	strv_adopt(&tool->readable, path_join(workspace->git.common, "objects"));
	git_list_stores(workspace->git.common, &tool->readable);
	borrow_from_lenders(workspace, tool);
	strv_printf(&tool->environment, "GIT_WORK_TREE=%s", tree);
	strv_push(&tool->readable, tree);
	tool->cwd = tree;
}

void workspace_git_filters(const struct workspace *workspace, const char *common, struct tool *tool)
{
	scoped_free char *stored = path_join(common, "lfs/objects");
	scoped_free char *key = state_workspace_key(common);
	scoped_free char *own = xasprintf("%s/git/lfs-%s", workspace->path, key);
	scoped_free char *link = path_join(own, "objects");

	git_tool_use_filters(tool, common, own, false);
	mkdir(own, 0700);
	if (fs_is_folder(stored) && (symlink(stored, link) == 0 || errno == EEXIST))
		strv_push(&tool->readable, stored);
}
