#include "paddock/workspace/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/git/refs.h"
#include "paddock/git/tree.h"
#include "paddock/git/user.h"
#include "paddock/store/folder.h"
#include "paddock/workspace/base.h"
#include "paddock/workspace/checkout.h"
#include "paddock/workspace/node.h"

#define START_VERSION 1

static char *path_of(int dir)
{
	scoped_free char *link = xasprintf("/proc/self/fd/%d", dir);

	return fs_resolve(link);
}

/* A .git file is believed only if the folder that it names leads back. */
static void find_repository(struct workspace *workspace)
{
	const char *top = workspace->run->plan.workspace;
	scoped_free char *own = git_tree_folder(top);
	scoped_free char *common = own ? git_common_folder(own) : NULL;

	if (!own || (!path_within(own, top) && !git_folder_claims(own, top)) ||
	    (common && !path_within(own, common)) ||
	    (common && path_within(own, top) && !path_within(common, top)))
		return;
	workspace->common = xstrdup(common ? common : own);
	workspace->own = TAKE(own);
}

/* Git replaces its index and never rewrites it, so a second name keeps it at no cost. */
static void keep_index(const struct workspace *workspace)
{
	scoped_fd int own = fs_open_folder(AT_FDCWD, workspace->own);
	struct node index = node_at(own, "index");

	if (index.type == NODE_FILE && linkat(own, "index", workspace->dir, "git/index", 0) < 0)
		node_copy(&index, workspace->dir, "git/index");
}

static int save_start(const struct workspace *workspace, struct error *err)
{
	scoped_json json_object *start = json_object_new_object();
	size_t length;

	json_set_int(start, "v", START_VERSION);
	json_set_int(start, "sinceNs", workspace->since_ns);
	json_set_string(start, "commit", workspace->commit);
	json_set_string(start, "head", workspace->head);
	json_set_string(start, "common", workspace->common);
	json_set_string(start, "own", workspace->own);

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

static int cover(const struct workspace *workspace, const char *name, const char *line,
		 struct error *err)
{
	scoped_free char *place = workspace_runs_git(workspace);
	scoped_free char *path = path_join(place, name);
	scoped_free char *text = xasprintf("%s\n", line);
	scoped_fd int folder = fs_make_way(workspace->dir, path);

	return fs_replace(folder, path_base(path), text, strlen(text), err);
}

/* If the user's later commits showed through, the run's next one would take them back. */
static int hold_head(const struct workspace *workspace, struct error *err)
{
	const char *own = path_below(workspace->own, workspace->common);
	scoped_free char *head = *own ? path_join(own, "HEAD") : xstrdup("HEAD");

	if (!workspace->commit || !workspace->head || strstr(workspace->head, ".."))
		return 0;

	const char *branch = str_after(workspace->head, "ref: ");
	return cover(workspace, head, workspace->head, err) < 0 ? -1 :
	       branch ? cover(workspace, branch, workspace->commit, err) :
			0;
}

static int begin(struct workspace *workspace, int run_dir, struct error *err)
{
	const struct plan *plan = &workspace->run->plan;
	scoped_fd int host = fs_open_folder(AT_FDCWD, plan->workspace);
	struct node top = node_at(host, "");
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	workspace->since_ns = now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
	find_repository(workspace);
	if (workspace->own) {
		scoped_free char *file = path_join(workspace->own, "HEAD");

		workspace->head = fs_read_line(AT_FDCWD, file);
		workspace->commit = git_head_commit(plan->workspace);
	}
	/* After a discard, what was applied says nothing of a rerun's changes. */
	if (tree_remove(workspace->dir, "applied", err) < 0 || make_parts(workspace, err) < 0)
		return -1;
	if (plan->mode == MODE_WORKTREE)
		return checkout_make(workspace, run_dir, err);
	if (node_copy(&top, workspace->dir, "upper") < 0)
		return error_errno(err, "cannot create %s/upper", workspace->path);
	if (!workspace->own)
		return 0;
	keep_index(workspace);
	return hold_head(workspace, err);
}

/* The kernel takes a work folder only once, as it was told not to sync. */
static int renew_overlay(int dir, struct error *err)
{
	if (tree_remove(dir, "overlay", err) < 0)
		return -1;
	if (mkdirat(dir, "overlay", 0700) < 0 || mkdirat(dir, "overlay/upper", 0700) < 0 ||
	    mkdirat(dir, "overlay/repo", 0700) < 0)
		return error_errno(err, "cannot create the overlay's folders");
	return 0;
}

int workspace_create(const struct run *run, int run_dir, struct error *err)
{
	scoped_workspace struct workspace workspace = WORKSPACE_INIT;

	if (!plan_keeps_changes(&run->plan))
		return 0;
	mkdirat(run_dir, FOLDER_CHANGES, 0700);
	workspace.run = run;
	workspace.dir = fs_open_folder(run_dir, FOLDER_CHANGES);
	if (workspace.dir < 0)
		return error_errno(err, "cannot create a folder for the run's changes");
	workspace.path = path_of(workspace.dir);
	if (!fs_exists(workspace.dir, CHANGES_START) &&
	    (begin(&workspace, run_dir, err) < 0 || save_start(&workspace, err) < 0))
		return -1;
	return run->plan.mode == MODE_REVIEW ? renew_overlay(workspace.dir, err) : 0;
}

static int open_live(struct workspace *workspace, struct error *err)
{
	scoped_free char *path = path_for_temporary("paddock-diff");

	find_repository(workspace);
	if (!workspace->own || !workspace->run->start_commit)
		return error_set(err,
				 "the run wrote straight to %s, which %s, so nothing says what it "
				 "held; --mode review keeps a run's changes apart",
				 workspace->run->plan.workspace,
				 workspace->own ? "had no commit" : "is no git work tree");
	if (!mkdtemp(path))
		return error_errno(err, "cannot create %s", path);
	workspace->is_temporary = true;
	workspace->path = fs_resolve(path);
	workspace->dir = fs_open_folder(AT_FDCWD, path);
	workspace->tree = fd_dup(workspace->host);
	workspace->commit = xstrdup(workspace->run->start_commit);
	if (make_parts(workspace, err) < 0)
		return -1;
	keep_index(workspace);
	return 0;
}

static int open_kept(struct workspace *workspace, int run_dir, struct error *err)
{
	scoped_free char *text = fs_read(run_dir, FOLDER_CHANGES "/" CHANGES_START, MIB);

	if (!text)
		return error_errno(err, "cannot read the run's changes");

	scoped_json json_object *start = json_parse(text, strlen(text), err);
	if (!start || json_get_int(start, "v", 0) != START_VERSION)
		return error_set(err, "cannot read the run's changes: " CHANGES_START
				      " is damaged, or from a newer Paddock");
	workspace->since_ns = json_get_int(start, "sinceNs", 0);
	str_replace(&workspace->commit, json_get_string(start, "commit", NULL));
	str_replace(&workspace->head, json_get_string(start, "head", NULL));
	str_replace(&workspace->common, json_get_string(start, "common", NULL));
	str_replace(&workspace->own, json_get_string(start, "own", NULL));
	workspace->dir = fs_open_folder(run_dir, FOLDER_CHANGES);
	workspace->path = path_of(workspace->dir);
	workspace->tree = fs_open_folder(run_dir, workspace->run->plan.mode == MODE_REVIEW ?
							  FOLDER_CHANGES "/upper" :
							  FOLDER_WORK);
	return workspace->tree < 0 ? error_errno(err, "cannot open the run's changes") : 0;
}

int workspace_open(struct workspace *workspace, const struct run *run, int run_dir,
		   struct error *err)
{
	workspace->run = run;
	workspace->host = fs_open_exact(run->plan.workspace, O_RDONLY | O_DIRECTORY);
	if ((plan_keeps_changes(&run->plan) ? open_kept(workspace, run_dir, err) :
					      open_live(workspace, err)) < 0)
		return -1;
	workspace->tree_path = path_of(workspace->tree);
	workspace->base = fs_open_folder(workspace->dir, "base");
	return workspace->base < 0 ? error_errno(err, "cannot open %s/base", workspace->path) : 0;
}

void workspace_close(struct workspace *workspace)
{
	if (workspace->is_temporary)
		tree_remove(AT_FDCWD, workspace->path, &(struct error){ 0 });
	fd_close(&workspace->dir);
	fd_close(&workspace->host);
	fd_close(&workspace->tree);
	fd_close(&workspace->base);
	free(workspace->path);
	free(workspace->tree_path);
	free(workspace->commit);
	free(workspace->head);
	free(workspace->common);
	free(workspace->own);
}

int workspace_discard(int run_dir, struct error *err)
{
	static const char *const names[] = { CHANGES_START, CHANGES_PENDING, "upper", "overlay",
					     "repo",	    "base",	     "git",   BASE_DRAFT };
	scoped_fd int dir = fs_open_folder(run_dir, FOLDER_CHANGES);

	for (size_t i = 0; dir >= 0 && i < ARRAY_LEN(names); i++)
		if (tree_remove(dir, names[i], err) < 0)
			return -1;
	return tree_remove(run_dir, FOLDER_WORK, err);
}

void workspace_empower(void)
{
	static bool is_done;
	scoped_free char *user = xasprintf("%u %u 1", geteuid(), geteuid());
	scoped_free char *group = xasprintf("%u %u 1", getegid(), getegid());

	if (is_done || geteuid() == 0 || unshare(CLONE_NEWUSER) < 0)
		return;
	is_done = true;
	fs_write(AT_FDCWD, "/proc/self/setgroups", "deny");
	fs_write(AT_FDCWD, "/proc/self/uid_map", user);
	fs_write(AT_FDCWD, "/proc/self/gid_map", group);
}

char *workspace_runs_git(const struct workspace *workspace)
{
	const struct plan *plan = &workspace->run->plan;
	const char *below = plan->mode == MODE_REVIEW ?
				    path_below(workspace->common, plan->workspace) :
				    NULL;

	return below ? xasprintf("upper/%s", below) : xstrdup("repo");
}

/* Of the user's settings, only those that say how files are read. */
static void furnish_git(const struct workspace *workspace)
{
	static const char *const taken[][2] = { { "core", "autocrlf" },
						{ "core", "eol" },
						{ "core", "filemode" },
						{ "extensions", "objectformat" } };
	scoped_fd int common = fs_open_folder(AT_FDCWD, workspace->common);
	scoped_fd int git = fs_open_folder(workspace->dir, "git");
	scoped_free char *file = path_join(workspace->common, "config");
	scoped_free char *config_home = user_config_home();
	scoped_git_config struct git_config config = { 0 };
	scoped_buf struct buf text = { 0 };
	scoped_buf struct buf ignores = { 0 };
	scoped_free char *shallow = fs_read_beneath(common, "shallow", 16 * MIB);
	struct node excludes = node_at(common, "info/exclude");
	struct error ignored;

	git_config_load_user(&config);

	const char *named = git_config_get(&config, "core", "excludesfile");
	scoped_free char *global = user_expand(config_home, named ? named : "git/ignore");
	scoped_free char *patterns = fs_read(AT_FDCWD, global, MIB);

	buf_printf(&ignores, "%s\n", patterns ? patterns : "");
	node_read(&excludes, &ignores, MIB);
	git_config_load(&config, file);
	buf_puts(&text, "[core]\n\trepositoryformatversion = 1\n\tcommitGraph = "
			"false\n\tmultiPackIndex = false\n[pack]\n\tuseBitmaps = false\n");
	for (size_t i = 0; i < config.count; i++)
		for (size_t j = 0; j < ARRAY_LEN(taken); j++)
			if (git_setting_is(&config.settings[i], taken[j][0], taken[j][1]))
				git_setting_format(&text, &config.settings[i]);
	mkdirat(git, "refs", 0700);
	mkdirat(git, "info", 0700);
	if (shallow)
		fs_replace(git, "shallow", shallow, strlen(shallow), &ignored);
	fs_replace(git, "info/exclude", ignores.data, ignores.length, &ignored);
	fs_replace(git, "config", text.data, text.length, &ignored);
	fs_replace(git, "HEAD", "ref: refs/heads/none\n", strlen("ref: refs/heads/none\n"),
		   &ignored);
}

void workspace_git(const struct workspace *workspace, const char *tree, const char *words,
		   struct tool *tool)
{
	if (!fs_exists(workspace->dir, "git/HEAD"))
		furnish_git(workspace);
	strv_push(&tool->argv, "git");
	strv_split(&tool->argv, words, " ");
	strv_split(&tool->environment,
		   "GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null GIT_NO_REPLACE_OBJECTS=1 "
		   "GIT_ATTR_NOSYSTEM=1",
		   " ");
	strv_adopt(&tool->environment, xasprintf("GIT_DIR=%s/git", workspace->path));
	strv_adopt(&tool->environment,
		   xasprintf("GIT_OBJECT_DIRECTORY=%s/objects", workspace->common));
	strv_adopt(&tool->readable, path_join(workspace->common, "objects"));
	strv_adopt(&tool->writable, path_join(workspace->path, "git"));
	if (!tree)
		return;
	strv_adopt(&tool->environment, xasprintf("GIT_WORK_TREE=%s", tree));
	strv_push(&tool->readable, tree);
	tool->cwd = tree;
}
