#include "depot.h"

#include <sys/file.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/spawn.h"
#include "paddock/base/user.h"
#include "paddock/git/user.h"

static char *locate(json_object *asked)
{
	const char *data = user_getenv("XDG_DATA_HOME");
	scoped_free char *usual = user_expand("/", "~/.local/share");

	return xasprintf("%s/paddock/repositories/%s", data && *data == '/' ? data : usual,
			 json_get_string(asked, "key", "none"));
}

/* The caller owns the lock. */
static int lock(const char *path, struct error *err)
{
	scoped_fd int dir = fs_make_folders(path, err) < 0 ? -1 : fs_open_folder(AT_FDCWD, path);

	return dir < 0 || flock(dir, LOCK_EX) < 0 ? -1 : fd_take(&dir);
}

int depot_open(json_object *asked, json_object *result, struct error *err)
{
	static const char *const identity[] = { "user.name", "user.email" };
	scoped_free char *path = locate(asked);
	scoped_fd int dir = lock(path, err);
	scoped_strv struct strv tips = { 0 };

	if (dir < 0 ||
	    (!fs_exists(dir, ".git") &&
	     user_git_do(path, "init -q --object-format",
			 WORDS(json_get_string(asked, "objectFormat", "sha1")), err) < 0))
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(identity); i++) {
		const char *value = json_get_string(asked, identity[i], NULL);
		scoped_free char *old = user_git_ask(path, "config --local", WORDS(identity[i]),
						     IGNORED);

		if (value && !(old && str_eq(old, value)) &&
		    user_git_do(path, "config", WORDS(identity[i], value), err) < 0)
			return -1;
	}

	scoped_free char *listed = user_git_ask(path, "for-each-ref --format=%(objectname)", NULL,
						err);
	scoped_free char *real = fs_resolve(path);

	strv_split(&tips, listed ? listed : "", "\n");
	json_set_strv(result, "tips", &tips);
	json_set_string(result, "path", real);
	return listed ? 0 : -1;
}

static int take_pack(const char *path, int input, struct error *err)
{
	pid_t git = spawn(&(struct spawn){ .given = FDS(input, FD_NULL, FD_NULL) }, err);

	if (git == 0)
		spawn_exec("git",
			   (char *[]){ "git", "-C", (char *)path, "index-pack", "--stdin",
				       "--fix-thin", NULL },
			   environ);
	return git < 0 || spawn_wait(git) != 0 ?
		       error_set(err, "git could not take in the commits at %s", path) :
		       0;
}

/* Runs borrow its objects, so each commit that it has been sent keeps a ref. */
int depot_take(json_object *asked, int input, struct error *err)
{
	const char *tip = json_get_string(asked, "tip", ""),
		   *shallow = json_get_string(asked, "shallow", NULL);
	const char *sent = json_get_string(asked, "with", tip),
		   *branch = json_get_string(asked, "branch", "");
	scoped_free char *path = locate(asked);
	scoped_free char *kept = xasprintf("refs/sent/%s", sent);
	scoped_free char *ref = xasprintf("refs/heads/%s", branch);
	scoped_fd int dir = lock(path, err);
	scoped_fd int git = fs_open_folder(dir, ".git");

	if (dir < 0 || (shallow && fs_replace(git, "shallow", shallow, strlen(shallow), err) < 0) ||
	    take_pack(path, input, err) < 0 ||
	    user_git_do(path, "update-ref", WORDS(kept, sent), err) < 0)
		return -1;

	scoped_free char *current = user_git_ask(path, "symbolic-ref -q HEAD", NULL, IGNORED);
	if (json_get_bool(asked, "checksOut") || (current && str_eq(current, ref)))
		return user_git_do(path, "checkout -q -f -B", WORDS(branch, tip), err);
	return user_git_do(path, "update-ref", WORDS(ref, tip), err);
}
