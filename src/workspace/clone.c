#include "clone.h"

#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/git/config.h"
#include "paddock/git/refs.h"
#include "paddock/git/stub.h"
#include "paddock/secrets/secrets.h"
#include "paddock/store/folder.h"

#define SUBMODULES_MAX 256

/* The caller owns the result; NULL if git fails. */
static char *ask(const struct git_stub *stub, const char *words, const char *commit,
		 const char *path)
{
	scoped_tool struct tool git = { 0 };
	scoped_buf struct buf output = { 0 };

	git_stub_tool(stub, words, &git);
	strv_printf(&git.argv, "%s:%s", commit, path);
	return tool_run(&git, 0, &output, IGNORED) < 0 ? NULL : buf_take(&output);
}

static bool is_plain_path(const char *path)
{
	scoped_free char *parted = xasprintf("/%s/", path);

	return !strstr(parted, "//") && !strstr(parted, "/./") && !strstr(parted, "/../") &&
	       !strcasestr(parted, "/.git/") && !strpbrk(path, "\\\n");
}

static bool has_commit(const char *common, const char *commit)
{
	scoped_git_stub struct git_stub stub = { 0 };
	scoped_free char *tree = git_stub_open(&stub, common, IGNORED) < 0 ?
					 NULL :
					 ask(&stub, "cat-file -t", commit, "");

	return tree != NULL;
}

static void submodule_free(struct submodule *submodule)
{
	free(submodule->path);
	free(submodule->folder);
	free(submodule->commit);
	git_folders_free(&submodule->users);
}

/* Only a repository that lies in the workspace, or in its git folder, is taken for the user's. */
static bool is_at_hand(struct submodule *submodule, const struct workspace *workspace)
{
	const char *top = workspace->run->plan.workspace;
	scoped_free char *whole = path_join(top, submodule->path);

	if (!submodule->commit || node_at(workspace->host, submodule->path).type != NODE_FOLDER)
		return false;
	submodule->commit[strcspn(submodule->commit, "\n")] = '\0';
	submodule->users = git_folders_find(whole);

	const char *common = submodule->users.common;
	return common && (path_within(common, top) || path_within(common, workspace->git.common)) &&
	       has_commit(common, submodule->commit);
}

static void add_declared(struct submodules *list, const struct workspace *workspace,
			 struct submodule above)
{
	scoped_free char *file = node_path_below(above.path, ".gitmodules");
	scoped_git_stub struct git_stub stub = { 0 };
	scoped_git_config struct git_config declared = { 0 };

	if (!fs_exists(workspace->host, file) ||
	    git_stub_open(&stub, above.users.common, IGNORED) < 0)
		return;

	scoped_free char *text = ask(&stub, "cat-file blob", above.commit, ".gitmodules");
	git_config_parse(&declared, text ? text : "");
	for (size_t i = 0; i < declared.count && list->count < SUBMODULES_MAX; i++) {
		const struct git_setting *setting = &declared.settings[i];

		if (!str_eq(setting->name, "path") || !setting->subsection || !setting->value ||
		    !is_plain_path(setting->value) || !is_plain_path(setting->subsection))
			continue;

		struct submodule found = { node_path_below(above.path, setting->value),
					   xasprintf("%s%smodules/%s", above.folder,
						     *above.folder ? "/" : "", setting->subsection),
					   .commit = ask(&stub, "rev-parse", above.commit,
							 setting->value) };
		if (!is_at_hand(&found, workspace)) {
			submodule_free(&found);
			continue;
		}
		list->items = xgrow(list->items, list->count, sizeof(found));
		list->items[list->count++] = found;
	}
}

void submodules_find(struct submodules *list, const struct workspace *workspace)
{
	char none[] = "";

	add_declared(list, workspace,
		     (struct submodule){ none, none, workspace->commit, workspace->git });
	for (size_t i = 0; i < list->count; i++)
		add_declared(list, workspace, list->items[i]);
}

void submodules_free(struct submodules *list)
{
	for (size_t i = 0; i < list->count; i++)
		submodule_free(&list->items[i]);
	free(list->items);
	*list = (struct submodules){ 0 };
}

/* What a git folder is made after. It borrows all. */
struct model {
	const struct git_folders *users;
	const char *head;
	const char *objects;   /* where the run finds the user's */
	const char *work_tree; /* of a submodule, as the run has it; or NULL */
};

static int write_config(const struct model *model, int common, int repo, struct error *err)
{
	scoped_free char *before = fs_read_beneath(common, "config", GIT_CONFIG_MAX_BYTES);
	scoped_free char *tree = model->work_tree ? xstrdup(model->work_tree) : NULL;
	scoped_git_config struct git_config config = { 0 };
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf text = { 0 };

	git_config_parse(&config, before ? before : "");
	for (size_t i = 0; i < config.count; i++)
		if (git_setting_suits_checkout(&config.settings[i]))
			git_setting_format(&text, &config.settings[i]);

	struct buf *shown = tree && secrets_find(&found, ".git/config", &text) ? &found.shown :
										 &text;
	if (tree)
		git_setting_format(shown, &(struct git_setting){ (char[]){ "core" }, NULL,
								 (char[]){ "worktree" }, tree });
	return fs_replace(repo, "config", buf_text(shown), shown->length, err);
}

/* The run's repository has its refs as files, which any git can read. */
static int unpack_tables(const struct git_folders *users, int repo, struct error *err)
{
	scoped_git_refs struct git_refs refs = { 0 };
	scoped_buf struct buf packed = { 0 };
	json_object_iter each;

	if (git_refs_load(&refs, users, NULL, err) < 0 || tree_remove(repo, "refs", err) < 0)
		return -1;
	json_object_object_foreachC(refs.ids, each)
		buf_printf(&packed, "%s %s\n", json_object_get_string(each.val), each.key);
	mkdirat(repo, "refs", 0755);
	return fs_replace(repo, "packed-refs", buf_text(&packed), packed.length, err);
}

/* Its branches are copies, so moving them moves nothing of the user's. */
static int make_repository(const struct model *model, int repo, struct error *err)
{
	static const char *const copied[] = { "refs", "packed-refs", "shallow", "hooks", "info" };
	const char *users = model->users->common;
	scoped_fd int common = fs_open_folder(AT_FDCWD, users);
	scoped_free char *head = xasprintf("%s\n", model->head);
	scoped_free char *borrowed = xasprintf("%s\n", model->objects);

	for (size_t i = 0; i < ARRAY_LEN(copied); i++) {
		scoped_free char *source = path_join(users, copied[i]);
		struct node part = node_at(common, copied[i]);

		if (part.type == NODE_LINK && str_eq(copied[i], "hooks"))
			node_copy(&part, repo, copied[i]);
		else if ((part.type == NODE_FILE || part.type == NODE_FOLDER) &&
			 tree_copy(source, repo, copied[i], err) < 0)
			return -1;
	}
	if (mkdirat(repo, "objects", 0755) < 0 || mkdirat(repo, "objects/info", 0755) < 0)
		return error_errno(err, "cannot create the run's repository");
	if (fs_replace(repo, "objects/info/alternates", borrowed, strlen(borrowed), err) < 0 ||
	    fs_replace(repo, "HEAD", head, strlen(head), err) < 0 ||
	    (git_has_reftable(users) && unpack_tables(model->users, repo, err) < 0))
		return -1;
	return write_config(model, common, repo, err);
}

/* Where the run finds a repository's objects. The caller owns the result. */
static char *locate_objects(const struct plan *plan, const char *common, const char *mounted)
{
	return plan_promises(plan)->mounts ? xstrdup(mounted) : path_join(common, "objects");
}

/* With no mounts a checkout moves with the run that has it, so the path starts at the git folder.
 */
static char *locate_tree(const struct plan *plan, const struct submodule *submodule)
{
	struct buf path = { 0 };

	if (plan_promises(plan)->mounts)
		return path_join(plan->workspace, submodule->path);
	for (const char *at = submodule->folder; at; at = strchr(at + 1, '/'))
		buf_puts(&path, "../");
	buf_printf(&path, "../../" FOLDER_WORK "/%s", submodule->path);
	return buf_take(&path);
}

static int make_module(const struct workspace *workspace, const struct submodule *submodule,
		       size_t number, struct error *err)
{
	scoped_free char *index = xasprintf("repo/%s/index", submodule->folder);
	scoped_free char *folder = xasprintf("%s/repo/%s", workspace->path, submodule->folder);
	scoped_free char *mounted = xasprintf(INSIDE_MODULES "/%zu/objects", number);
	scoped_free char *objects = locate_objects(&workspace->run->plan, submodule->users.common,
						   mounted);
	scoped_free char *tree = locate_tree(&workspace->run->plan, submodule);
	scoped_fd int repo = fs_open_making(workspace->dir, index, NULL);
	scoped_tool struct tool git = { 0 };

	workspace_git(workspace, folder, "read-tree", &git);
	strv_push(&git.argv, submodule->commit);
	strv_printf(&git.environment, "GIT_INDEX_FILE=%s/index", folder);
	strv_push(&git.writable, folder);
	if (make_repository(&(struct model){ &submodule->users, submodule->commit, objects, tree },
			    repo, err) < 0)
		return -1;
	return tool_run(&git, 0, NULL, err);
}

/* A fork starts on an earlier commit than the user's branch may have. */
static int move_head(const struct workspace *workspace, int repo, struct error *err)
{
	const char *branch = str_after(workspace->head, "ref: "), *path = branch ? branch : "HEAD";
	scoped_free char *line = xasprintf("%s\n", workspace->commit);
	scoped_fd int parent = fs_open_making(repo, path, NULL);

	return fs_replace(parent, path_base(path), line, strlen(line), err);
}

int clone_repositories(const struct workspace *workspace, const struct submodules *submodules,
		       struct error *err)
{
	scoped_free char *objects = locate_objects(&workspace->run->plan, workspace->git.common,
						   INSIDE_OBJECTS);
	const struct model own = { &workspace->git, workspace->head, .objects = objects };
	scoped_fd int repo = fs_open_folder(workspace->dir, "repo");

	if (make_repository(&own, repo, err) < 0 ||
	    (workspace->run->plan.fork.commit && move_head(workspace, repo, err) < 0))
		return -1;
	for (size_t i = 0; i < submodules->count; i++)
		if (make_module(workspace, &submodules->items[i], i, err) < 0)
			return error_context(err, "the submodule %s", submodules->items[i].path);
	return 0;
}
