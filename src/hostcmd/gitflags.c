/* What git on the host could be made to execute in spite of the pins. */

#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/git/change.h"
#include "paddock/git/options.h"
#include "scrutiny.h"
#include "stage.h"

#define HOOKS_MAX 200
#define REMOTES_MAX 20
#define WORDS_MAX 1000

static bool differs_from_users(const struct stage *stage, const char *path)
{
	scoped_free char *real = fs_resolve(path);
	scoped_free char *other = stage_users_path(stage, real);
	scoped_free char *runs = fs_read(AT_FDCWD, real, GIT_CONFIG_MAX_BYTES);
	scoped_free char *users = fs_read(AT_FDCWD, other, GIT_CONFIG_MAX_BYTES);

	return stage_is_runs(stage, real) && !(runs && users && str_eq(runs, users));
}

static bool flag_if_writable(struct scrutiny *scrutiny, const char *what, const char *folder,
			     const char *name)
{
	scoped_free char *path = path_join(folder, name);

	if (!fs_exists(AT_FDCWD, path) || !scrutiny_is_writable(scrutiny, path))
		return false;
	scrutiny_fingerprint(scrutiny, path);
	if (scrutiny->stage && !scrutiny->refusal && differs_from_users(scrutiny->stage, path))
		scrutiny->refusal = xasprintf("the run has written %s, %s", path, what);
	scrutiny_flag(scrutiny, "a run can change %s, %s", path, what);
	return true;
}

void scrutiny_git_config(struct scrutiny *scrutiny, const char *path)
{
	const char *before = json_get_string(scrutiny->task->run->git_settings, path, NULL);
	scoped_free char *now = before ? fs_read(AT_FDCWD, path, GIT_CONFIG_MAX_BYTES) : NULL;
	struct git_change change = { 0 };

	if (before && (!now || !git_compare(&change, before, now) || !change.is_inert)) {
		scoped_free char *lines = strv_join(&change.lines, "; ");

		scrutiny_flag(scrutiny, "git's config has changed during the run: %s: %s", path,
			      lines);
	}
	strv_free(&change.lines);
}

static void examine_hooks(struct scrutiny *scrutiny, const char *top, const char *folder)
{
	static const char *const hook_lists[] = { ".pre-commit-config.yaml", "lefthook.yml",
						  ".lefthook.yml" };
	scoped_strv struct strv names = { 0 };
	bool has_hooks = false;

	fs_list_some(AT_FDCWD, folder, HOOKS_MAX, &names, NULL);
	if (names.count + 2 >= HOOKS_MAX && scrutiny_is_writable(scrutiny, folder))
		scrutiny_flag(scrutiny, "a run can change %s, which holds too many hooks to check",
			      folder);
	strv_sort(&names);
	strv_each(name, &names) {
		scoped_free char *hook = path_join(folder, name);

		/* No hook has a dot in its name. */
		if (strchr(name, '.') || access(hook, X_OK) < 0 || fs_is_folder(hook))
			continue;
		has_hooks = true;
		flag_if_writable(scrutiny, "a hook that git would run", hook, "");
	}
	for (size_t i = 0; has_hooks && i < ARRAY_LEN(hook_lists); i++)
		flag_if_writable(scrutiny, "which says what git's hooks run", top, hook_lists[i]);
}

static bool leads_to_repository(const char *path)
{
	scoped_free char *line = fs_read_line(AT_FDCWD, path);

	return line && str_after(line, "gitdir:");
}

/* To push to a local repository is to run its hooks, and any word may be a path to one. */
static void examine_remote(struct scrutiny *scrutiny, const char *top, const char *name)
{
	static const char *const endings[] = { "", ".git", "/.git", ".git/.git" };
	const char *url = str_after(name, "file://");

	if (url && strpbrk(url, "%["))
		scrutiny_flag(scrutiny, "%s is a local repository whose path cannot be checked",
			      name);
	if (url)
		name = url + strcspn(url, "/");
	for (size_t i = 0; !str_eq(name, ".") && i < ARRAY_LEN(endings); i++) {
		scoped_free char *written = xasprintf("%s%s", name, endings[i]);
		scoped_free char *folder = user_expand(top, written);
		scoped_free char *head = path_join(folder, "HEAD");
		scoped_free char *hooks = path_join(folder, "hooks");

		if (fs_exists(AT_FDCWD, head) ?
			    scrutiny_is_writable(scrutiny, hooks) :
			    leads_to_repository(folder) && scrutiny_is_writable(scrutiny, folder))
			scrutiny_flag(
				scrutiny,
				"a run can change the hooks of %s, which git may take for a remote",
				folder);
	}
}

/* Git takes any start of a long option for the whole. */
static bool names_a_program(const char *word)
{
	static const char *const options[] = { "--receive-pack", "--upload-pack", "--exec" };
	size_t length = strcspn(word, "=");

	for (size_t i = 0; length > 2 && i < ARRAY_LEN(options); i++)
		if (strncmp(word, options[i], length) == 0)
			return true;
	return false;
}

static void examine_words(struct scrutiny *scrutiny, const char *top)
{
	const struct strv *words = scrutiny->git_words;

	if (words->count > WORDS_MAX)
		scrutiny_flag(scrutiny, "git is given too many arguments to check");
	for (size_t i = 1; i < MIN(words->count, (size_t)WORDS_MAX); i++) {
		const char *value = strchr(words->items[i], '=');

		if (names_a_program(words->items[i]))
			scrutiny_flag(scrutiny, "%s has git run another command", words->items[i]);
		examine_remote(scrutiny, top, words->items[i]);
		if (value && value[1])
			examine_remote(scrutiny, top, value + 1);
	}
}

static bool names_a_place(const struct git_setting *setting)
{
	static const char *const names[] = { "url", "pushurl", "remote", "pushremote",
					     "pushdefault" };

	return setting->value && STR_INDEX(names, setting->name) >= 0;
}

/* For the card: the addresses of the remotes that the command names, or of all if it names none. */
static void show_remotes(struct scrutiny *scrutiny, const struct git_config *config)
{
	static const char *const talks[] = { "fetch", "pull", "push" };
	const struct strv *words = scrutiny->git_words;
	size_t verb = 1 + git_find_subcommand(words->items + 1, words->count - 1);
	scoped_strv struct strv named = { 0 };
	scoped_strv struct strv all = { 0 };

	if (STR_INDEX(talks, words->items[verb]) < 0 ||
	    json_get(scrutiny->input, "remotes", json_type_array))
		return;
	for (const struct git_setting *each = config->settings;
	     each && each < config->settings + config->count; each++) {
		if (!str_eq(each->section, "remote") || !each->subsection || !each->value ||
		    !str_ends_in(each->name, "url") || all.count == REMOTES_MAX)
			continue;
		strv_printf(&all, "%.100s%s is %.300s", each->subsection,
			    str_eq(each->name, "url") ? "" : ", for a push,", each->value);
		if (strv_contains(words, each->subsection))
			strv_push(&named, all.items[all.count - 1]);
	}
	json_set_strv(scrutiny->input, "remotes", named.count > 0 ? &named : &all);
	for (size_t i = verb; scrutiny->stage && scrutiny->stage->runs_git && !scrutiny->refusal &&
			      i < MIN(words->count, (size_t)WORDS_MAX);
	     i++)
		if (stage_git_lacks_remote(scrutiny->stage, words->items[i]))
			scrutiny->refusal =
				xasprintf("only the run has the remote %s, so add it by "
					  "\"paddock host git remote add\"",
					  words->items[i]);
}

static void examine_settings(struct scrutiny *scrutiny, const char *top, const char *own,
			     const char *common)
{
	scoped_git_config struct git_config config = { 0 };
	scoped_free char *shared = path_join(common, "config");
	scoped_free char *private = path_join(own, "config.worktree");
	scoped_strv struct strv folders = { 0 };

	scrutiny_git_config(scrutiny, shared);
	scrutiny_git_config(scrutiny, private);
	git_config_load_user(&config);
	git_config_load_deep(&config, shared);
	git_config_load_deep(&config, private);
	strv_adopt(&folders, path_join(common, "hooks"));
	for (size_t i = 0; i < config.count; i++) {
		const struct git_setting *setting = &config.settings[i];

		if (git_setting_is_include(setting))
			flag_if_writable(scrutiny, "which git's config includes", setting->value,
					 "");
		else if (git_setting_is(setting, "core", "hookspath") && setting->value)
			strv_adopt(&folders, user_expand(top, setting->value));
		else if (names_a_place(setting))
			examine_remote(scrutiny, top, setting->value);
	}
	examine_words(scrutiny, top);
	show_remotes(scrutiny, &config);
	for (size_t i = 0; !scrutiny->has_hooks_off && i < folders.count; i++)
		examine_hooks(scrutiny, top, folders.items[i]);
}

static void examine_repository(struct scrutiny *scrutiny, const char *top, const char *own)
{
	scoped_free char *elsewhere = git_common_folder(own);
	const char *common = elsewhere ? elsewhere : own;

	if (flag_if_writable(scrutiny, "which leads git to other settings", own, "commondir") ||
	    flag_if_writable(scrutiny, "the config of a repository that is new or not pinned",
			     common, "config"))
		return;
	flag_if_writable(scrutiny, "part of git's config", own, "config.worktree");
	examine_settings(scrutiny, top, own, common);
}

static void examine_tree(struct scrutiny *scrutiny, const char *top)
{
	scoped_free char *entry = path_join(top, ".git");
	scoped_free char *own = git_tree_folder(top);

	if (own && !str_eq(own, entry))
		flag_if_writable(scrutiny, "which leads git to a repository", entry, "");
	if (own)
		examine_repository(scrutiny, top, own);
}

/* Git takes any folder that looks like a bare repository for one. */
static void examine_bare(struct scrutiny *scrutiny, const char *start, const char *top)
{
	scoped_free char *at = xstrdup(start);

	while (!str_eq(at, "/") && !(top && str_eq(at, top))) {
		scoped_free char *head = path_join(at, "HEAD");
		scoped_free char *parent = path_parent(at);

		if (fs_exists(AT_FDCWD, head))
			examine_repository(scrutiny, at, at);
		str_replace(&at, parent);
	}
}

void scrutiny_git(struct scrutiny *scrutiny, const char *folder)
{
	scoped_free char *start = realpath(folder, NULL);
	scoped_free char *top = start ? git_tree_top(start) : NULL;
	scoped_strv struct strv nested = { 0 };

	if (start)
		examine_bare(scrutiny, start, top);
	if (!top)
		return;
	examine_tree(scrutiny, top);
	/* Even "git status" runs git in each repository below that the index names. */
	if (scrutiny_is_writable(scrutiny, top))
		git_tree_find_nested(top, GIT_SEARCH_THOROUGH, &nested);
	strv_sort(&nested);
	strv_each(path, &nested)
		examine_tree(scrutiny, path);
}
