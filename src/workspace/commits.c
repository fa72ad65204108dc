#include "paddock/workspace/commits.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/git/refs.h"
#include "paddock/model/risk.h"

#define BRANCHES_MAX 32
#define LISTED_MAX "200"
#define RISKY_MAX 10

static char *read_head(const struct workspace *workspace, int runs_git)
{
	const char *own = workspace->run->plan.mode == MODE_REVIEW ?
				  path_below(workspace->own, workspace->common) :
				  NULL;
	scoped_free char *file = own && *own ? path_join(own, "HEAD") : xstrdup("HEAD");
	scoped_free char *text = fs_read_beneath(runs_git, file, KIB);
	const char *head = text ? text : workspace->head ? workspace->head : "";

	return xstrndup(head, strcspn(head, "\n"));
}

/* Once the run has packed its objects, only its differing from the user's branch tells. */
static bool is_runs_own(int runs_git, const char *commit, const char *users, bool has_packs)
{
	scoped_free char *object = xasprintf("objects/%.2s/%s", commit, commit + 2);

	return !str_eq(commit, users) && (has_packs || node_at(runs_git, object).type == NODE_FILE);
}

static void add_other(json_object *found, const char *id, const char *branch, const char *commit)
{
	scoped_free char *name = json_object_object_length(found) || str_eq(branch, "stash") ?
					 xasprintf("%s-%.100s", id, branch) :
					 xstrdup(id);
	json_object_iter each;

	json_object_object_foreachC(found, each)
		if (str_eq(json_object_get_string(each.val), commit))
			return;
	for (char *at = name; *at; at++)
		*at = isalnum((unsigned char)*at) || *at == '_' ? *at : '-';
	while (json_get_string(found, name, NULL)) {
		scoped_free char *taken = name;

		name = xasprintf("%s_", taken);
	}
	if (json_object_object_length(found) < BRANCHES_MAX)
		json_set_string(found, name, commit);
}

/* Says whether the first that it has found is what the run had checked out. */
static bool find(const struct workspace *workspace, json_object *found)
{
	scoped_free char *place = workspace->common && !workspace->is_temporary ?
					  workspace_runs_git(workspace) :
					  NULL;
	scoped_fd int runs_git =
		place ? fs_open_beneath(workspace->dir, place, O_RDONLY | O_DIRECTORY) : -1;

	if (runs_git < 0)
		return false;

	scoped_fd int common = fs_open_folder(AT_FDCWD, workspace->common);
	scoped_fd int packs = fs_open_beneath(runs_git, "objects/pack", O_RDONLY | O_DIRECTORY);
	scoped_json json_object *branches = json_object_new_object();
	scoped_json json_object *users = json_object_new_object();
	scoped_free char *head = read_head(workspace, runs_git);
	const char *branch = str_after(head, "ref: refs/heads/");
	const char *start = workspace->commit ? workspace->commit : "";
	scoped_strv struct strv packed = { 0 };
	json_object_iter each;

	git_branches_load(runs_git, branches);
	git_branches_load(common, users);
	fs_list_some(packs, ".", 1, &packed, NULL);

	const char *tip = branch ? json_get_string(branches, branch, "") : head;
	bool has_moved = git_is_object_id(tip) && !str_eq(tip, start);
	if (has_moved)
		json_set_string(found, workspace->run->id, tip);
	json_object_object_foreachC(branches, each)
		if (!str_eq(json_object_get_string(each.val), start) &&
		    is_runs_own(runs_git, json_object_get_string(each.val),
				json_get_string(users, each.key, ""), packed.count > 0))
			add_other(found, workspace->run->id, each.key,
				  json_object_get_string(each.val));

	scoped_free char *stash = git_ref_read(runs_git, "refs/stash");
	scoped_free char *users_stash = git_ref_read(common, "refs/stash");
	if (stash && is_runs_own(runs_git, stash, users_stash ? users_stash : "", packed.count > 0))
		add_other(found, workspace->run->id, "stash", stash);
	return has_moved;
}

json_object *commits_find(const struct workspace *workspace)
{
	json_object *found = json_object_new_object();

	find(workspace, found);
	return found;
}

json_object *commits_find_pending(const struct changes *changes)
{
	scoped_json json_object *all = commits_find(changes->workspace);
	json_object *pending = json_object_new_object();
	json_object_iter each, brought;

	json_object_object_foreachC(all, each) {
		bool is_brought = false;

		json_object_object_foreachC(changes->ledger.branches, brought)
			is_brought |= json_object_equal(each.val, brought.val);
		if (!is_brought)
			json_set(pending, each.key, json_object_get(each.val));
	}
	return pending;
}

/* Git that also sees the run's objects, with the range of its commits on stdin. */
static void prepare(const struct workspace *workspace, json_object *branches, const char *words,
		    struct buf *range, struct tool *git)
{
	json_object_iter each;

	json_object_object_foreachC(branches, each)
		buf_printf(range, "%s\n", json_object_get_string(each.val));
	if (workspace->commit)
		buf_printf(range, "^%s\n", workspace->commit);
	workspace_git(workspace, NULL, words, git);
	git->input = range;
	if (workspace->is_temporary)
		return;

	scoped_free char *place = workspace_runs_git(workspace);
	scoped_free char *objects = xasprintf("%s/%s/objects", workspace->path, place);
	scoped_json json_object *quoted = json_object_new_string(objects);

	strv_adopt(&git->environment,
		   xasprintf("GIT_ALTERNATE_OBJECT_DIRECTORIES=%s", json_exact(quoted, NULL)));
	strv_push(&git->readable, workspace->path);
}

static json_object *commit_of(char *line)
{
	json_object *commit = json_object_new_object();

	json_set_string(commit, "commit", strsep(&line, " "));
	json_set(commit, "subject",
		 json_object_new_string_len(line ? line : "", (int)strnlen(line ? line : "", 500)));
	json_set(commit, "riskyFiles", json_object_new_array());
	return commit;
}

/* Adds those that `listed` lacks. Each is a line that starts with a slash, and then its files. */
static int list_branch(const struct workspace *workspace, const char *name, json_object *tip,
		       json_object *listed, struct error *err)
{
	scoped_json json_object *one = json_object_new_object();
	scoped_free char *branch = name ? xasprintf(BRANCH_FOLDER "/%s", name) : NULL;
	scoped_tool struct tool git = { 0 };
	scoped_buf struct buf range = { 0 };
	scoped_buf struct buf output = { 0 };
	scoped_strv struct strv lines = { 0 };
	json_object *risky = NULL;
	bool follows_commit = false;

	json_set(one, "tip", json_object_get(tip));
	prepare(workspace, one,
		"log --stdin --reverse -z --format=/%H%x20%s --name-only --no-renames "
		"--diff-merges=first-parent --max-count=" LISTED_MAX,
		&range, &git);
	if (tool_run(&git, 0, &output, err) < 0)
		return error_context(err, "cannot read the run's commits");
	tool_split(&output, &lines);
	for (size_t i = 0; i < lines.count; i++) {
		char *line = lines.items[i] + (follows_commit && lines.items[i][0] == '\n');

		follows_commit = *line == '/';
		if (*line != '/') {
			if (risky && json_count(risky) < RISKY_MAX && risk_of_path(line))
				json_object_array_add(risky, json_object_new_string(line));
			continue;
		}

		scoped_json json_object *commit = commit_of(line + 1);
		const char *id = json_get_string(commit, "commit", "");

		risky = NULL;
		if (json_get(listed, id, json_type_object))
			continue;
		json_set_string(commit, "branch", branch);
		json_set(listed, id, json_object_get(commit));
		risky = json_get(commit, "riskyFiles", json_type_array);
	}
	return 0;
}

json_object *commits_list(const struct workspace *workspace, struct error *err)
{
	scoped_json json_object *branches = json_object_new_object();
	scoped_json json_object *listed = json_object_new_object();
	bool has_own = find(workspace, branches) || workspace->is_temporary;
	scoped_free char *now = workspace->is_temporary ?
					git_head_commit(workspace->run->plan.workspace) :
					NULL;
	int in_patch = 0;
	json_object_iter each;

	json_set_string(branches, "now", now);
	json_object_object_foreachC(branches, each) {
		if (list_branch(workspace, now ? NULL : each.key, each.val, listed, err) < 0)
			return NULL;
		in_patch = has_own ? json_object_object_length(listed) : in_patch;
		has_own = false;
	}

	json_object *list = json_object_new_array();
	json_object_object_foreachC(listed, each) {
		json_set_bool(each.val, "checkedOut", in_patch-- > 0);
		json_object_array_add(list, json_object_get(each.val));
	}
	return list;
}

int commits_bring(const struct workspace *workspace, json_object *branches, struct error *err)
{
	scoped_tool struct tool packer = { 0 };
	scoped_tool struct tool checker = { 0 };
	scoped_buf struct buf range = { 0 };
	scoped_buf struct buf pack = { 0 };

	if (json_object_object_length(branches) == 0)
		return 0;
	prepare(workspace, branches, "pack-objects --revs --stdout --quiet", &range, &packer);
	workspace_git(workspace, NULL, "index-pack --strict --stdin", &checker);
	strv_adopt(&checker.writable, path_join(workspace->common, "objects/pack"));
	checker.input = &pack;
	if (tool_run(&packer, 0, &pack, err) == 0 && tool_run(&checker, 0, NULL, err) == 0)
		return 0;
	error_context(err, "cannot bring the run's commits, so nothing was changed");
	return error_advise(err, "naming a path, even \".\", applies the files alone");
}

static bool is_same(const char *one, const char *other)
{
	return one && other ? str_eq(one, other) : one == other;
}

int commits_check_branch(const char *common, const char *name, const char *from, const char *to,
			 struct error *err)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, common);
	scoped_json json_object *branches = json_object_new_object();
	scoped_free char *branch = xasprintf(BRANCH_FOLDER "/%s", name);

	git_branches_load(dir, branches);

	const char *now = json_get_string(branches, branch, NULL);
	if (to && json_get_string(branches, BRANCH_FOLDER, NULL))
		return error_set(err,
				 "your branch \"" BRANCH_FOLDER "\" is in the way of %s; rename it",
				 branch);
	return !now || is_same(now, from) || is_same(now, to) ?
		       0 :
		       error_set(err, "the branch %s has moved; rename it to keep it", branch);
}

static bool is_checked_out(int common, const char *name)
{
	scoped_free char *wanted = xasprintf("ref: refs/heads/" BRANCH_FOLDER "/%s", name);
	scoped_strv struct strv trees = { 0 };
	bool is_found = false;

	fs_list(common, "worktrees", &trees);
	for (size_t i = 0; i <= trees.count; i++) {
		scoped_free char *file = i < trees.count ?
						 xasprintf("worktrees/%s/HEAD", trees.items[i]) :
						 xstrdup("HEAD");
		scoped_free char *head = fs_read_line(common, file);

		is_found |= head && str_eq(head, wanted);
	}
	return is_found;
}

/* Written by hand, since git would run the repository's hooks. */
int commits_move_branch(const char *common, const char *name, const char *from, const char *to,
			struct error *err)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, common);
	scoped_fd int heads = fs_open_beneath(dir, "refs/heads", O_RDONLY | O_DIRECTORY);
	scoped_free char *lock = xasprintf("%s.lock", name);

	if (commits_check_branch(common, name, from, to, err) < 0)
		return -1;
	if (to)
		mkdirat(heads, BRANCH_FOLDER, 0777);

	scoped_fd int folder = fs_open_beneath(heads, BRANCH_FOLDER, O_RDONLY | O_DIRECTORY);
	unlinkat(folder, lock, 0);
	if (!to) {
		if (!is_checked_out(dir, name))
			unlinkat(folder, name, 0);
		return 0;
	}

	scoped_fd int file = openat(folder, lock, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (file < 0 || dprintf(file, "%s\n", to) < 0 || fsync(file) < 0 ||
	    renameat(folder, lock, folder, name) < 0)
		return error_errno(err, "cannot create the branch " BRANCH_FOLDER "/%s", name);
	return 0;
}
