#include "paddock/sandbox/environment.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/preload.h"
#include "paddock/base/user.h"

#include <unistd.h>

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"
#define IMAGE_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

/* The variables that a run gets as the user has them, with a space between them. */
static const char allowed[] =
	/* Who and where the user is, and how they like their tools. */
	"USER LOGNAME TZ TERM COLORTERM NO_COLOR LESS "
	"EMAIL GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL";

/* These name programs and locales of the host's, which an image may not have. */
static const char of_host[] =
	"SHELL EDITOR VISUAL PAGER LANG LANGUAGE "
	/* Which toolchain is in use. */
	"PYENV_ROOT PYENV_VERSION VIRTUAL_ENV CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_EXE PNPM_HOME "
	"NVM_DIR RUSTUP_HOME RUSTUP_TOOLCHAIN JAVA_HOME GOROOT "
	/* Not all of LC_*: ssh forwards those, so people carry other things in them. */
	"LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME";

static const char proxy_settings[] =
	"http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY";

static char **find(const struct strv *environment, const char *name)
{
	size_t length = strcspn(name, "=");

	for (size_t i = 0; i < environment->count; i++)
		if (strncmp(environment->items[i], name, length) == 0 &&
		    environment->items[i][length] == '=')
			return &environment->items[i];
	return NULL;
}

void environment_put(struct strv *environment, const char *assignment)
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
		environment_put(environment, assignment);
}

/* Each entry is NAME=VALUE, or a NAME that has the user's value. */
static void pass(struct strv *environment, const struct strv *entries)
{
	strv_each(entry, entries)
		if (strchr(entry, '='))
			environment_put(environment, entry);
		else
			set(environment, entry, getenv(entry));
}

char *environment_search_path(const struct plan *plan)
{
	const char *path = plan->rootfs ? IMAGE_PATH : user_getenv("PATH");
	char **images = find(&plan->image_env, "PATH");

	path = images ? *images + strlen("PATH=") : path;
	for (size_t i = 0; i < plan->env.count; i++)
		if (str_after(plan->env.items[i], "PATH="))
			path = str_after(plan->env.items[i], "PATH=");
	return xstrdup(path ? path : DEFAULT_PATH);
}

static void set_own(struct strv *environment, const struct plan *plan, const char *run_id,
		    const char *cwd)
{
	set(environment, "PWD", cwd);
	set(environment, "PADDOCK_RUN", run_id);
	/* What it prints is also played into the dashboard's terminal, whichever the user has. */
	if (plan->pty)
		set(environment, "TERM", "xterm-256color");
	pass(environment, &plan->secrets);
	pass(environment, &plan->env);
}

int environment_inherit(struct strv *environment, const struct run *run, const char *cwd,
			struct error *err)
{
	scoped_free char *search_path = environment_search_path(&run->plan);
	scoped_free char *found = fs_find_program("paddock", search_path);
	scoped_free char *program = own_program(err);

	if (!program)
		return -1;
	for (char **entry = environ; *entry; entry++)
		strv_push(environment, *entry);
	set(environment, RUN_DIR_VARIABLE, run->dir);
	set_own(environment, &run->plan, run->id, cwd);

	scoped_free char *folder = path_parent(program);
	scoped_free char *longer = xasprintf("%s:%s", search_path, folder);
	set(environment, "PATH", found ? search_path : longer);
	return 0;
}

/* An image is read-only here, so the folders that it names for caches are left to the home. */
static void add_images(struct strv *environment, const struct plan *plan)
{
	static const char *const caches[] = { "CARGO_HOME=", "GOPATH=" };

	set(environment, "SHELL", fs_has(plan->rootfs, "bin/bash") ? "/bin/bash" : "/bin/sh");
	set(environment, "LANG", "C.UTF-8");
	strv_each(entry, &plan->image_env) {
		bool is_wanted = strchr(entry, '=') != NULL;

		for (size_t i = 0; i < ARRAY_LEN(caches); i++)
			is_wanted &= !str_after(entry, caches[i]);
		if (is_wanted)
			environment_put(environment, entry);
	}
}

void environment_build(struct strv *environment, const struct plan *plan, const char *run_id,
		       const char *home)
{
	scoped_free char *search_path = environment_search_path(plan);
	scoped_free char *path = xasprintf(INSIDE_BIN ":%s", search_path);
	scoped_strv struct strv names = { 0 };

	strv_split(&names, allowed, " ");
	/* Otherwise the keeper goes through the proxy, and the run need not know of it. */
	if (plan->net == NET_HOST)
		strv_split(&names, proxy_settings, " ");
	if (plan->image)
		add_images(environment, plan);
	else
		strv_split(&names, of_host, " ");
	pass(environment, &names);
	set(environment, "HOME", home);
	/* As root it would give each file its owner in the archive, whom the run does not have. */
	set(environment, "TAR_OPTIONS", geteuid() == 0 ? "--no-same-owner" : NULL);
	set_own(environment, plan, run_id, plan->cwd);
	set(environment, "PATH", path);

	char **given = find(environment, "LD_PRELOAD");
	scoped_free char *preloads = xasprintf(PRELOAD_PATH "%s%s", given ? ":" : "",
					       given ? strchr(*given, '=') + 1 : "");
	set(environment, "LD_PRELOAD", preloads);
}
