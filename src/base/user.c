#include "paddock/base/user.h"

#include "paddock/base/path.h"

#include <pwd.h>
#include <unistd.h>

const char *user_getenv(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

char *user_home(void)
{
	const char *home = user_getenv("HOME");

	if (!home || home[0] != '/') {
		const struct passwd *entry = getpwuid(getuid());

		home = entry && entry->pw_dir[0] == '/' ? entry->pw_dir : "/nonexistent";
	}
	return path_absolute("/", home);
}

static char *xdg_folder(const char *variable, const char *below_home)
{
	const char *value = user_getenv(variable);
	scoped_free char *home = user_home();

	return path_absolute(home, value && value[0] == '/' ? value : below_home);
}

char *user_config_home(void)
{
	return xdg_folder("XDG_CONFIG_HOME", ".config");
}

char *user_state_home(void)
{
	return xdg_folder("XDG_STATE_HOME", ".local/state");
}

char *user_expand(const char *base, const char *path)
{
	const char *rest = path_below(path, "~");

	if (!rest)
		return path_absolute(base, path);

	scoped_free char *home = user_home();
	return path_absolute(home, rest);
}

char *own_program(struct error *err)
{
	char *program = realpath("/proc/self/exe", NULL);

	if (!program)
		error_errno(
			err,
			"cannot find Paddock's own program; if it was upgraded, start it again");
	return program;
}

char *path_for_temporary(const char *prefix)
{
	const char *folder = user_getenv("TMPDIR");

	/* /tmp is often in memory. */
	if (!folder)
		folder = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
	return xasprintf("%s/%s-XXXXXX", folder, prefix);
}
