#include "unpacked.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/sandbox/environment.h"

#define BYTES_MAX (16 * GIB)
#define ENTRIES_MAX 1000000
#define DEPTH_MAX 64
#define NAMED_MAX 10
#define ADDED_MAX ((size_t)300)
#define VERSION_MAX_BYTES 200

/* Each would put code or settings into every program, or into an agent's own process. */
static const char *const barred[] = { "/etc/ld.so.*",  "*/glibc-hwcaps",  "/etc/claude-code",
				      "/etc/codex",    "/etc/gemini-cli", "/etc/github-copilot",
				      "/etc/opencode", "/etc/qwen-code",  "/etc/gitconfig" };

struct copying {
	int system, layer;
	struct strv search_path;
	struct strv left_out;
	int64_t bytes, entries;
};

static void copying_free(struct copying *copying)
{
	fd_close(&copying->system);
	strv_free(&copying->search_path);
	strv_free(&copying->left_out);
}

static bool system_has(const struct copying *copying, const char *path)
{
	scoped_fd int entry = fs_open_in_root(copying->system, path, O_PATH | O_NOFOLLOW);

	return entry >= 0;
}

/* Where the system's links lead a folder, as from /lib to /usr/lib. The caller owns the result. */
static char *follow_links(const struct copying *copying, const char *path)
{
	scoped_fd int folder = fs_open_in_root(copying->system, path, O_PATH | O_DIRECTORY);
	char *real = folder < 0 ? NULL : fs_path_in_root(copying->system, folder);

	return real ? real : xstrdup(path);
}

/* Whether it could be found on PATH in the place of a program that the run has. */
static bool shadows_program(const struct copying *copying, const char *path)
{
	scoped_free char *folder = path_parent(path);
	bool is_past = false;

	strv_each(each, &copying->search_path) {
		scoped_free char *other = path_join(each, path_base(path));

		if (is_past && system_has(copying, other))
			return true;
		is_past |= str_eq(each, folder);
	}
	return false;
}

/* Node would find it before a module of the package that it lies in, which may be an agent. */
static bool is_in_systems_module(const struct copying *copying, const char *path)
{
	const char *start = strstr(path, "/node_modules/");
	const char *name = start ? start + strlen("/node_modules/") : NULL;
	const char *end = name && *name == '@' ? strchr(name, '/') : name;

	end = end ? strchr(end + 1, '/') : NULL;

	scoped_free char *module = end ? xstrndup(path, (size_t)(end - path)) : NULL;
	return module && system_has(copying, module);
}

static bool is_barred(const struct copying *copying, const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(barred); i++)
		if (fnmatch(barred[i], path, 0) == 0)
			return true;
	return is_in_systems_module(copying, path);
}

static bool is_shown(const char *path)
{
	for (const char *const *folder = system_folders; *folder; folder++)
		if (path_within(path, *folder) && !str_ends_in(*folder, "/store"))
			return true;
	return false;
}

/* An earlier generation has the same file, so it is replaced and not written. */
static int copy_file(struct copying *copying, int entry, const struct stat *info, const char *path,
		     struct error *err)
{
	scoped_fd int dir = fs_make_way(copying->layer, path + 1);
	scoped_free char *target = S_ISLNK(info->st_mode) ? fs_read_link(entry, "") : NULL;
	const char *name = path_base(path);

	if (dir >= 0 && tree_remove(dir, name, err) < 0)
		return -1;
	if (target)
		return symlinkat(target, dir, name) < 0 ? error_errno(err, "cannot keep %s", path) :
							  0;

	scoped_free char *again = xasprintf("/proc/self/fd/%d", entry);
	scoped_fd int from = open(again, O_RDONLY | O_CLOEXEC);
	scoped_fd int to = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (from < 0 || to < 0 || fd_copy_file(from, to) < 0 ||
	    fchmod(to, info->st_mode & 0100 ? 0755 : 0644) < 0 ||
	    futimens(to, (struct timespec[]){ info->st_mtim, info->st_mtim }) < 0)
		return error_errno(err, "cannot keep %s", path);
	return 0;
}

static int copy_folder(struct copying *copying, int from, const char *path, int depth,
		       struct error *err);

static int copy_entry(struct copying *copying, int entry, const char *named, int depth,
		      struct error *err)
{
	struct stat info;

	if (fstat(entry, &info) < 0)
		return error_errno(err, "cannot read %s", named);
	copying->bytes += S_ISREG(info.st_mode) ? MIN(info.st_size, BYTES_MAX + 1) : 0;
	if (++copying->entries > ENTRIES_MAX || copying->bytes > BYTES_MAX || depth > DEPTH_MAX)
		return error_set(err,
				 "one install can have 16G in a million files, 64 folders deep");

	bool is_folder = S_ISDIR(info.st_mode);
	scoped_free char *path = is_folder ? follow_links(copying, named) : xstrdup(named);
	bool is_fit = S_ISREG(info.st_mode) || S_ISLNK(info.st_mode);

	if (is_folder && !is_barred(copying, path))
		return copy_folder(copying, entry, path, depth + 1, err);
	if (system_has(copying, path) && !is_folder)
		return 0;
	if (is_fit && is_shown(path) && !is_barred(copying, path) &&
	    !shadows_program(copying, path))
		return copy_file(copying, entry, &info, path, err);
	if (copying->left_out.count < NAMED_MAX)
		strv_adopt(&copying->left_out, xstrndup(path, KIB));
	return 0;
}

static int copy_folder(struct copying *copying, int from, const char *path, int depth,
		       struct error *err)
{
	scoped_strv struct strv names = { 0 };

	if (fs_list_some(from, ".", ENTRIES_MAX + 1, &names, NULL) < 0)
		return error_errno(err, "cannot read %s", path);
	if (names.count == 0 && is_shown(path) && !system_has(copying, path)) {
		scoped_free char *within = path_join(path + 1, "any");
		scoped_fd int made = fs_make_way(copying->layer, within);
	}
	strv_each(name, &names) {
		scoped_free char *deeper = path_join(path, name);
		scoped_fd int entry = fs_open_beneath(from, name, O_PATH | O_NOFOLLOW);

		if (copy_entry(copying, entry, deeper, depth, err) < 0)
			return -1;
	}
	return 0;
}

static bool is_anothers(json_object *packages, const char *owner, const char *path)
{
	json_object_iter other;
	json_object *file;

	json_object_object_foreachC(packages, other)
		json_each(file, str_eq(other.key, owner) ?
					NULL :
					json_get(other.val, "files", json_type_array))
			if (str_eq(json_string(file, ""), path))
				return true;
	return false;
}

static void remove_older_versions(const struct copying *copying, json_object *kept,
				  json_object *coming)
{
	json_object_iter each;
	json_object *file;

	json_object_object_foreachC(coming, each)
		json_each(file, json_get(json_get(kept, each.key, json_type_object), "files",
					 json_type_array)) {
			scoped_free char *path = path_absolute("/", json_string(file, ""));
			scoped_free char *named = path_parent(path);
			scoped_free char *folder = follow_links(copying, named);
			scoped_fd int dir = fs_open_beneath(copying->layer, folder + 1,
							    O_PATH | O_DIRECTORY);

			if (!is_anothers(kept, each.key, path))
				unlinkat(dir, path_base(path), 0);
		}
}

static int add_to_list(const struct unpacked *unpacked, json_object *list, struct error *err)
{
	scoped_strv struct strv asked = { 0 };
	scoped_strv struct strv more = { 0 };
	scoped_strv struct strv added = { 0 };
	json_object_iter each;

	json_object_object_foreachC(json_part(unpacked->list, "packages"), each) {
		const char *version = json_get_string(each.val, "version", "");
		json_object *kept = json_part(json_part(list, "packages"), each.key);

		if (!plan_takes_package(each.key) || strlen(version) > VERSION_MAX_BYTES)
			return error_set(err, "\"%.80s\" is no package's name and version",
					 each.key);
		json_set_string(kept, "version", version);
		json_set_string(kept, "record", json_get_string(each.val, "record", ""));
		json_set(kept, "files",
			 json_object_get(json_get(each.val, "files", json_type_array)));
		if (added.count < ADDED_MAX)
			strv_push(&added, each.key);
	}
	json_get_strv(list, "asked", &asked);
	json_get_strv(unpacked->list, "asked", &more);
	strv_each(name, &more)
		if (asked.count < 10 * ADDED_MAX && plan_takes_package(name))
			strv_push_unique(&asked, name);
	json_set_strv(list, "asked", &asked);
	json_set_strv(unpacked->outcome, "added", &added);
	return 0;
}

int unpacked_add(const void *subject, int files, json_object *list, struct error *err)
{
	const struct unpacked *unpacked = subject;
	const struct plan *plan = unpacked->plan;
	scoped_free char *search_path = environment_search_path(plan);
	SCOPED(copying_free)
	struct copying copying = { fs_open_folder(AT_FDCWD, plan->rootfs ? plan->rootfs : "/"),
				   .layer = files };

	strv_split(&copying.search_path, search_path, ":");
	json_set_string(list, "system", plan->rootfs ? plan->rootfs : "host");
	json_set_string(list, "system", plan->image);
	remove_older_versions(&copying, json_part(list, "packages"),
			      json_part(unpacked->list, "packages"));
	if (add_to_list(unpacked, list, err) < 0 ||
	    copy_folder(&copying, unpacked->files, "/", 0, err) < 0)
		return -1;
	json_set_strv(unpacked->outcome, "leftOut", &copying.left_out);
	return 0;
}
