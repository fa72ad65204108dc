#include "paddock/workspace/plumbing.h"

#include <unistd.h>

#include "packs.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/git/config.h"
#include "paddock/git/object.h"

static void learn_identity(struct plumbing *plumbing)
{
	scoped_free char *file = path_join(plumbing->workspace->git.common, "config");
	scoped_git_config struct git_config config = { 0 };

	git_config_load_user(&config);
	git_config_load_deep(&config, file);

	const char *name = git_config_get(&config, "user", "name");
	const char *email = git_config_get(&config, "user", "email");
	for (const char *const *role = WORDS("AUTHOR", "COMMITTER"); *role; role++) {
		strv_printf(&plumbing->identity, "GIT_%s_NAME=%s", *role,
			    name && *name ? name : "Paddock");
		strv_printf(&plumbing->identity, "GIT_%s_EMAIL=%s", *role, email ? email : "");
	}
}

/* Git LFS looks for its content beside the objects that are borrowed. */
static void lend_content(struct plumbing *plumbing, const char *folder)
{
	scoped_free char *content = path_join(folder, "lfs/objects");
	scoped_fd int dir = fs_open_exact(content, O_PATH | O_DIRECTORY);

	if (dir >= 0)
		strv_push(&plumbing->stub.readable, content);
}

/* Through links, which leave out its list of alternates: git would complain of those paths here. */
static int lend_runs_objects(struct plumbing *plumbing, struct error *err)
{
	scoped_free char *objects = path_join(plumbing->runs.common, "objects");
	scoped_free char *content = path_join(plumbing->runs.common, "lfs");
	scoped_free char *folder = path_join(plumbing->stub.path, "lent");
	scoped_free char *links = path_join(folder, "objects");
	scoped_fd int real = fs_open_exact(objects, O_PATH | O_DIRECTORY);

	if (real < 0)
		return 0;
	if (fs_make_folders(links, err) < 0)
		return -1;

	scoped_fd int dir = fs_open_folder(AT_FDCWD, links);
	for (int i = 0; i <= UINT8_MAX + 1; i++) {
		scoped_free char *name = i > UINT8_MAX ? xstrdup("pack") :
							 xasprintf("%02x", (unsigned)i);
		scoped_free char *target = path_join(objects, name);

		if (symlinkat(target, dir, name) < 0)
			return error_errno(err, "cannot write in %s", links);
	}
	if (symlinkat(content, dir, "../lfs") < 0)
		return error_errno(err, "cannot write in %s", folder);
	strv_push(&plumbing->stub.readable, objects);
	return git_stub_lend_objects(&plumbing->stub, folder, err);
}

int plumbing_open(struct plumbing *plumbing, const struct workspace *workspace, struct error *err)
{
	scoped_free char *landed = path_join(workspace->path, CHANGES_LANDED);
	struct git_stub *stub = &plumbing->stub;

	plumbing->workspace = workspace;
	plumbing->runs.common = path_join(workspace->path, workspace->runs_git);
	plumbing->runs.own = xstrdup(plumbing->runs.common);
	learn_identity(plumbing);
	if (git_stub_open(stub, workspace->git.common, err) < 0 ||
	    lend_runs_objects(plumbing, err) < 0 || git_stub_lend_objects(stub, landed, err) < 0)
		return -1;
	lend_content(plumbing, workspace->git.common);
	lend_content(plumbing, plumbing->runs.common);

	/* It has the user's settings on how files are read, and what they ignore. */
	scoped_fd int dir = fs_open_folder(AT_FDCWD, stub->path);
	struct node settings = node_at(workspace->dir, "git/config"),
		    ignores = node_at(workspace->dir, "git/info/exclude");
	if (unlinkat(dir, "config", 0) < 0 || node_copy(&settings, dir, "config") < 0 ||
	    mkdirat(dir, "info", 0700) < 0 || node_copy(&ignores, dir, "info/exclude") < 0 ||
	    mkdirat(dir, "empty", 0700) < 0)
		return error_errno(err, "cannot write in %s", stub->path);
	return 0;
}

void plumbing_close(struct plumbing *plumbing)
{
	git_stub_close(&plumbing->stub);
	git_folders_free(&plumbing->runs);
	strv_free(&plumbing->identity);
}

void plumbing_tool(const struct plumbing *plumbing, const char *tree, const char *words,
		   const char *const *more, struct tool *tool)
{
	scoped_free char *storage = path_join(plumbing->stub.path, "lfs");

	git_stub_tool(&plumbing->stub, words, tool);
	tool_add(tool, more);
	strv_extend(&tool->environment, &plumbing->identity);
	if (tree)
		git_tool_use_filters(tool, plumbing->workspace->git.common, storage, true);
	strv_adopt(&tool->readable, tree ? xstrdup(tree) : path_join(plumbing->stub.path, "empty"));
	tool->cwd = tool->readable.items[tool->readable.count - 1];
	strv_printf(&tool->environment, "GIT_WORK_TREE=%s", tool->cwd);
}

char *plumbing_ask(const struct plumbing *plumbing, const char *words, const char *const *more,
		   struct error *err)
{
	scoped_tool struct tool git = { 0 };

	plumbing_tool(plumbing, NULL, words, more, &git);
	return tool_ask(&git, err);
}

char *plumbing_feed(const struct plumbing *plumbing, const char *words, const struct buf *input,
		    struct error *err)
{
	scoped_tool struct tool git = { .input = input };

	plumbing_tool(plumbing, NULL, words, NULL, &git);
	return tool_ask(&git, err);
}

int plumbing_do(const struct plumbing *plumbing, const char *words, const char *const *more,
		struct error *err)
{
	scoped_free char *output = plumbing_ask(plumbing, words, more, err);

	return output ? 0 : -1;
}

bool plumbing_is_ancestor(const struct plumbing *plumbing, const char *one, const char *other)
{
	return str_eq(one, other) ||
	       plumbing_do(plumbing, "merge-base --is-ancestor", WORDS(one, other), IGNORED) == 0;
}

char *plumbing_tree_of(const struct plumbing *plumbing, const char *commit, struct error *err)
{
	scoped_free char *name = xasprintf("%s^{tree}", commit);

	return plumbing_ask(plumbing, "rev-parse --verify", WORDS(name), err);
}

char *plumbing_commit(const struct plumbing *plumbing, const char *tree, const char *const *parents,
		      const char *message, const char *date, struct error *err)
{
	scoped_buf struct buf text = { 0 };
	scoped_tool struct tool git = { .input = &text };

	buf_puts(&text, message);
	plumbing_tool(plumbing, NULL, "commit-tree", NULL, &git);
	strv_printf(&git.argv, "%s^{tree}", tree);
	for (; parents && *parents; parents++)
		tool_add(&git, WORDS("-p", *parents));
	if (date)
		strv_printf(&git.environment, "GIT_AUTHOR_DATE=%s", date);
	return tool_ask(&git, err);
}

/* A file that takes a folder's place is told of twice. */
static void join_sides(struct tree_changes *changes)
{
	size_t kept = 0;

	qsort(changes->items, changes->count, sizeof(struct tree_change), node_path_order);
	for (size_t i = 0; i < changes->count; i++) {
		struct tree_change *change = &changes->items[i],
				   *last = &changes->items[kept - (kept > 0)];

		if (kept == 0 || !str_eq(last->path, change->path)) {
			changes->items[kept++] = *change;
			continue;
		}
		last->modes[0] |= change->modes[0];
		last->modes[1] |= change->modes[1];
		if (change->modes[1])
			str_replace(&last->id, change->id);
		free(change->path);
		free(change->id);
	}
	changes->count = kept;
}

/* Git's checks of a tree come only as it is sent, and these paths are used before that. */
static bool is_fit(const char *path)
{
	scoped_free char *parted = xasprintf("/%s/", path);

	return !strstr(parted, "//") && !strstr(parted, "/./") && !strstr(parted, "/../") &&
	       !strcasestr(parted, "/.git/");
}

int plumbing_compare(const struct plumbing *plumbing, const char *one, const char *other,
		     struct tree_changes *changes, struct error *err)
{
	scoped_tool struct tool git = { 0 };
	scoped_buf struct buf output = { 0 };
	scoped_strv struct strv pieces = { 0 };

	plumbing_tool(plumbing, NULL, "diff-tree -r -t -z --no-renames --no-abbrev",
		      WORDS(one, other), &git);
	if (tool_run(&git, 0, &output, err) < 0)
		return -1;
	tool_split(&output, &pieces);
	for (size_t i = 0; i + 1 < pieces.count; i += 2) {
		scoped_strv struct strv fields = { 0 };

		strv_split(&fields, pieces.items[i], ": ");
		if (fields.count < 4 || !is_fit(pieces.items[i + 1]))
			return error_set(err, "a commit has a path that git forbids: %.300s",
					 pieces.items[i + 1]);
		changes->items = xgrow(changes->items, changes->count, sizeof(struct tree_change));
		changes->items[changes->count++] =
			(struct tree_change){ xstrdup(pieces.items[i + 1]),
					      { (unsigned)strtoul(fields.items[0], NULL, 8),
						(unsigned)strtoul(fields.items[1], NULL, 8) },
					      xstrdup(fields.items[3]) };
	}
	if (changes->count > 0)
		join_sides(changes);
	return 0;
}

void tree_changes_free(struct tree_changes *changes)
{
	for (size_t i = 0; i < changes->count; i++) {
		free(changes->items[i].path);
		free(changes->items[i].id);
	}
	free(changes->items);
	*changes = (struct tree_changes){ 0 };
}

int plumbing_write_files(const struct plumbing *plumbing, const char *tree,
			 const struct tree_changes *paths, const char *place, struct error *err)
{
	scoped_buf struct buf names = { 0 };
	scoped_tool struct tool git = { .input = &names, .fatal_words = "error: " };

	for (const struct tree_change *each = paths->items;
	     each && each < paths->items + paths->count; each++)
		if (git_mode_has_content(each->modes[0]) || git_mode_has_content(each->modes[1]))
			buf_append(&names, each->path, strlen(each->path) + 1);
	if (fs_make_folders(place, err) < 0 ||
	    plumbing_do(plumbing, "read-tree", WORDS(tree), err) < 0)
		return -1;
	plumbing_tool(plumbing, place, "checkout-index --quiet --stdin -z", NULL, &git);
	strv_push(&git.writable, place);
	return tool_run(&git, 1, NULL, err) < 0 ? -1 : fs_open_folder(AT_FDCWD, place);
}

/* Markers are labelled with the names that git is given, so each side gets a ref. */
static int name_side(const struct plumbing *plumbing, const char *name, const char *tree,
		     const char *root, struct error *err)
{
	scoped_free char *commit = plumbing_commit(plumbing, tree, WORDS(root), name, NULL, err);
	scoped_free char *ref = xasprintf("refs/heads/%s", name);

	return commit ? plumbing_do(plumbing, "update-ref", WORDS(ref, commit), err) : -1;
}

static void read_merged(const struct buf *output, struct merged *merged)
{
	scoped_strv struct strv pieces = { 0 };

	tool_split(output, &pieces);
	merged->tree = xstrdup(buf_text(output));
	for (size_t i = 1; i < pieces.count && strchr(pieces.items[i], '\t'); i++) {
		const char *path = strchr(pieces.items[i], '\t') + 1;

		if (!strv_contains(&merged->conflicts, path)) {
			strv_push(&merged->conflicts, path);
			buf_printf(&merged->stages, "0 %s\t%s%c", merged->tree, path, '\0');
		}
		buf_append(&merged->stages, pieces.items[i], strlen(pieces.items[i]) + 1);
	}
}

int plumbing_merge(const struct plumbing *plumbing, const char *base, const char *runs,
		   const char *users, struct merged *merged, struct error *err)
{
	scoped_tool struct tool git = { 0 };
	scoped_buf struct buf output = { 0 };

	if (str_eq(base, runs) || str_eq(base, users)) {
		merged->tree = plumbing_tree_of(plumbing, str_eq(base, runs) ? users : runs, err);
		return merged->tree ? 0 : -1;
	}

	scoped_free char *root = plumbing_commit(plumbing, base, NULL, "base", NULL, err);
	if (!root || name_side(plumbing, "this-task", runs, root, err) < 0 ||
	    name_side(plumbing, "upstream", users, root, err) < 0)
		return -1;
	plumbing_tool(plumbing, NULL, "merge-tree --write-tree --no-messages -z this-task upstream",
		      NULL, &git);
	git.is_users = true;
	if (tool_run(&git, 1, &output, err) < 0 || !git_is_object_id(buf_text(&output)))
		return error_context(err, "cannot merge, which needs git 2.38 or later");
	read_merged(&output, merged);
	return 0;
}

void merged_free(struct merged *merged)
{
	free(TAKE(merged->tree));
	strv_free(&merged->conflicts);
	buf_free(&merged->stages);
}

/* The user's repository must have all that the pack builds on. */
int plumbing_send(const struct plumbing *plumbing, const char *range, const char *folder,
		  struct error *err)
{
	bool is_users = str_eq(folder, plumbing->workspace->git.common);
	scoped_git_stub struct git_stub checked = { 0 };
	scoped_strv struct strv added = { 0 };
	scoped_buf struct buf input = { 0 };

	buf_puts(&input, range);
	if (git_stub_open(&checked, plumbing->workspace->git.common, err) < 0 ||
	    (!is_users && git_stub_lend_objects(&checked, plumbing->runs.common, err) < 0) ||
	    bring_pack(&plumbing->stub, &input, &checked, folder, &added, err) < 0 ||
	    (is_users && bring_lfs(plumbing->runs.common, folder, &added, err) < 0))
		return -1;
	return bring_lfs(plumbing->stub.path, folder, &added, err);
}
