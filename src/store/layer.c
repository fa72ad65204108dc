#include "paddock/store/layer.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/store/folder.h"

#define CURRENT "current"
#define NEXT_LINK "next"
#define LIST_FILE "packages.json"
#define HOLD_TRIES 10

static char *workspace_folder(const struct state *state, const char *workspace)
{
	scoped_free char *key = state_workspace_key(workspace);

	return xasprintf("%s/packages/%s", state->path, key);
}

char *layer_path(const struct state *state, const struct run *run)
{
	const struct plan *plan = &run->plan;
	char system[DIGEST_TEXT_SIZE] = "host";

	if (!plan->workspace)
		return path_join(run->dir, FOLDER_PACKAGES);
	if (plan->rootfs)
		digest_bytes(plan->rootfs, strlen(plan->rootfs), system);

	scoped_free char *folder = workspace_folder(state, plan->workspace);
	return xasprintf("%s/%.16s", folder, system);
}

/* Another run may replace it, and remove it, before we have the lock. */
int layer_hold(const char *layer, char **path)
{
	scoped_free char *link = path_join(layer, CURRENT);

	for (int tries = 0; tries < HOLD_TRIES; tries++) {
		scoped_free char *name = fs_read_link(AT_FDCWD, link);
		scoped_free char *whole = name ? path_join(layer, name) : NULL;
		scoped_fd int generation = whole ? open(whole, O_RDONLY | O_DIRECTORY | O_CLOEXEC) :
						   -1;

		if (!name)
			break;
		if (generation >= 0 && flock(generation, LOCK_SH | LOCK_NB) == 0 &&
		    fs_exists(generation, LIST_FILE)) {
			*path = TAKE(whole);
			return fd_take(&generation);
		}
	}
	return -1;
}

json_object *layer_read_list(int generation)
{
	scoped_free char *text = generation < 0 ?
					 NULL :
					 fs_read(generation, LIST_FILE, LAYER_LIST_MAX_BYTES);
	json_object *list = text ? json_parse_own(text, strlen(text), IGNORED) : NULL;

	return list ? list : json_object_new_object();
}

/* Returns the layer's folder, for the caller to own, who alone may change it until then. */
static int lock_layer(const char *layer, struct error *err)
{
	scoped_fd int dir = open(layer, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0 || flock(dir, LOCK_EX) < 0)
		return error_errno(err, "cannot lock %s", layer);
	return fd_take(&dir);
}

static int remove_unused(int layer, struct error *err)
{
	scoped_free char *current = fs_read_link(layer, CURRENT);
	scoped_strv struct strv names = { 0 };

	fs_list_folders(layer, ".", &names);
	strv_each(name, &names) {
		scoped_fd int generation = openat(layer, name,
						  O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		if (generation < 0 || (current && str_eq(name, current)) ||
		    flock(generation, LOCK_EX | LOCK_NB) < 0)
			continue;
		unlinkat(generation, LIST_FILE, 0);
		if (tree_remove(layer, name, err) < 0)
			return -1;
	}
	return 0;
}

/* Makes `name` in `to` a tree of hard links to that in `from`. Sets errno. */
static int link_tree(int from, int to, const char *name)
{
	scoped_fd int inner = openat(from, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	scoped_strv struct strv names = { 0 };

	if (inner < 0)
		return linkat(from, name, to, name, 0);

	scoped_fd int made = mkdirat(to, name, 0755) < 0 ? -1 : fs_open_folder(to, name);
	if (made < 0 || fs_list(inner, ".", &names) < 0)
		return -1;
	strv_each(each, &names)
		if (link_tree(inner, made, each) < 0)
			return -1;
	return 0;
}

static int make_generation(int layer, const char *name, layer_fill_fn *fill, const void *subject,
			   struct error *err)
{
	scoped_fd int last = fs_open_folder(layer, CURRENT);
	scoped_json json_object *list = layer_read_list(last);
	scoped_fd int made = fs_open_folder(layer, name);

	if ((last < 0 ? mkdirat(made, LAYER_FILES, 0755) : link_tree(last, made, LAYER_FILES)) < 0)
		return error_errno(err, "cannot add to the packages");

	scoped_fd int files = openat(made, LAYER_FILES, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fill(subject, files, list, err) < 0)
		return -1;

	size_t length;
	const char *text = json_exact(list, &length);
	if (length > LAYER_LIST_MAX_BYTES)
		return error_set(err, "the list of packages would have over 16M");
	if (fs_replace(made, LIST_FILE, text, length, err) < 0)
		return -1;
	unlinkat(layer, NEXT_LINK, 0);
	if (syncfs(files) < 0 || symlinkat(name, layer, NEXT_LINK) < 0 ||
	    renameat(layer, NEXT_LINK, layer, CURRENT) < 0)
		return error_errno(err, "cannot keep the packages");
	return 0;
}

/* No two generations ever have one name, so a run can tell by that whether it has the last. */
int layer_extend(const char *layer, layer_fill_fn *fill, const void *subject, struct error *err)
{
	scoped_fd int dir = fs_make_folders(layer, err) < 0 ? -1 : lock_layer(layer, err);
	scoped_free char *made = path_join(layer, "XXXXXX");

	if (dir < 0)
		return -1;
	if (!mkdtemp(made))
		return error_errno(err, "cannot add to the packages");

	int result = make_generation(dir, path_base(made), fill, subject, err);
	remove_unused(dir, IGNORED);
	return result;
}

static void list_layers(const char *folder, struct strv *layers)
{
	scoped_strv struct strv names = { 0 };

	fs_list_folders(AT_FDCWD, folder, &names);
	strv_sort(&names);
	strv_each(name, &names)
		strv_adopt(layers, path_join(folder, name));
}

static void add_packages(json_object *all, json_object *list)
{
	json_object *packages = json_part(list, "packages");
	scoped_strv struct strv names = { 0 };
	json_object_iter each;

	json_object_object_foreachC(packages, each)
		strv_push(&names, each.key);
	strv_sort(&names);
	strv_each(name, &names) {
		json_object *item = json_object_new_object();

		json_set_string(item, "name", name);
		json_set_string(item, "version",
				json_get_string(json_part(packages, name), "version", ""));
		json_set_string(item, "system", json_get_string(list, "system", ""));
		json_object_array_add(all, item);
	}
}

json_object *layers_list(const struct state *state, const char *workspace)
{
	scoped_free char *folder = workspace_folder(state, workspace);
	scoped_strv struct strv layers = { 0 };
	json_object *all = json_object_new_array();

	list_layers(folder, &layers);
	strv_each(layer, &layers) {
		scoped_free char *path = NULL;
		scoped_fd int generation = layer_hold(layer, &path);
		scoped_json json_object *list = layer_read_list(generation);

		add_packages(all, list);
	}
	return all;
}

static int tidy_workspace(const char *folder, bool clears, struct error *err)
{
	scoped_strv struct strv layers = { 0 };

	list_layers(folder, &layers);
	strv_each(layer, &layers) {
		scoped_fd int dir = lock_layer(layer, err);

		if (dir < 0)
			return -1;
		if (clears && unlinkat(dir, CURRENT, 0) < 0 && errno != ENOENT)
			return error_errno(err, "cannot clear %s", layer);
		if (remove_unused(dir, err) < 0)
			return -1;
	}
	return 0;
}

int layers_clear(const struct state *state, const char *workspace, struct error *err)
{
	scoped_free char *folder = workspace_folder(state, workspace);

	return tidy_workspace(folder, true, err);
}

int layers_sweep(const struct state *state, struct error *err)
{
	scoped_free char *top = path_join(state->path, "packages");
	scoped_strv struct strv workspaces = { 0 };

	list_layers(top, &workspaces);
	strv_each(folder, &workspaces)
		if (tidy_workspace(folder, false, err) < 0)
			return -1;
	return 0;
}
