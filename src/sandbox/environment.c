#include "paddock/sandbox/environment.h"

#include "paddock/base/user.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static const char *const allowed[] = {
	/* Who and where the user is, and how they like their tools. */
	"USER",
	"LOGNAME",
	"SHELL",
	"LANG",
	"LANGUAGE",
	"TZ",
	"TERM",
	"COLORTERM",
	"NO_COLOR",
	"EDITOR",
	"VISUAL",
	"PAGER",
	"LESS",
	"EMAIL",
	"GIT_AUTHOR_NAME",
	"GIT_AUTHOR_EMAIL",
	"GIT_COMMITTER_NAME",
	"GIT_COMMITTER_EMAIL",
	/* Which toolchain is in use. */
	"PYENV_ROOT",
	"PYENV_VERSION",
	"VIRTUAL_ENV",
	"CONDA_PREFIX",
	"NVM_DIR",
	"RUSTUP_HOME",
	"RUSTUP_TOOLCHAIN",
	"JAVA_HOME",
	"GOROOT",
};

static const char *const locale_parts[] = { "ALL",	"COLLATE", "CTYPE", "MESSAGES",
					    "MONETARY", "NUMERIC", "TIME" };

static char **find(const struct strv *environment, const char *name)
{
	size_t length = strcspn(name, "=");

	for (size_t i = 0; i < environment->count; i++)
		if (strncmp(environment->items[i], name, length) == 0 &&
		    environment->items[i][length] == '=')
			return &environment->items[i];
	return NULL;
}

const char *environment_get(const struct strv *environment, const char *name)
{
	char **entry = find(environment, name);

	return entry ? strchr(*entry, '=') + 1 : NULL;
}

static void put(struct strv *environment, const char *assignment)
{
	char **entry = find(environment, assignment);

	if (entry)
		str_replace(entry, assignment);
	else
		strv_push(environment, assignment);
}

static void set(struct strv *environment, const char *name, const char *value)
{
	scoped_free char *assignment = value ? xasprintf("%s=%s", name, value) : NULL;

	if (assignment)
		put(environment, assignment);
}

void environment_build(struct strv *environment, const struct plan *plan, const char *run_id,
		       const char *home)
{
	const char *users_path = user_getenv("PATH");

	for (size_t i = 0; i < ARRAY_LEN(allowed); i++)
		set(environment, allowed[i], getenv(allowed[i]));
	/* Not all of LC_*: ssh forwards those, so people carry other things in them. */
	for (size_t i = 0; i < ARRAY_LEN(locale_parts); i++) {
		scoped_free char *name = xasprintf("LC_%s", locale_parts[i]);

		set(environment, name, getenv(name));
	}
	set(environment, "PATH", users_path ? users_path : DEFAULT_PATH);
	set(environment, "HOME", home);
	set(environment, "PWD", plan->cwd);
	set(environment, "PADDOCK_RUN", run_id);
	/* What it prints is also played into the dashboard's terminal, whichever the user has. */
	if (plan->pty)
		set(environment, "TERM", "xterm-256color");
	for (size_t i = 0; i < plan->env.count; i++) {
		const char *entry = plan->env.items[i];

		if (strchr(entry, '='))
			put(environment, entry);
		else
			set(environment, entry, getenv(entry));
	}

	scoped_free char *path = xasprintf(INSIDE_BIN ":%s", environment_get(environment, "PATH"));
	set(environment, "PATH", path);
}
