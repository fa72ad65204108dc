#include "ignored.h"

#include <fnmatch.h>
#include <glob.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/files/overlay.h"
#include "paddock/git/stub.h"
#include "paddock/secrets/secrets.h"
#include "paddock/store/folder.h"
#include "paddock/store/worktree.h"

#define VIEWS_MAX 100
#define FILES_MAX 1000
#define ANY_NAME "paddock-any-name"

static bool is_settings(const char *path, const struct node *file)
{
	static const char *const others[] = { ".DS_Store", ".coverage*", "*cache*",
					      "*.log",	   "*.sw?",	 "*~",
					      "*.pid",	   "*history",	 "*.lock" };
	const char *name = path_base(path);

	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		if (fnmatch(others[i], name, 0) == 0)
			return false;
	return file->size <= (int64_t)SECRETS_FILE_MAX_BYTES &&
	       (*name == '.' || strstr(name, "local.") || strstr(name, ".local") ||
		strstr(name, "settings") || secrets_are_settings_in(path));
}

/* Python's goes by the times of the sources, and other work trees are other people's work. */
static bool is_of_use(const struct workspace *workspace, const char *path)
{
	static const char *const others[] = { "__pycache__", ".pytest_cache", "worktrees",
					      ".worktrees" };
	scoped_free char *git = path_join(path, ".git");

	return STR_INDEX(others, path_base(path)) < 0 &&
	       node_at(workspace->host, git).type != NODE_FILE;
}

static int ask_git(const struct git_stub *stub, const char *top, const char *words,
		   const struct buf *input, struct strv *paths, struct error *err)
{
	scoped_tool struct tool git = { .input = input, .cwd = top };
	scoped_buf struct buf output = { 0 };

	git_stub_tool(stub, words, &git);
	strv_printf(&git.environment, "GIT_WORK_TREE=%s", top);
	strv_push(&git.readable, top);
	if (tool_run(&git, 1, &output, err) < 0)
		return -1;
	tool_split(&output, paths);
	return 0;
}

/* Git also lists a folder that merely holds nothing else, so each is asked about a new name in it.
 */
static int list_ignored(const struct workspace *workspace, const char *below, struct strv *found,
			struct error *err)
{
	scoped_free char *top = path_join(workspace->run->plan.workspace, below);
	SCOPED(git_folders_free) struct git_folders git = git_folders_find(top);
	scoped_free char *excludes = path_join(workspace->path, "git/info");
	scoped_git_stub struct git_stub stub = { 0 };
	scoped_strv struct strv listed = { 0 };
	scoped_strv struct strv folders = { 0 };
	scoped_buf struct buf trials = { 0 };

	if (!git.own || git_stub_open(&stub, git.common, err) < 0)
		return git.own ? -1 : 0;

	scoped_fd int dir = fs_open_folder(AT_FDCWD, stub.path);
	workspace_keep_index(git.own, dir);
	if (tree_copy(excludes, dir, "info", err) < 0 ||
	    ask_git(&stub, top, "ls-files --others --ignored --exclude-standard --directory -z",
		    NULL, &listed, err) < 0)
		return -1;
	strv_each(each, &listed) {
		scoped_free char *path = node_path_below(below, each);
		struct node node = node_at(workspace->host, path);

		if (str_ends_in(each, "/"))
			buf_printf(&trials, "./%s" ANY_NAME "%c", each, '\0');
		else if (node_has_content(&node) && is_settings(path, &node))
			strv_push(found, path);
	}
	if (trials.length > 0 &&
	    ask_git(&stub, top, "check-ignore --no-index --stdin -z", &trials, &folders, err) < 0)
		return -1;
	strv_each(each, &folders) {
		each[strlen(each) - strlen("/" ANY_NAME)] = '\0';

		scoped_free char *path = node_path_below(below, each + strlen("./"));
		if (is_of_use(workspace, path))
			strv_push(found, path);
	}
	return 0;
}

/* One with no slash stands for a name at any depth, as it does for git. */
static bool matches(const char *written, const char *path)
{
	scoped_free char *pattern = xstrndup(written, strlen(written) - str_ends_in(written, "/"));

	return strchr(pattern, '/') ? fnmatch(pattern + (str_after(pattern, "./") ? 2 : 0), path,
					      FNM_PATHNAME | FNM_LEADING_DIR) == 0 :
				      fnmatch(pattern, path_base(path), 0) == 0;
}

static void follow_pattern(const char *pattern, struct strv *paths, struct strv *notices)
{
	SCOPED(globfree) glob_t found = { 0 };
	scoped_strv struct strv before = *paths;

	*paths = (struct strv){ 0 };
	strv_each(path, &before)
		if (*pattern != '!' || !matches(pattern + 1, path))
			strv_push(paths, path);
	if (*pattern != '!' && glob(pattern, 0, NULL, &found) != 0)
		strv_printf(notices, "task.bring names %s, which the workspace lacks", pattern);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		scoped_free char *whole = path_absolute("/", found.gl_pathv[i]);

		if (whole[1])
			strv_push(paths, whole + 1);
	}
}

static int search_all(const void *subject, struct message *result, struct error *err)
{
	const struct workspace *workspace = subject;
	const struct strv *patterns = &workspace->run->plan.tasking.bring;
	scoped_strv struct strv paths = { 0 };
	scoped_strv struct strv notices = { 0 };

	if (fchdir(workspace->host) < 0)
		return error_errno(err, "cannot enter the workspace");
	if (list_ignored(workspace, "", &paths, err) < 0)
		return -1;
	strv_each(path, &workspace->submodules)
		if (list_ignored(workspace, path, &paths, err) < 0)
			return -1;
	strv_each(pattern, patterns)
		follow_pattern(pattern, &paths, &notices);

	json_object *found = json_object_new_object();
	json_set_strv(found, "paths", &paths);
	json_set_strv(found, "notices", &notices);
	return chore_attach(result, found, err);
}

int ignored_start_search(struct awaited_chore *search, const struct workspace *workspace,
			 struct error *err)
{
	return chore_begin(search,
			   (struct chore_order){ search_all, workspace, { workspace->host } }, err);
}

bool ignored_can_view(const struct workspace *workspace, const char *folder)
{
	if (!plan_promises(&workspace->run->plan)->mounts)
		return false;

	scoped_free char *upper = path_join(workspace->path, "trial/upper");
	scoped_free char *scratch = path_join(workspace->path, "trial/scratch");
	int overlay = fs_make_folders(upper, IGNORED) < 0 || mkdir(scratch, 0700) < 0 ?
			      -1 :
			      overlay_mount(folder, NULL, upper, scratch, 0);
	bool is_mounted = overlay >= 0;

	fd_close(&overlay);
	tree_remove(workspace->dir, "trial", IGNORED);
	return is_mounted;
}

/* What an option names is shown as that says. */
static bool is_spoken_for(const struct plan *plan, const char *whole)
{
	scoped_free char *state = state_path();
	const struct strv *const lists[] = { &plan->read, &plan->write, &plan->hide };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		strv_each(named, lists[i]) {
			scoped_free char *real = fs_resolve(named);

			if (path_within(whole, real) && path_within(real, plan->workspace))
				return true;
		}
	}
	return path_within(state, whole) || path_within(whole, state) || strstr(whole, "/.git/") ||
	       str_ends_in(whole, "/.git");
}

static int make_at(int root, const char *path, const struct node *node)
{
	scoped_fd int parent = fs_open_making(root, path, NULL);

	return parent < 0 ? -1 : node_copy(node, parent, path_base(path));
}

/* The real text lies only in a stand-in's place, for a run that may read it. */
static int copy_file(const struct workspace *workspace, int top, const char *path, struct node file)
{
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf text = { 0 };

	if (file.type == NODE_FILE && secrets_may_be_in(path) &&
	    node_read(&file, &text, SECRETS_FILE_MAX_BYTES) == 0 &&
	    secrets_find(&found, path, &text))
		file = node_in_memory(&file, buf_text(&found.shown), found.shown.length);
	return make_at(workspace->base, path, &file) < 0 ? -1 : make_at(top, path, &file);
}

static int make_view(const struct workspace *workspace, int top, const char *path,
		     struct node folder)
{
	scoped_free char *upper = path_join(path_base(FOLDER_VIEWS), path);

	folder.mode |= 0700;
	return make_at(workspace->dir, upper, &folder) < 0 ? -1 : make_at(top, path, &folder);
}

static int shallowest_first(const void *one, const void *other)
{
	const char *paths[] = { *(char *const *)one, *(char *const *)other };
	int depths[2] = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		for (const char *at = paths[i]; *at; at++)
			depths[i] += *at == '/';
	return depths[0] != depths[1] ? depths[0] - depths[1] : strcmp(paths[0], paths[1]);
}

struct bringing {
	const struct workspace *workspace;
	int top;
	struct strv brought, views, left_out;
};

static int bring(struct bringing *bringing, const char *path)
{
	const struct workspace *workspace = bringing->workspace;
	scoped_free char *whole = path_join(workspace->run->plan.workspace, path);
	struct node users = node_at(workspace->host, path), runs = node_at(bringing->top, path);
	bool is_folder = users.type == NODE_FOLDER;

	if ((!is_folder && !node_has_content(&users)) || runs.type != NODE_ABSENT ||
	    runs.is_cut_off || path_within_any(path, &bringing->views) ||
	    is_spoken_for(&workspace->run->plan, whole))
		return 0;
	if (is_folder ? bringing->views.count == VIEWS_MAX || !ignored_can_view(workspace, whole) :
			bringing->brought.count >= FILES_MAX) {
		strv_push(&bringing->left_out, path);
		return 0;
	}
	strv_push(&bringing->brought, path);
	if (is_folder)
		strv_push(&bringing->views, path);
	return (is_folder ? make_view : copy_file)(workspace, bringing->top, path, users);
}

int ignored_bring(struct awaited_chore *search, const struct workspace *workspace, int top,
		  struct strv *notices, struct error *err)
{
	scoped_message struct message result = { 0 };
	scoped_json json_object *found = chore_await(search, 0, &result, err) < 0 ?
						 NULL :
						 chore_attachment(&result, err);
	struct bringing bringing = { workspace, .top = top };
	scoped_strv struct strv paths = { 0 };
	int outcome = 0;

	if (!found)
		strv_printf(notices, "the run goes without your ignored files: %s", err->text);
	json_get_strv(found, "notices", notices);
	json_get_strv(found, "paths", &paths);
	if (paths.count > 1)
		qsort((void *)paths.items, paths.count, sizeof(char *), shallowest_first);
	for (size_t i = 0; i < paths.count && outcome == 0; i++)
		if (bring(&bringing, paths.items[i]) < 0)
			outcome = error_errno(err,
					      "cannot give the run %s; --bring '!%s' leaves it out",
					      paths.items[i], paths.items[i]);
	if (bringing.left_out.count > 0)
		strv_printf(notices,
			    "the run goes without your %s%s: there are too many such, or no "
			    "overlay can "
			    "show it; --read shows one as it is",
			    bringing.left_out.items[0],
			    bringing.left_out.count > 1 ? " and others" : "");
	if (outcome == 0 && bringing.brought.count > 0)
		outcome = worktree_save_list(workspace->run_dir, FOLDER_BROUGHT, &bringing.brought,
					     err);
	strv_free(&bringing.brought);
	strv_free(&bringing.views);
	strv_free(&bringing.left_out);
	return outcome;
}
