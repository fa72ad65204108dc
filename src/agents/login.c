#include "paddock/agents/login.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"

#define LOGIN_MAX_BYTES (256 * KIB)

static json_object *files_of(const struct plan *plan)
{
	return json_get(json_get(plan->profile, "login", json_type_object), "files",
			json_type_array);
}

static char *folder_of(const struct state *state, const struct plan *plan)
{
	return xasprintf("%s/logins/%s", state->path, plan->agent);
}

/* In nanoseconds; 0 unless it is a plain file. */
static int64_t changed_at(int dir, const char *name)
{
	scoped_fd int file = fs_open_beneath(dir, name, O_PATH);
	struct stat info;

	if (file < 0 || fstat(file, &info) < 0 || !S_ISREG(info.st_mode) ||
	    info.st_mtim.tv_sec >= INT64_MAX / 1000000000)
		return 0;
	return MAX(info.st_mtim.tv_sec, 0) * INT64_C(1000000000) + info.st_mtim.tv_nsec;
}

static void put(int root, const char *name, const char *text, int64_t at_ns)
{
	scoped_fd int dir = fs_make_way(root, name);
	const struct timespec at = { at_ns / 1000000000, at_ns % 1000000000 };

	if (dir >= 0 &&
	    fs_replace(dir, path_base(name), text, strlen(text), &(struct error){ 0 }) == 0)
		utimensat(dir, path_base(name), (struct timespec[]){ at, at }, AT_SYMLINK_NOFOLLOW);
}

/* Not half written, not logged out, and with no value that starts with "!", which pi would run. */
static bool is_refresh(const char *text, const char *before)
{
	struct error broken;
	scoped_json json_object *now = json_parse(text, strlen(text), &broken);
	scoped_json json_object *old = before ? json_parse(before, strlen(before), &broken) : NULL;
	json_object_iter member;

	if (!now || json_object_object_length(now) == 0 || strstr(json_exact(now, NULL), ":\"!"))
		return false;
	if (!old)
		return true;
	json_object_object_foreachC(old, member)
		if (member.val && !json_object_object_get(now, member.key))
			return false;
	return true;
}

static void sync_file(const struct plan *plan, int store, int home, const char *name)
{
	int64_t stored_ns = changed_at(store, name), own_ns = changed_at(home, name);

	if (stored_ns == own_ns || (!plan->is_login && !stored_ns))
		return;

	scoped_free char *stored = plan->is_login ? NULL :
						    fs_read_beneath(store, name, LOGIN_MAX_BYTES);
	scoped_free char *own = fs_read_beneath(home, name, LOGIN_MAX_BYTES);
	bool is_plausible = own_ns / 1000000 <= clock_wall_ms() + SECOND_MS;

	if (own_ns > stored_ns && is_plausible && own && is_refresh(own, stored))
		put(store, name, own, own_ns);
	/* One that is being written gets a moment. */
	else if (stored && (own_ns < stored_ns || !is_plausible ||
			    own_ns / 1000000 < clock_wall_ms() - 2 * SECOND_MS))
		put(home, name, stored, stored_ns);
}

bool login_sync(const struct state *state, const struct plan *plan, int home)
{
	scoped_free char *folder = folder_of(state, plan);
	bool has_login = false;
	json_object *name;

	if (plan->is_login)
		fs_make_folders(folder, &(struct error){ 0 });

	scoped_fd int store = fs_open_folder(AT_FDCWD, folder);
	json_each(name, files_of(plan))
	{
		if (store >= 0)
			sync_file(plan, store, home, json_object_get_string(name));
		has_login |= changed_at(home, json_object_get_string(name)) != 0;
	}
	return has_login;
}

int64_t login_stored_ms(const struct state *state, const struct plan *plan)
{
	scoped_free char *folder = folder_of(state, plan);
	scoped_fd int store = fs_open_folder(AT_FDCWD, folder);
	json_object *files = files_of(plan);

	return store < 0 || !json_count(files) ?
		       0 :
		       changed_at(store,
				  json_object_get_string(json_object_array_get_idx(files, 0))) /
			       1000000;
}

int login_remove_copy(const struct plan *plan, int home, struct error *err)
{
	json_object *name;

	json_each(name, files_of(plan))
	{
		const char *path = json_object_get_string(name);
		scoped_free char *parent = xstrndup(path, (size_t)(path_base(path) - path));
		scoped_fd int dir = fs_open_beneath(home, parent, O_RDONLY | O_DIRECTORY);

		if (dir >= 0 && tree_remove(dir, path_base(path), err) < 0)
			return -1;
	}
	return 0;
}

int login_forget(const struct state *state, const struct plan *plan, struct error *err)
{
	scoped_free char *folder = folder_of(state, plan);
	scoped_free char *path = path_join(state->path, "homes");
	scoped_free char *ending = xasprintf(".%s", plan->agent);
	scoped_fd int homes = fs_open_folder(AT_FDCWD, path);
	scoped_strv struct strv names = { 0 };

	if (tree_remove(AT_FDCWD, folder, err) < 0)
		return -1;
	fs_list(homes, ".", &names);
	for (size_t i = 0; i < names.count; i++) {
		scoped_fd int home = names.items[i][0] == '@' ||
						     str_ends_in(names.items[i], ending) ?
					     fs_open_folder(homes, names.items[i]) :
					     -1;

		if (home >= 0 && login_remove_copy(plan, home, err) < 0)
			return -1;
	}
	return 0;
}
