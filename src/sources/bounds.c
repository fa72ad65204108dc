#include "bounds.h"

#include <errno.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/files/userfile.h"
#include "paddock/secrets/secrets.h"

static bool lies_within(const struct plan *plan, const char *path)
{
	strv_each(shared, &plan->write) {
		scoped_free char *real = fs_resolve(shared);

		if (path_within(path, real))
			return true;
	}
	return plan->workspace && path_within(path, plan->workspace);
}

bool runs_can_write(const struct plan *plan, const char *path)
{
	scoped_strv struct strv steps = { 0 };

	strv_adopt(&steps, fs_resolve_tracing(path, &steps));
	strv_each(step, &steps)
		if (lies_within(plan, step))
			return true;
	return false;
}

char *read_users_file(const struct plan *plan, const char *path)
{
	scoped_free char *text = fs_read_text(AT_FDCWD, path, SECRETS_FILE_MAX_BYTES);

	return text && !runs_can_write(plan, path) && !user_file_is_off_limits(path, plan) ?
		       TAKE(text) :
		       NULL;
}

char *safe_search_path(const struct plan *plan)
{
	scoped_strv struct strv all = { 0 };
	scoped_strv struct strv kept = { 0 };

	strv_split(&all, user_getenv("PATH") ? user_getenv("PATH") : "/usr/bin:/bin", ":");
	strv_each(folder, &all)
		if (folder[0] == '/' && !runs_can_write(plan, folder))
			strv_push(&kept, folder);
	return strv_join(&kept, ":");
}

bool mentions_runs_files(const struct plan *plan, const char *text)
{
	scoped_strv struct strv words = { 0 };

	strv_split(&words, text, " \t\n:;=!\"'");
	strv_each(word, &words) {
		scoped_free char *path = *word == '/' || str_after(word, "~/") ?
						 user_expand("/", word) :
						 NULL;

		if (path && runs_can_write(plan, path))
			return true;
	}
	return plan->workspace && strstr(text, plan->workspace) && strchr(plan->workspace, ' ');
}

static int enter_own_mounts(void)
{
	scoped_free char *user = xasprintf("%u %u 1", geteuid(), geteuid());
	scoped_free char *group = xasprintf("%u %u 1", getegid(), getegid());

	if (unshare(CLONE_NEWNS) == 0)
		return 0;
	return unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0 ||
			       fs_write(AT_FDCWD, "/proc/self/setgroups", "deny") < 0 ||
			       fs_write(AT_FDCWD, "/proc/self/uid_map", user) < 0 ?
		       -1 :
		       fs_write(AT_FDCWD, "/proc/self/gid_map", group);
}

static bool hide(const char *path)
{
	if (fs_is_folder(path))
		return mount("none", path, "tmpfs", MS_RDONLY, NULL) == 0;
	return mount("/dev/null", path, NULL, MS_BIND, NULL) == 0 || errno == ENOENT;
}

bool hide_runs_files(const struct plan *plan)
{
	if (chdir("/") < 0 || enter_own_mounts() < 0 ||
	    mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return false;
	strv_each(path, &plan->write)
		if (!hide(path))
			return false;
	return !plan->workspace || hide(plan->workspace);
}
