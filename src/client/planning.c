#include "paddock/client/planning.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/git/tree.h"
#include "paddock/sandbox/shares.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_MAX_BYTES 200
#define PIDS_MAX 4194304 /* the kernel's */
#define PTY_ASK_TIMEOUT_MS (12 * HOUR_MS)
#define PIPE_ASK_TIMEOUT_MS (5 * MINUTE_MS)

static const struct {
	const char *option;
	size_t offset;
	int (*parse)(const char *text, int64_t *value, struct error *err);
	int64_t least, most;
	const char *range;
} numbers[] = {
	{ "memory", offsetof(struct plan, limits.memory), size_parse, 4 * MIB, INT64_MAX,
	  "at least 4M" },
	{ "cpu", offsetof(struct plan, limits.cpu_milli), milli_parse, 10, 8192000,
	  "from 0.01 to 8192 cores" },
	{ "pids", offsetof(struct plan, limits.pids), count_parse, 1, PIDS_MAX,
	  "from 1 to 4194304" },
	{ "timeout", offsetof(struct plan, limits.timeout_ms), duration_parse, 1, 3650 * DAY_MS,
	  "from 1ms to ten years" },
	{ "ask-timeout", offsetof(struct plan, ask_timeout_ms), duration_parse, 1, 3650 * DAY_MS,
	  "from 1ms to ten years" },
};

static const struct {
	const char *option;
	size_t offset;
} lists[] = {
	{ "read", offsetof(struct plan, read) }, { "write", offsetof(struct plan, write) },
	{ "hide", offsetof(struct plan, hide) }, { "in", offsetof(struct plan, inputs) },
	{ "env", offsetof(struct plan, env) },
};

static int set_name(struct plan *plan, const char *name, struct error *err)
{
	if (strlen(name) > NAME_MAX_BYTES)
		return error_set(err, "a name has at most %d bytes", NAME_MAX_BYTES);
	if (str_eq(name, "last"))
		return error_set(err, "\"last\" always means the latest run; choose another name");
	str_replace(&plan->name, name);
	return 0;
}

static int set_mode(struct plan *plan, const char *name, struct error *err)
{
	int mode = STR_INDEX(run_mode_names, name);

	if (mode < 0)
		return error_set(err, "\"%s\" is not a mode; choose live or scratch", name);
	plan->mode = (enum run_mode)mode;
	return 0;
}

static int set_isolation(struct plan *plan, const char *name, struct error *err)
{
	int isolation = STR_INDEX(isolation_names, name);

	if (isolation < 0)
		return error_set(err, "\"%s\" is no kind of isolation; choose full or none", name);
	plan->isolation = (enum isolation)isolation;
	return 0;
}

int plan_set(struct plan *plan, const char *option, const char *value, struct error *err)
{
	if (!*value)
		return error_set(err, "the value is empty");
	if (str_eq(option, "name"))
		return set_name(plan, value, err);
	if (str_eq(option, "mode"))
		return set_mode(plan, value, err);
	if (str_eq(option, "isolation"))
		return set_isolation(plan, value, err);
	if (str_eq(option, "env") && value[0] == '=')
		return error_set(err, "\"%s\" has no name; write NAME or NAME=VALUE", value);
	if (str_eq(option, "workspace"))
		str_replace(&plan->workspace, value);
	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		if (str_eq(option, lists[i].option))
			strv_push((struct strv *)((char *)plan + lists[i].offset), value);
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
		int64_t number;

		if (!str_eq(option, numbers[i].option))
			continue;
		if (numbers[i].parse(value, &number, err) < 0)
			return -1;
		if (number < numbers[i].least || number > numbers[i].most)
			return error_set(err, "%s is out of range; it must be %s", value,
					 numbers[i].range);
		memcpy((char *)plan + numbers[i].offset, &number, sizeof(number));
	}
	return 0;
}

static int take_named_workspace(struct plan *plan, const char *here, struct error *err)
{
	scoped_free char *path = user_expand(here, plan->workspace);

	plan->cwd = realpath(path, NULL);
	if (plan->cwd && !fs_is_folder(plan->cwd))
		errno = ENOTDIR;
	if (!plan->cwd || !fs_is_folder(plan->cwd))
		return error_errno(err, "cannot use %s as the workspace", plan->workspace);
	str_replace(&plan->workspace, plan->cwd);
	return 0;
}

static int resolve_workspace(struct plan *plan, const char *here, struct error *err)
{
	if (plan->mode == MODE_SCRATCH) {
		plan->cwd = xstrdup(INSIDE_SCRATCH);
		if (plan->workspace)
			return error_set(err,
					 "scratch mode starts in an empty folder, so it takes no "
					 "workspace; bring files with --in or --read");
		return 0;
	}
	if (!plan->workspace) {
		/* Some keep their dotfiles in a repository that is the whole home. */
		scoped_free char *top = git_tree_top(here);

		plan->workspace = xstrdup(top && share_check(top, err) == 0 ? top : here);
		plan->cwd = xstrdup(here);
	} else if (take_named_workspace(plan, here, err) < 0) {
		return -1;
	}
	if (!plan_has_walls(plan) || share_check(plan->workspace, err) == 0)
		return 0;
	error_context(err, "%s cannot be the workspace", plan->workspace);
	return error_advise(
		err, "go to a project's folder, name one with -C DIR, or use --mode scratch");
}

static bool is_system_folder(const char *path)
{
	for (const char *const *folder = system_folders; *folder; folder++)
		if (str_eq(path, *folder))
			return true;
	return false;
}

static int check_share(const char *option, const char *real, struct error *err)
{
	struct stat info;

	if (str_eq(option, "hide") || (str_eq(option, "read") && is_system_folder(real)))
		return 0;
	if (str_eq(option, "in") && stat(real, &info) == 0 && !S_ISDIR(info.st_mode))
		return S_ISREG(info.st_mode) ? 0 :
					       error_set(err, "it is neither a file nor a folder");
	return share_check(real, err) < 0 ? error_advise(err, "name something narrower") : 0;
}

/* A relative path starts here; failing that, in the folder that the command will start in. */
static int resolve_paths(const struct plan *plan, const char *option, struct strv *paths,
			 const char *here, struct error *err)
{
	for (size_t i = 0; i < paths->count; i++) {
		scoped_free char *path = user_expand(here, paths->items[i]);

		if (plan->workspace && !fs_exists(AT_FDCWD, path)) {
			free(path);
			path = user_expand(plan->cwd, paths->items[i]);
		}

		scoped_free char *real = realpath(path, NULL);
		if (!real)
			return error_errno(err, "--%s %s", option, paths->items[i]);
		if (check_share(option, real, err) < 0)
			return error_context(err, "--%s %s", option, paths->items[i]);
		str_replace(&paths->items[i], str_eq(option, "hide") ? real : path);
	}
	return 0;
}

static int check_together(const struct plan *plan, struct error *err)
{
	if (!plan_has_walls(plan) && plan->hide.count + plan->read.count > 0)
		return error_set(
			err,
			"--isolation none has no walls, so nothing can be hidden or read-only");
	if (plan->workspace && path_within_any(plan->cwd, &plan->hide))
		return error_set(err, "--hide would hide %s, where the command starts", plan->cwd);
	for (size_t i = 0; i < plan->inputs.count; i++)
		for (size_t j = 0; j < i; j++)
			if (str_eq(path_base(plan->inputs.items[i]),
				   path_base(plan->inputs.items[j])))
				return error_set(err, "--in: two files are called %s; rename one",
						 path_base(plan->inputs.items[i]));
	return 0;
}

static char *default_name(const struct plan *plan)
{
	scoped_free char *branch = plan->workspace ? git_tree_branch(plan->workspace) : NULL;

	if (branch)
		return xasprintf("%s:%.*s", path_base(plan->workspace), NAME_MAX_BYTES, branch);
	return xstrndup(path_base(plan->command.items[0]), NAME_MAX_BYTES);
}

int plan_resolve(struct plan *plan, struct error *err)
{
	scoped_free char *cwd = getcwd(NULL, 0);
	const char *here = cwd ? cwd : "/";

	if (plan->command.count == 0 || !*plan->command.items[0])
		return error_set(err, "no command was given; try \"paddock run -- make\"");
	if (!cwd && plan->mode != MODE_SCRATCH && !plan->workspace)
		return error_errno(err, "cannot find the current folder");
	if (resolve_workspace(plan, here, err) < 0 ||
	    resolve_paths(plan, "read", &plan->read, here, err) < 0 ||
	    resolve_paths(plan, "write", &plan->write, here, err) < 0 ||
	    resolve_paths(plan, "hide", &plan->hide, here, err) < 0 ||
	    resolve_paths(plan, "in", &plan->inputs, here, err) < 0 ||
	    check_together(plan, err) < 0)
		return -1;
	if (!plan->name)
		plan->name = default_name(plan);
	if (!plan->ask_timeout_ms)
		plan->ask_timeout_ms = plan->pty ? PTY_ASK_TIMEOUT_MS : PIPE_ASK_TIMEOUT_MS;
	return 0;
}
