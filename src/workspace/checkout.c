#include "checkout.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#include "clone.h"
#include "ignored.h"
#include "paddock/base/fs.h"
#include "paddock/base/mounttree.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/files/overlay.h"
#include "paddock/git/config.h"
#include "paddock/git/index.h"
#include "paddock/store/folder.h"
#include "paddock/store/worktree.h"
#include "paddock/workspace/shared.h"

/* Paddock's own index has the submodules' files, where the run's has only their commits. */
#define OWN_INDEX "git/index"
#define RUNS_INDEX "repo/index"

struct checkout {
	struct workspace *workspace;
	struct submodules submodules;
	char *work;
	int top; /* through which its files are given what else it starts with */
};

static void checkout_free(struct checkout *checkout)
{
	submodules_free(&checkout->submodules);
	free(checkout->work);
	fd_close(&checkout->top);
}

/* `words` end with `first` and `second`, each of which may be NULL. */
static int run_git(const struct checkout *checkout, const char *common, const char *words,
		   const char *first, const char *second, struct error *err)
{
	scoped_tool struct tool git = { 0 };

	workspace_git(checkout->workspace, checkout->work, words, &git);
	workspace_git_filters(checkout->workspace, common, &git);
	strv_push(&git.writable, checkout->work);
	strv_push(&git.argv, first);
	if (second)
		strv_push(&git.argv, second);
	return tool_run(&git, 0, NULL, err);
}

static int copy_index(int from_dir, const char *from, int to_dir, const char *to, struct error *err)
{
	struct node index = node_at(from_dir, from);

	return node_copy(&index, to_dir, to) < 0 ? error_errno(err, "cannot copy git's index") : 0;
}

static int write_submodule(const struct checkout *checkout, const struct submodule *submodule,
			   struct error *err)
{
	scoped_free char *prefix = xasprintf("--prefix=%s/", submodule->path);
	const char *common = submodule->users.common;
	scoped_buf struct buf pointer = { 0 };

	if (run_git(checkout, common, "update-index --force-remove --", submodule->path, NULL,
		    err) < 0 ||
	    run_git(checkout, common, "read-tree -u", prefix, submodule->commit, err) < 0)
		return error_context(err, "the submodule %s", submodule->path);
	buf_puts(&pointer, "gitdir: ../");
	for (const char *at = submodule->path; (at = strchr(at + 1, '/'));)
		buf_puts(&pointer, "../");
	buf_printf(&pointer, ".git/%s\n", submodule->folder);

	scoped_free char *file = path_join(submodule->path, ".git");
	scoped_fd int work = fs_open_folder(AT_FDCWD, checkout->work);
	scoped_fd int folder = fs_open_making(work, file, NULL);
	return fs_replace(folder, ".git", pointer.data, pointer.length, err);
}

/* Writes all the files into work/, and both indexes. */
static int write_files(struct checkout *checkout, struct error *err)
{
	const struct workspace *workspace = checkout->workspace;

	if (run_git(checkout, workspace->git.common, "read-tree --reset -u", workspace->commit,
		    NULL, err) < 0 ||
	    copy_index(workspace->dir, OWN_INDEX, workspace->dir, RUNS_INDEX, err) < 0)
		return -1;
	for (size_t i = 0; i < checkout->submodules.count; i++)
		if (write_submodule(checkout, &checkout->submodules.items[i], err) < 0)
			return -1;
	checkout->top = fs_open_folder(AT_FDCWD, checkout->work);

	int made = plan_promises(&workspace->run->plan)->mounts ?
			   mkdirat(checkout->top, ".git", 0755) :
			   symlinkat("../" FOLDER_REPO, checkout->top, ".git");
	return made < 0 ? error_errno(err, "cannot create .git") : 0;
}

/* Makes what write_files() has written a shared checkout. */
static int hand_over(struct checkout *checkout, struct shared_place *place, struct error *err)
{
	const struct workspace *workspace = checkout->workspace;
	scoped_fd int draft = fs_open_making(workspace->dir, "draft/tree", NULL);

	fd_close(&checkout->top);
	if (renameat(workspace->run_dir, FOLDER_WORK, draft, "tree") < 0 ||
	    renameat(workspace->dir, OWN_INDEX, draft, "index") < 0 ||
	    renameat(workspace->dir, RUNS_INDEX, draft, "runs-index") < 0 ||
	    mkdirat(workspace->run_dir, FOLDER_WORK, 0755) < 0)
		return error_errno(err, "cannot keep the checkout for other runs");

	scoped_free char *path = path_join(workspace->path, "draft");
	return shared_add(place, path, workspace->commit, err);
}

/* Git brings the files to the run's commit through an overlay, which leaves a layer that does so.
 */
static int write_between(struct checkout *checkout, const char *from, struct error *err)
{
	const struct workspace *workspace = checkout->workspace;
	scoped_free char *between = path_join(workspace->path, "between");
	scoped_free char *scratch = path_join(workspace->path, "overlay");
	scoped_fd int shared = fs_open_folder(workspace->dir, "shared");

	if (copy_index(shared, "index", workspace->dir, OWN_INDEX, err) < 0)
		return -1;
	if (mkdir(between, 0755) < 0 || mkdir(scratch, 0700) < 0)
		return error_errno(err, "cannot create %s", between);

	scoped_free char *lower = worktree_shared_path(workspace->run_dir);
	scoped_fd int overlay = overlay_mount(lower, NULL, between, scratch, 0);
	scoped_fd int place = fs_open_folder(AT_FDCWD, checkout->work);
	if (tree_attach(overlay, place, "") < 0)
		return error_errno(err, "cannot mount the shared checkout");
	checkout->top = fs_open_folder(AT_FDCWD, checkout->work);

	bool has_moved = !str_eq(from, workspace->commit);
	if (has_moved && run_git(checkout, workspace->git.common, "read-tree -m -u", from,
				 workspace->commit, err) < 0)
		return -1;
	if (checkout->submodules.count == 0)
		return copy_index(workspace->dir, OWN_INDEX, workspace->dir, RUNS_INDEX, err);
	if (copy_index(shared, "runs-index", workspace->dir, RUNS_INDEX, err) < 0)
		return -1;

	scoped_tool struct tool git = { 0 };
	workspace_git(workspace, checkout->work, "read-tree -m -i", &git);
	strv_printf(&git.environment, "GIT_INDEX_FILE=%s/" RUNS_INDEX, workspace->path);
	strv_adopt(&git.writable, path_join(workspace->path, "repo"));
	strv_push(&git.argv, from);
	strv_push(&git.argv, workspace->commit);
	return has_moved ? tool_run(&git, 0, NULL, err) : 0;
}

/* All but the commit that decides what is written. The caller owns it. */
static char *describe_recipe(const struct checkout *checkout)
{
	static const char *const sections[] = { "filter", "core", "lfs" };
	const struct workspace *workspace = checkout->workspace;
	scoped_free char *file = path_join(workspace->git.common, "config");
	scoped_git_config struct git_config config = { 0 };
	struct buf recipe = { 0 };
	mode_t mask = umask(0);

	umask(mask);
	buf_printf(&recipe, "%o\n", mask);
	git_config_load_user(&config);
	git_config_load(&config, file);
	for (size_t i = 0; i < config.count; i++)
		if (STR_INDEX(sections, config.settings[i].section) >= 0)
			git_setting_format(&recipe, &config.settings[i]);
	for (size_t i = 0; i < checkout->submodules.count; i++)
		buf_printf(&recipe, "%s %s %s\n", checkout->submodules.items[i].commit,
			   checkout->submodules.items[i].folder,
			   checkout->submodules.items[i].path);
	return buf_take(&recipe);
}

static int write_layers(struct checkout *checkout, size_t files, struct error *err)
{
	const struct workspace *workspace = checkout->workspace;
	scoped_free char *recipe = describe_recipe(checkout);
	scoped_shared_place struct shared_place place = { .dir = -1 };

	if (shared_open(&place, workspace, recipe, err) < 0)
		return -1;
	if (!shared_choose(&place, workspace, files) &&
	    (write_files(checkout, err) < 0 || hand_over(checkout, &place, err) < 0))
		return -1;
	if (shared_use(&place, workspace, err) < 0)
		return -1;
	fd_close(&place.dir);
	return write_between(checkout, place.commit, err);
}

/* The state folder's file system may be one that an overlay cannot write to. */
static bool can_mount(const struct workspace *workspace)
{
	scoped_free char *lower = path_join(workspace->path, "base");

	node_override_modes();
	return unshare(CLONE_NEWNS) == 0 &&
	       mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
	       ignored_can_view(workspace, lower);
}

static int list_submodules(struct checkout *checkout, struct error *err)
{
	struct workspace *workspace = checkout->workspace;

	submodules_find(&checkout->submodules, workspace);
	for (size_t i = 0; i < checkout->submodules.count; i++) {
		strv_push(&workspace->submodules, checkout->submodules.items[i].path);
		strv_push(&workspace->lenders, checkout->submodules.items[i].users.common);
	}
	return workspace->lenders.count == 0 ?
		       0 :
		       worktree_save_list(workspace->run_dir, FOLDER_LENDERS, &workspace->lenders,
					  err);
}

int checkout_make(struct workspace *workspace, struct strv *notices, struct error *err)
{
	const struct plan *plan = &workspace->run->plan;
	scoped_free char *run_path = path_parent(workspace->path);
	SCOPED(checkout_free)
	struct checkout checkout = { workspace, .work = path_join(run_path, FOLDER_WORK),
				     .top = -1 };
	SCOPED(chore_abandon) struct awaited_chore search = { 0 };

	if (!workspace->commit || !workspace->head)
		return error_set(err,
				 "worktree mode checks out a commit, and %s %s; --mode review "
				 "works in any folder",
				 plan->workspace,
				 workspace->git.own ? "has none that can be read" :
						      "is not the top of a git work tree");
	if (mkdir(checkout.work, 0755) < 0)
		return error_errno(err, "cannot create %s", checkout.work);
	if (workspace_make_git_folder(workspace, err) < 0 || list_submodules(&checkout, err) < 0 ||
	    ignored_start_search(&search, workspace, err) < 0)
		return -1;

	size_t files = git_index_count(workspace->git.own);
	bool has_overlays = plan_promises(plan)->mounts && can_mount(workspace);
	if ((has_overlays && (int64_t)files >= plan_shares_from(plan) ?
		     write_layers(&checkout, files, err) :
		     write_files(&checkout, err)) < 0)
		return error_context(err, "cannot check out %.12s", workspace->commit);
	if (clone_repositories(workspace, &checkout.submodules, err) < 0)
		return -1;
	return ignored_bring(&search, workspace, checkout.top, notices, err);
}
