#include "hardlinks.h"

#include <stdio.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/files/steps.h"
#include "walk.h"

/* A folder with fewer names than this is looked through every time. */
#define STAMPED_LEAST_NAMES 2000
#define DEPTH_MAX 100

struct link {
	char *path;
	struct stat info;
};

struct links {
	struct link *items;
	size_t count;
	size_t names; /* that have been looked at */
};

static void add_if_shared(struct links *links, const char *folder, const char *name,
			  const struct stat *info)
{
	if (!S_ISREG(info->st_mode) || info->st_nlink < 2)
		return;
	links->items = xgrow(links->items, links->count, sizeof(struct link));
	links->items[links->count++] = (struct link){ path_join(folder, name), *info };
}

static void add_below(struct links *links, const char *path, int depth)
{
	scoped_fd int dir = depth < DEPTH_MAX ? fs_open_exact(path, O_RDONLY | O_DIRECTORY) : -1;
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv folders = { 0 };
	struct stat info;

	fs_list(dir, ".", &names);
	links->names += names.count;
	strv_each(name, &names) {
		if (fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		add_if_shared(links, path, name, &info);
		if (S_ISDIR(info.st_mode))
			strv_adopt(&folders, path_join(path, name));
	}
	fd_close(&dir);
	strv_each(folder, &folders)
		add_below(links, folder, depth + 1);
}

/* An install changes the folder of its package, which lies at the top, or in lib/python3.N. */
static int64_t stamp_of(const char *path)
{
	scoped_fd int dir = fs_open_exact(path, O_RDONLY | O_DIRECTORY);
	scoped_strv struct strv names = { 0 };
	int64_t latest = node_at(dir, "").changed_ns;
	struct stat info;

	fs_list(dir, ".", &names);
	strv_each(name, &names) {
		if (!str_eq(name, ".cache") && !str_after(name, ".vite") &&
		    fstatat(dir, name, &info, AT_SYMLINK_NOFOLLOW) == 0)
			latest = MAX(latest, time_ns(info.st_ctim));
		if (str_eq(name, "lib") || str_after(name, "python")) {
			scoped_free char *below = path_join(path, name);
			int64_t within = stamp_of(below);

			latest = MAX(latest, within);
		}
	}
	return latest;
}

/* A file that is written meanwhile stays as it is. */
static bool replace_by_copy(const struct link *link)
{
	const struct stat *info = &link->info;
	const char *name = path_base(link->path);
	scoped_free char *folder = path_parent(link->path);
	scoped_fd int dir = fs_open_exact(folder, O_RDONLY | O_DIRECTORY);
	scoped_fd int from = fs_open_beneath(dir, name, O_RDONLY | O_NONBLOCK);

	unlinkat(dir, STEP_DRAFT, 0);

	if (from < 0 || info->st_size > node_free_bytes(dir, 0) / 4)
		return false;

	scoped_fd int to = openat(dir, STEP_DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	bool is_done = to >= 0 && fd_copy_file(from, to) == 0 &&
		       (geteuid() != 0 || fchown(to, info->st_uid, info->st_gid) == 0) &&
		       fchmod(to, info->st_mode & 0777) == 0 &&
		       futimens(to, (struct timespec[]){ info->st_atim, info->st_mtim }) == 0 &&
		       node_at(dir, name).modified_ns == time_ns(info->st_mtim) &&
		       renameat(dir, STEP_DRAFT, dir, name) == 0;

	if (!is_done)
		unlinkat(dir, STEP_DRAFT, 0);
	return is_done;
}

static int by_file(const void *one, const void *other)
{
	const struct stat *first = &((const struct link *)one)->info,
			  *second = &((const struct link *)other)->info;

	if (first->st_dev != second->st_dev)
		return first->st_dev < second->st_dev ? -1 : 1;
	return (first->st_ino > second->st_ino) - (first->st_ino < second->st_ino);
}

static bool is_linked_by_store(int large, const struct stat *info)
{
	struct entry entry = { 0 };
	struct stat kept;

	entry_set_stat(&entry, info);

	scoped_free char *name = entry_large_name(&entry);
	return fstatat(large, name, &kept, 0) == 0 && kept.st_ino == info->st_ino;
}

/* A review run has a link to that, which is no news to the user. */
static bool is_gits_index(const char *path)
{
	return strstr(path, ".git/") &&
	       (str_ends_in(path, "/index") || strstr(path, "/sharedindex."));
}

/* A file whose names all lie in the workspace stays as it is. */
static int64_t copy_those_shared(struct links *links, int large, struct strv *still_shared)
{
	int64_t copies = 0;

	if (links->count > 1)
		qsort(links->items, links->count, sizeof(struct link), by_file);
	for (size_t first = 0, end = 0; first < links->count; first = end) {
		const struct stat *info = &links->items[first].info;

		while (end < links->count && by_file(&links->items[first], &links->items[end]) == 0)
			end++;
		if (end - first + is_linked_by_store(large, info) >= info->st_nlink)
			continue;
		for (size_t i = first; i < end; i++)
			if (replace_by_copy(&links->items[i]))
				copies += !is_gits_index(links->items[i].path);
			else
				strv_push(still_shared, links->items[i].path);
	}
	return copies;
}

int64_t hardlinks_unshare(const struct inventory *inventory, int large, json_object *stamps,
			  struct strv *still_shared)
{
	scoped_strv struct strv stamped = { 0 };
	size_t failures = still_shared->count;
	struct links links = { 0 };
	struct stat info;

	for (size_t i = 0; i < inventory->shared.count; i++)
		if (lstat(inventory->shared.items[i], &info) == 0)
			add_if_shared(&links, inventory->shared.items[i], "", &info);
	for (size_t i = 0; stamps && i < inventory->packages.count; i++) {
		const char *path = inventory->packages.items[i];
		int64_t stamp = json_get_int(stamps, path, 0);

		links.names = 0;
		if (!stamp || stamp != stamp_of(path))
			add_below(&links, path, 0);
		if (links.names >= STAMPED_LEAST_NAMES)
			strv_push(&stamped, path);
	}

	int64_t copies = copy_those_shared(&links, large, still_shared);
	for (size_t i = 0; i < stamped.count && still_shared->count == failures; i++)
		json_set_int(stamps, stamped.items[i], stamp_of(stamped.items[i]));
	for (size_t i = 0; i < links.count; i++)
		free(links.items[i].path);
	free(links.items);
	return copies;
}
