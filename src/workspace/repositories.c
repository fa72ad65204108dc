#include "repositories.h"

#include <ctype.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/git/config.h"

#define MODULE_FOLDERS_MAX 20000

static void repository_free(struct repository *repository)
{
	free(repository->path);
	git_folders_free(&repository->runs);
	git_folders_free(&repository->users);
	git_refs_free(&repository->refs);
	buf_free(&repository->known);
	strv_free(&repository->lenders);
	strv_free(&repository->stashes);
	json_object_put(repository->branches);
}

void repositories_free(struct repositories *list)
{
	for (size_t i = 0; i < list->count; i++)
		repository_free(&list->items[i]);
	free(list->items);
	strv_free(&list->unreadable);
	*list = (struct repositories){ 0 };
}

int repository_open_stub(const struct repository *repository, struct git_stub *stub,
			 struct error *err)
{
	const char *users = repository->users.common, *runs = repository->runs.common;

	if (git_stub_open(stub, users ? users : runs, err) < 0 ||
	    (users && git_stub_borrow(stub, runs, err) < 0))
		return -1;
	strv_each(lender, &repository->lenders)
		if (git_stub_lend_objects(stub, lender, err) < 0)
			return -1;
	return 0;
}

/* ID for the first, and ID-NAME for the others. */
static void add_branch(json_object *branches, const char *id, const char *ref, const char *commit)
{
	bool is_stash = str_eq(ref, GIT_STASH);
	const char *ending = is_stash ? "stash" : ref + strlen(GIT_BRANCHES);
	bool is_first = !is_stash && json_object_object_length(branches) == 0;
	scoped_free char *name = is_first ? xstrdup(id) : xasprintf("%s-%.100s", id, ending);
	json_object_iter each;

	json_object_object_foreachC(branches, each)
		if (str_eq(json_object_get_string(each.val), commit))
			return;
	for (char *at = name; *at; at++)
		*at = isalnum((unsigned char)*at) || *at == '_' ? *at : '-';
	while (json_get_string(branches, name, NULL)) {
		scoped_free char *taken = name;

		name = xasprintf("%s_", taken);
	}
	json_set_string(branches, name, commit);
}

/* Says whether a commit that the run has at `ref` is its own. */
typedef bool own_fn(void *context, const char *ref, const char *commit);

static void name_branches(struct repository *repository, const char *id, own_fn *is_own,
			  void *context)
{
	const struct git_refs *refs = &repository->refs;
	json_object_iter each;

	repository->branches = json_object_new_object();
	repository->has_moved = refs->commit && is_own(context, NULL, refs->commit);
	if (repository->has_moved)
		json_set_string(repository->branches, id, refs->commit);
	for (int is_stash = 0; is_stash < 2; is_stash++)
		json_object_object_foreachC(refs->ids, each)
			if ((is_stash ? str_eq(each.key, GIT_STASH) :
					str_after(each.key, GIT_BRANCHES) != NULL) &&
			    is_own(context, each.key, json_object_get_string(each.val)))
				add_branch(repository->branches, id, each.key,
					   json_object_get_string(each.val));
}

static void add_excluded(struct buf *out, json_object *ids, const char *prefix)
{
	json_object_iter each;

	json_object_object_foreachC(ids, each)
		if (str_after(each.key, prefix) &&
		    !str_after(each.key, GIT_BRANCHES BRANCH_FOLDER "/"))
			buf_printf(out, "^%s\n", json_object_get_string(each.val));
}

static void add_ids(struct buf *out, const char *mark, const struct strv *ids)
{
	strv_each(id, ids)
		buf_printf(out, "%s%s\n", mark, id);
}

static int list_commits(const struct repository *repository, const char *words,
			const struct buf *range, struct buf *commits, struct error *err)
{
	scoped_git_stub struct git_stub stub = { 0 };
	scoped_tool struct tool git = { .input = range };

	if (repository_open_stub(repository, &stub, err) < 0)
		return -1;
	git_stub_tool(&stub, words, &git);
	return tool_run(&git, 0, commits, err);
}

/* What else may hold a commit of the run's: its tags, its older stashes, and other work trees. */
static void list_holders(struct repository *repository, const struct git_refs *users,
			 bool is_layered, struct buf *range)
{
	scoped_free char *folder = path_join(repository->runs.common, "worktrees");
	scoped_strv struct strv trees = { 0 };
	json_object_iter each;

	json_object_object_foreachC(repository->refs.ids, each) {
		const char *id = json_object_get_string(each.val);

		if (str_eq(id, json_get_string(users->ids, each.key, "")))
			continue;
		if (str_after(each.key, GIT_TAGS))
			buf_printf(range, "%s\n", id);
		if (str_eq(each.key, GIT_STASH))
			git_stashes_list(&repository->runs, is_layered ? &repository->users : NULL,
					 &repository->stashes);
	}
	if (repository->stashes.count > 1)
		add_ids(range, "", &repository->stashes);
	fs_list_folders(AT_FDCWD, folder, &trees);
	for (size_t i = 0; i < trees.count; i++) {
		scoped_free char *own = path_join(folder, trees.items[i]);
		struct git_folders tree = { own, repository->runs.common };
		scoped_free char *head = str_eq(own, repository->runs.own) ? NULL :
									     git_head_read(&tree);

		if (head && git_is_object_id(head))
			buf_printf(range, "%s\n", head);
	}
}

/* Each line is a commit and its parents, and children come first. */
static void name_tips(struct repository *repository, const char *id, char *lines)
{
	scoped_json json_object *parents = json_object_new_object();

	for (char *line; (line = strsep(&lines, "\n")) && *line;) {
		const char *commit = strsep(&line, " ");
		scoped_free char *name = xasprintf("%s-%.7s", id, commit);

		if (!json_get_bool(parents, commit))
			json_set_string(repository->branches, name, commit);
		for (const char *parent; (parent = strsep(&line, " "));)
			json_set_bool(parents, parent, true);
	}
}

/* Commits that are on none of the branches so far get one too. Git is asked only if there may be
 * any. */
static int name_branchless(struct repository *repository, const char *id,
			   const struct git_refs *users, bool is_layered, struct error *err)
{
	scoped_buf struct buf range = { 0 };
	scoped_buf struct buf commits = { 0 };
	scoped_strv struct strv theirs = { 0 };
	json_object_iter each;

	list_holders(repository, users, is_layered, &range);
	if (range.length == 0)
		return 0;
	buf_puts(&range, buf_text(&repository->known));
	add_excluded(&range, repository->refs.ids, "refs/remotes/");
	add_excluded(&range, repository->refs.ids, GIT_BRANCHES);
	json_object_object_foreachC(repository->branches, each)
		buf_printf(&range, "^%s\n", json_object_get_string(each.val));
	if (users->ids) {
		add_excluded(&range, users->ids, "");
		git_stashes_list(&repository->users, NULL, &theirs);
	}
	git_shallow_ends(repository->runs.common, &theirs);
	add_ids(&range, "^", &theirs);
	if (list_commits(repository, "rev-list --ignore-missing --topo-order --parents --stdin",
			 &range, &commits, err) < 0)
		return -1;
	name_tips(repository, id, commits.data);
	return 0;
}

/* The workspace's own is looked at every second, so git is not asked which commits are new. */
struct guess {
	const struct repository *repository;
	const struct git_refs *users;
	const char *start;
	int runs_git;
	bool has_packs;
};

/* Once the run has packed its objects, only its differing from the user's branch tells. */
static bool seems_own(void *context, const char *ref, const char *commit)
{
	const struct guess *guess = context;
	const char *name = ref ? ref : guess->repository->refs.branch;
	scoped_free char *object = xasprintf("objects/%.2s/%s", commit, commit + 2);

	if ((*guess->start && strstr(guess->repository->known.data, commit)) ||
	    (name && str_eq(commit, json_get_string(guess->users->ids, name, ""))))
		return false;
	return !ref || guess->has_packs || node_at(guess->runs_git, object).type == NODE_FILE;
}

static void keep_if_any(struct repositories *list, struct repository *repository)
{
	if (!repository->branches || json_object_object_length(repository->branches) == 0) {
		repository_free(repository);
		return;
	}
	list->items = xgrow(list->items, list->count, sizeof(*repository));
	list->items[list->count++] = *repository;
}

static int add_own(struct repositories *list, const struct changes *changes, struct error *err)
{
	const struct workspace *workspace = changes->workspace;
	const char *base = changes_base(changes);
	bool is_review = workspace->run->plan.mode == MODE_REVIEW;
	scoped_fd int runs_git = node_open_folder(workspace->dir, workspace->runs_git);
	scoped_fd int packs = node_open_folder(runs_git, "objects/pack");
	scoped_git_refs struct git_refs users = { 0 };
	scoped_strv struct strv packed = { 0 };

	if (runs_git < 0)
		return 0;

	struct repository repository = {
		xstrdup(""), .runs.common = path_join(workspace->path, workspace->runs_git),
		.users = { xstrdup(workspace->git.own), xstrdup(workspace->git.common) }
	};
	repository.runs.own =
		path_join(repository.runs.common,
			  is_review ? path_below(workspace->git.own, workspace->git.common) : "");
	fs_list_some(packs, ".", 1, &packed, NULL);
	if (workspace->commit)
		buf_printf(&repository.known, "^%s\n^%s\n", workspace->commit, base);

	struct guess guess = { &repository, &users, base ? base : "", runs_git, packed.count > 0 };
	int result = -1;

	if (git_refs_load(&repository.refs, &repository.runs, is_review ? &repository.users : NULL,
			  err) == 0 &&
	    git_refs_load(&users, &repository.users, NULL, err) == 0) {
		name_branches(&repository, workspace->run->id, seems_own, &guess);
		result = name_branchless(&repository, workspace->run->id, &users, is_review, err);
	}
	keep_if_any(list, &repository);
	return result;
}

static bool is_listed(void *commits, const char *ref, const char *commit)
{
	(void)ref;
	return strstr(buf_text(commits), commit) != NULL;
}

/* Those that a clone or a fetch brought are on a remote's branch, or end a shallow history. */
static int list_own_commits(const struct repository *repository, struct buf *commits,
			    struct error *err)
{
	scoped_buf struct buf range = { 0 };
	scoped_strv struct strv ends = { 0 };
	json_object_iter each;

	buf_append(&range, buf_text(&repository->known), repository->known.length);
	add_excluded(&range, repository->refs.ids, "refs/remotes/");
	git_shallow_ends(repository->runs.common, &ends);
	add_ids(&range, "^", &ends);
	json_object_object_foreachC(repository->refs.ids, each)
		buf_printf(&range, "%s\n", json_object_get_string(each.val));
	if (repository->refs.commit)
		buf_printf(&range, "%s\n", repository->refs.commit);
	return list_commits(repository, "rev-list --ignore-missing --stdin", &range, commits, err);
}

void repositories_leave_out(struct strv *lines, const char *path, const struct error *why)
{
	strv_printf(lines, "the commits in %.300s, which cannot be read: %s", *path ? path : ".",
		    why->text);
}

static int read_nested(struct repository *repository, const struct workspace *workspace,
		       struct error *err)
{
	const struct git_folders *users = &repository->users;
	bool is_layered = users->common && workspace->run->plan.mode == MODE_REVIEW;
	scoped_git_refs struct git_refs theirs = { 0 };
	scoped_buf struct buf commits = { 0 };

	if (git_refs_load(&repository->refs, &repository->runs, is_layered ? users : NULL, err) <
		    0 ||
	    (users->common && git_refs_load(&theirs, users, NULL, err) < 0))
		return -1;
	if (users->common)
		add_excluded(&repository->known, theirs.ids, "");
	if (theirs.commit && !theirs.branch)
		buf_printf(&repository->known, "^%s\n", theirs.commit);
	if (list_own_commits(repository, &commits, err) < 0)
		return -1;
	name_branches(repository, workspace->run->id, is_listed, &commits);
	return name_branchless(repository, workspace->run->id, &theirs, is_layered, err);
}

/* Takes over `users`. In review mode the run's folder is an upper layer on the user's. */
static void add_nested(struct repositories *list, const struct workspace *workspace,
		       const char *path, const char *runs, struct git_folders users)
{
	struct repository repository = { xstrdup(path),
					 { xstrdup(runs), xstrdup(runs) },
					 .users = users };
	struct error err;

	if (workspace->git.common) {
		strv_push(&repository.lenders, workspace->git.common);
		strv_adopt(&repository.lenders, path_join(workspace->path, workspace->runs_git));
	}
	if (read_nested(&repository, workspace, &err) < 0) {
		repositories_leave_out(&list->unreadable, path, &err);
		json_release(&repository.branches);
	}
	keep_if_any(list, &repository);
}

/* Only one that lies in the workspace, or in its repository, is taken for the user's. */
static struct git_folders find_users(const struct workspace *workspace, const char *path)
{
	const char *top = workspace->run->plan.workspace;
	scoped_free char *whole = path_join(top, path);
	struct git_folders found = node_at(workspace->host, path).type == NODE_FOLDER ?
					   git_folders_find(whole) :
					   (struct git_folders){ 0 };

	if (found.common && !path_within(found.common, top) &&
	    !(workspace->git.common && path_within(found.common, workspace->git.common)))
		git_folders_free(&found);
	return found;
}

/* Its settings name its work tree, from where the folder lies for the run. */
static void add_module(struct repositories *list, const struct workspace *workspace,
		       const char *runs, const char *name)
{
	const struct plan *plan = &workspace->run->plan;
	scoped_free char *users = path_join(workspace->git.common, name);
	scoped_free char *seen = plan->mode == MODE_REVIEW ?
					 xstrdup(users) :
					 xasprintf("%s/.git/%s", plan->workspace, name);
	scoped_free char *file = path_join(fs_has(runs, "config") ? runs : users, "config");
	scoped_git_config struct git_config config = { 0 };

	git_config_load(&config, file);

	const char *named = git_config_get(&config, "core", "worktree");
	scoped_free char *tree = path_absolute(seen, named ? named : "/");
	const char *path = path_below(tree, plan->workspace);
	scoped_fd int exact = fs_open_exact(users, O_PATH | O_DIRECTORY);

	if (!path || !*path || strcasestr(path, ".git/") ||
	    strcasecmp(path_base(path), ".git") == 0)
		path = name;
	if (exact >= 0 && fs_exists(exact, "HEAD"))
		add_nested(list, workspace, path, runs,
			   (struct git_folders){ xstrdup(users), xstrdup(users) });
	else
		add_nested(list, workspace, path, runs, find_users(workspace, path));
}

/* A submodule's name may hold slashes, and it may have submodules itself. */
static void add_modules(struct repositories *list, const struct workspace *workspace)
{
	static const char *const others[] = { "objects", "refs", "logs", "lfs", "hooks" };
	scoped_fd int git = fs_open_beneath(workspace->dir, workspace->runs_git,
					    O_PATH | O_DIRECTORY);
	scoped_strv struct strv folders = { 0 };

	strv_push(&folders, "modules");
	for (size_t i = 0; git >= 0 && i < MIN(folders.count, (size_t)MODULE_FOLDERS_MAX); i++) {
		scoped_fd int folder = fs_open_beneath(git, folders.items[i], O_PATH | O_DIRECTORY);
		scoped_free char *runs = xasprintf("%s/%s/%s", workspace->path, workspace->runs_git,
						   folders.items[i]);
		bool is_repository = i > 0 && node_at(folder, "objects").type == NODE_FOLDER;
		scoped_strv struct strv names = { 0 };

		if (is_repository)
			add_module(list, workspace, runs, folders.items[i]);
		fs_list_some(folder, ".", MODULE_FOLDERS_MAX, NULL, &names);
		strv_each(name, &names)
			if (!is_repository || STR_INDEX(others, name) < 0)
				strv_adopt(&folders, path_join(folders.items[i], name));
	}
}

int repositories_find(struct repositories *list, const struct changes *changes, struct error *err)
{
	const struct workspace *workspace = changes->workspace;

	if (workspace->git.common && add_own(list, changes, err) < 0)
		return -1;
	if (workspace->git.common)
		add_modules(list, workspace);
	strv_each(folder, &changes->git_folders) {
		scoped_free char *path = xstrndup(folder,
						  (size_t)MAX(path_base(folder) - folder - 1, 0));
		scoped_free char *runs = path_join(workspace->tree_path, folder);

		add_nested(list, workspace, path, runs, find_users(workspace, path));
	}
	return 0;
}
