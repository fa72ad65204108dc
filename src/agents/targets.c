#include "paddock/agents/targets.h"

#include <limits.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/user.h"
#include "paddock/files/risk.h"
#include "paddock/kinds/subject.h"
#include "paddock/model/mount.h"
#include "paddock/model/patch.h"
#include "paddock/profiles/builtin.h"

#define WRITTEN_MAX 1000
#define FLAGS_MAX 8
#define UNSEEN "is outside what this run may see"
#define CONFINED "is outside the workspace and the outbox, where alone this run may write"

/* To some agents Unicode's spaces are plain ones, and a leading "@" is only a mention. */
static char *loosen(const char *written)
{
	struct buf out = { 0 };

	written += strspn(written, " \t\r\n");
	written += *written == '@';
	written += str_after(written, "file:///") ? strlen("file://") : 0;
	for (size_t left = strlen(written), taken; left > 0; left -= taken, written += taken) {
		uint32_t character;

		taken = utf8_decode(written, left, &character);
		if (character == 0xa0 || (character >= 0x2000 && character <= 0x200a) ||
		    character == 0x202f || character == 0x205f || character == 0x3000)
			buf_putc(&out, ' ');
		else
			buf_append(&out, written, taken);
	}
	while (out.length > 0 && strchr(" \t\r\n", out.data[out.length - 1]))
		buf_truncate(&out, out.length - 1);
	return buf_take(&out);
}

/* Some agents resolve ".." in the text before they follow links; others let the kernel. */
static void add_places(struct strv *places, const char *written, const char *cwd, bool is_patch)
{
	scoped_free char *loose = loosen(written);
	scoped_free char *by_letter = user_expand(cwd, loose);
	scoped_free char *as_written = written[0] == '/' ? xstrdup(written) :
							   path_join(cwd, written);
	bool is_expanded = !is_patch && (str_eq(loose, "~") || str_after(loose, "~/") ||
					 (loose[0] == '/' && written[0] != '/'));
	scoped_free char *one = fs_resolve(by_letter);
	scoped_free char *other = fs_resolve(is_expanded ? by_letter : as_written);

	strv_push_unique(places, one);
	strv_push_unique(places, other);
}

/* It aims at the user's own home, of which the private one has nothing. */
static bool is_stray(const char *path)
{
	scoped_free char *named = user_home();
	scoped_free char *home = fs_resolve(named);
	scoped_free char *parent = path_parent(path);
	const char *below = path_below(path, home);
	scoped_free char *first = below ? xstrndup(below, strcspn(below, "/")) : NULL;

	return first && !fs_is_folder(parent) && !(first[0] == '.' && fs_has(home, first));
}

static int add_written(struct strv *written, json_object *value, struct error *err)
{
	const char *text = json_object_get_string(value);
	json_object *item;

	if (json_object_is_type(value, json_type_array)) {
		json_each(item, value)
			if (add_written(written, item, err) < 0)
				return -1;
	} else if (json_object_is_type(value, json_type_string)) {
		strv_push(written, text);
	} else if (value) {
		return error_set(err, "the call has a path that cannot be read");
	}
	return 0;
}

static int list_written(const char *tool, json_object *input, struct strv *written,
			struct error *err)
{
	static const char *const keys[] = { "file_path", "path", "dir_path", "notebook_path",
					    "paths" };
	const struct agent_tool *known = builtin_find_tool(tool);
	const char *pattern = known && known->pattern_key ?
				      json_get_string(input, known->pattern_key, "") :
				      "";

	if (str_eq(tool, PATCH_TOOL))
		patch_read(json_get_string(input, "command", ""), written);
	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		if (add_written(written, json_object_object_get(input, keys[i]), err) < 0)
			return -1;
	if (known && known->paths_key &&
	    add_written(written, json_object_object_get(input, known->paths_key), err) < 0)
		return -1;
	if (pattern[0] == '/' || pattern[0] == '~' || strstr(pattern, ".."))
		strv_push(written, pattern);
	return 0;
}

json_object *targets_find(const char *tool, json_object *input, const char *cwd, struct error *err)
{
	const char *family = tool_family(tool);
	bool writes = family && (str_eq(family, "write") || str_eq(family, "edit"));
	scoped_strv struct strv written = { 0 };
	scoped_strv struct strv places = { 0 };

	if (!family || str_eq(family, "bash"))
		return json_object_new_array();
	if (list_written(tool, input, &written, err) < 0)
		return NULL;
	if (written.count == 0 && str_eq(family, "search"))
		strv_push(&written, ".");
	if (written.count == 0 || written.count > WRITTEN_MAX) {
		error_set(err, "the call names %s",
			  written.count ? "too many files to judge; split it up" : "no file");
		return NULL;
	}
	for (size_t i = 0; i < written.count; i++) {
		if (strlen(written.items[i]) >= PATH_MAX) {
			error_set(err, "the call has a path that is too long");
			return NULL;
		}
		add_places(&places, written.items[i], cwd, str_eq(tool, PATCH_TOOL));
	}

	json_object *targets = json_object_new_array();
	strv_each(place, &places) {
		json_object *target = json_object_new_object();

		json_set_string(target, "path", place);
		json_set_bool(target, "writes", writes);
		if (is_stray(place))
			json_set_bool(target, "isStray", true);
		json_object_array_add(targets, target);
	}
	return targets;
}

static const char *object_within_walls(const struct run *run, json_object *target)
{
	const char *path = json_get_string(target, "path", "");
	bool writes = json_get_bool(target, "writes");
	enum mount_reason reason;

	if (!mount_find(&run->mounts, path, &reason) ||
	    (reason == REASON_HOME && json_get_bool(target, "isStray") &&
	     plan_promises(&run->plan)->mounts))
		return UNSEEN;
	switch (reason) {
	case REASON_HIDE:
	case REASON_SECRET:
	case REASON_SESSION:
	case REASON_STATE:
	case REASON_AGENTS_OWN:
		return "is hidden from this run";
	case REASON_STAND_IN:
		return writes ? "holds secrets, so this run has a read-only copy with stand-ins; "
				"ask the user to change it" :
				NULL;
	case REASON_KERNEL:
		/* The agent's own entries there hold what its children's do not. */
		if (path_within(path, "/proc") &&
		    mount_find(&run->mounts, INSIDE_AGENTS_OWN, &reason))
			return "is closed to file tools in this run; use the shell";
		return writes ? "is read-only in this run" : NULL;
	case REASON_WORKSPACE:
	case REASON_KEPT:
		return NULL;
	case REASON_REPOSITORY:
	case REASON_WRITE:
	case REASON_GIVEN_TO_WRITE:
	case REASON_HOME:
	case REASON_SIFTED:
	case REASON_TEMPORARY:
		if (run->plan.workspace && path_within(path, run->plan.workspace))
			return NULL;
		return writes && run->plan.confines_tools ? CONFINED : NULL;
	default:
		return writes ? "is read-only in this run" : NULL;
	}
}

static bool is_within(const char *path, const char *folder, const char *name)
{
	scoped_free char *joined = path_join(folder, name);
	scoped_free char *real = fs_resolve(joined);

	return path_within(path, real);
}

static bool is_runs_own(const struct run *run, const char *path)
{
	scoped_free char *workspace = run_workspace(run);

	return path_within(path, workspace) || is_within(path, run->dir, "outbox");
}

/* Much what the walls would have shown it. */
static bool would_be_seen(const struct run *run, const char *path, bool writes)
{
	const char *folder = json_get_string(run->plan.profile, "folder", NULL);
	scoped_free char *home = user_home();

	for (size_t i = 0; i < run->plan.write.count; i++)
		if (is_within(path, run->plan.write.items[i], ""))
			return true;
	return is_runs_own(run, path) ||
	       (!writes && (path_within(path, "/usr") || is_within(path, run->dir, "inbox") ||
			    (folder && is_within(path, home, folder))));
}

/* What git, agents, shells and editors take commands from. */
static bool steers_tools(const char *path)
{
	scoped_strv struct strv names = { 0 };

	strv_split(&names, path, "/");
	strv_each(name, &names)
		if (str_eq(name, ".git") || risk_is_unasked(name))
			return true;
	return false;
}

static const char *flag_without_walls(const struct run *run, const char *path, bool writes)
{
	scoped_free char *workspace = run_workspace(run);

	if (!would_be_seen(run, path, writes))
		return "is outside the workspace, and the run has no sandbox";
	if (writes && path_within(path, workspace) && steers_tools(path + strlen(workspace)))
		return "can make your tools run commands, and the run has no sandbox";
	return NULL;
}

int targets_judge(const struct run *run, json_object *targets, struct strv *flags,
		  struct error *err)
{
	bool has_walls = plan_promises(&run->plan)->files;
	json_object *target;

	json_each(target, targets) {
		const char *path = json_get_string(target, "path", "");
		bool writes = json_get_bool(target, "writes");
		bool is_confined = !has_walls && writes && run->plan.confines_tools &&
				   !is_runs_own(run, path);
		const char *objection = has_walls ? object_within_walls(run, target) : NULL;
		const char *flag = has_walls ? NULL : flag_without_walls(run, path, writes);

		if (objection && str_eq(objection, UNSEEN) && !run->plan.no_ask &&
		    plan_promises(&run->plan)->mounts && !run->plan.confines_tools)
			return error_set(
				err,
				"%.800s " UNSEEN
				"; the command \"paddock ask --%s PATH\" asks the user for it",
				path, writes ? "write" : "read");
		if (objection || is_confined)
			return error_set(err, "%.800s %s", path, objection ? objection : CONFINED);
		if (flag && flags->count < FLAGS_MAX)
			strv_printf(flags, "%.800s %s", path, flag);
	}
	return 0;
}
