#include "paddock/workspace/shared.h"

#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/store/folder.h"

#define CHECKOUTS "checkouts"
#define GONE ".gone"

/* A layer of differences may have so many files, or a twentieth of all. */
#define DIFFERENCES_LEAST 500

int shared_open(struct shared_place *place, const struct workspace *workspace, const char *recipe,
		struct error *err)
{
	scoped_free char *runs = path_parent(workspace->run->dir);
	char hex[DIGEST_TEXT_SIZE];

	place->state = path_parent(runs);
	place->key = state_workspace_key(workspace->run->plan.workspace);
	digest_bytes(recipe, strlen(recipe), hex);
	str_copy(place->recipe, sizeof(place->recipe), hex);

	scoped_free char *path = xasprintf("%s/" CHECKOUTS "/%s", place->state, place->key);
	if (fs_make_folders(path, err) < 0)
		return -1;
	place->dir = fs_open_folder(AT_FDCWD, path);
	return place->dir < 0 || flock(place->dir, LOCK_EX) < 0 ?
		       error_errno(err, "cannot open %s", path) :
		       0;
}

void shared_close(struct shared_place *place)
{
	fd_close(&place->dir);
	free(place->state);
	free(place->key);
}

/* SIZE_MAX if that one will not do: attributes decide how files that are alike in git are written.
 */
static size_t count_differences(const struct workspace *workspace, const char *commit)
{
	scoped_tool struct tool git = { 0 };
	scoped_buf struct buf output = { 0 };
	scoped_strv struct strv paths = { 0 };

	if (str_eq(commit, workspace->commit))
		return 0;
	workspace_git(workspace, workspace->path, "diff-tree -r --name-only --no-renames -z", &git);
	strv_push(&git.argv, commit);
	strv_push(&git.argv, workspace->commit);
	if (tool_run(&git, 0, &output, IGNORED) < 0)
		return SIZE_MAX;
	tool_split(&output, &paths);
	strv_each(path, &paths)
		if (str_eq(path_base(path), ".gitattributes"))
			return SIZE_MAX;
	return paths.count;
}

bool shared_choose(struct shared_place *place, const struct workspace *workspace, size_t files)
{
	size_t fewest = MAX(files / 20, (size_t)DIFFERENCES_LEAST);
	scoped_strv struct strv names = { 0 };

	fs_list_folders(place->dir, ".", &names);
	strv_each(name, &names) {
		const char *rest = str_after(name, place->recipe);
		size_t count = rest && *rest && git_is_object_id(rest + 1) ?
				       count_differences(workspace, rest + 1) :
				       SIZE_MAX;

		if (count > fewest)
			continue;
		fewest = count;
		str_copy(place->commit, sizeof(place->commit), rest + 1);
	}
	return *place->commit;
}

/* A run's folder may be renamed, or hand its work on, while it is being looked for: so, twice. */
static void list_used(const char *state, struct strv *used)
{
	scoped_free char *runs = path_join(state, "runs");
	scoped_fd int dir = fs_open_folder(AT_FDCWD, runs);

	for (int pass = 0; pass < 2; pass++) {
		scoped_strv struct strv ids = { 0 };

		fs_list(dir, ".", &ids);
		strv_each(id, &ids) {
			scoped_free char *link = path_join(id, FOLDER_SHARED);
			scoped_free char *target = fs_read_link(dir, link);

			if (target)
				strv_push_unique(used, target);
		}
	}
}

static char *link_to(const char *key, const char *name)
{
	return xasprintf("../../../" CHECKOUTS "/%s/%s", key, name);
}

/* With the lock on `dir`. One loses its name first, so that half of it is never chosen. */
static int remove_unused(const char *state, const char *key, int dir, struct error *err)
{
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv used = { 0 };

	if (tree_remove(dir, GONE, err) < 0)
		return -1;
	fs_list(dir, ".", &names);
	if (names.count > 0)
		list_used(state, &used);
	strv_each(name, &names) {
		scoped_free char *target = link_to(key, name);

		if (!strv_contains(&used, target) && renameat(dir, name, dir, GONE) == 0 &&
		    tree_remove(dir, GONE, err) < 0)
			return -1;
	}
	return 0;
}

int shared_add(struct shared_place *place, const char *draft, const char *commit, struct error *err)
{
	scoped_free char *own = xasprintf("%s-%s", place->recipe, commit);

	remove_unused(place->state, place->key, place->dir, IGNORED);
	str_copy(place->commit, sizeof(place->commit), commit);
	if (syncfs(place->dir) < 0 || renameat(AT_FDCWD, draft, place->dir, own) < 0)
		return error_errno(err, "cannot keep the checkout for other runs");
	return 0;
}

int shared_use(const struct shared_place *place, const struct workspace *workspace,
	       struct error *err)
{
	scoped_free char *name = xasprintf("%s-%s", place->recipe, place->commit);
	scoped_free char *target = link_to(place->key, name);

	if (symlinkat(target, workspace->run_dir, FOLDER_SHARED) < 0)
		return error_errno(err, "cannot write in %s", workspace->path);
	return 0;
}

int shared_sweep(const char *state, struct error *err)
{
	scoped_free char *path = path_join(state, CHECKOUTS);
	scoped_fd int all = fs_open_folder(AT_FDCWD, path);
	scoped_strv struct strv keys = { 0 };

	fs_list_folders(all, ".", &keys);
	strv_each(key, &keys) {
		scoped_fd int dir = fs_open_folder(all, key);

		if (flock(dir, LOCK_EX | LOCK_NB) == 0 && remove_unused(state, key, dir, err) < 0)
			return -1;
	}
	return 0;
}
