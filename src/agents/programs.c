#include "paddock/agents/programs.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/toml.h"
#include "paddock/base/user.h"
#include "paddock/files/userfile.h"
#include "paddock/kinds/shell.h"
#include "paddock/model/url.h"
#include "paddock/sandbox/shares.h"
#include "paddock/secrets/secrets.h"
#include "userfiles.h"

#define PROGRAMS_MAX 50
#define PACKAGE_DEPTH_MAX 3
#define PACKAGE_FILES_MAX 5000

struct search {
	const struct plan *plan;
	json_object *profile;
	char *home;
	struct strv *needed, *hidden, *servers; /* the first two, or the last */
};

/* An argument may as well be a file or a folder of data, which a run gets only by --read. */
static bool is_program(const char *path)
{
	static const char *const endings[] = { ".bash", ".cjs", ".jar", ".js", ".mjs",
					       ".pl",	".py",	".rb",	".sh", ".ts" };
	struct stat info;
	char start[5] = "";

	if (stat(path, &info) < 0 || !S_ISREG(info.st_mode))
		return false;

	scoped_fd int file = open(path, O_RDONLY | O_CLOEXEC);
	return STR_INDEX(endings, strrchr(path, '.')) >= 0 ||
	       ((info.st_mode & S_IXUSR) && read(file, start, sizeof(start) - 1) > 0 &&
		(str_after(start, "#!") || str_eq(start, ELFMAG)));
}

static bool is_there_already(const struct search *search, const char *path)
{
	const char *below = path_below(path, search->home);
	scoped_strv struct strv copies = { 0 };

	for (const char *const *folder = system_folders; *folder; folder++)
		if (path_within(path, *folder))
			return true;
	json_get_strv(search->profile, "copies", &copies);
	strv_each(copy, &copies)
		if (below && str_after(below, copy) && strchr("/", below[strlen(copy)]))
			return true;
	return search->plan->workspace && path_within(path, search->plan->workspace);
}

/* As ~/.claude and ~/.config/opencode, where programs keep much more than their plug-ins. */
static bool holds_settings(const struct search *search, const char *folder)
{
	const char *below = path_below(folder, search->home);

	return below && *below == '.' && strchr(below, '/') == strrchr(below, '/') &&
	       !fs_has(folder, "pyvenv.cfg");
}

/* The package that it is a part of, or else itself. The caller owns the result. */
static char *find_package(const struct search *search, const char *path)
{
	scoped_free char *own = path_join(search->home,
					  json_get_string(search->profile, "folder", "."));
	scoped_free char *folder = path_parent(path);

	for (int depth = 0;
	     depth < PACKAGE_DEPTH_MAX && !path_within(own, folder) &&
	     !holds_settings(search, folder) && share_check(folder, IGNORED) == 0 &&
	     !(search->plan->workspace && path_within(search->plan->workspace, folder));
	     depth++) {
		scoped_free char *below = TAKE(folder);

		if (fs_has(below, "package.json") || fs_has(below, "pyproject.toml") ||
		    fs_has(below, "pyvenv.cfg"))
			return TAKE(below);
		folder = path_parent(below);
	}
	return xstrdup(path);
}

static bool has_secrets(const char *path)
{
	scoped_free char *text = fs_read(AT_FDCWD, path, SECRETS_FILE_MAX_BYTES);
	scoped_secrets struct secrets found = { 0 };

	return text && secrets_find(&found, path, &(struct buf){ text, .length = strlen(text) });
}

/* Its history and its secrets are not the run's to read. Returns false if it is too large to tell.
 */
static bool list_hidden(const char *folder, struct strv *hidden, int *files)
{
	static const char *const installed[] = { "__pycache__", "node_modules", "site-packages" };
	scoped_strv struct strv names = { 0 };

	fs_list(AT_FDCWD, folder, &names);
	strv_each(name, &names) {
		scoped_free char *path = path_join(folder, name);
		struct stat info;

		if (++*files > PACKAGE_FILES_MAX)
			return false;
		if (lstat(path, &info) < 0 || STR_INDEX(installed, name) >= 0)
			continue;
		if (str_eq(name, ".git") ||
		    (S_ISREG(info.st_mode) && secrets_may_be_in(path) && has_secrets(path)))
			strv_push_unique(hidden, path);
		else if (S_ISDIR(info.st_mode) && !list_hidden(path, hidden, files))
			return false;
	}
	return true;
}

static void take_word(const struct search *search, const char *word)
{
	const char *rest = str_after(word, "$HOME/") ? str_after(word, "$HOME/") :
						       str_after(word, "${HOME}/");
	scoped_free char *path = rest ? path_absolute(search->home, rest) :
				 *word == '/' || str_after(word, "~/") ? user_expand("/", word) :
									 NULL;

	if (!path || search->needed->count == PROGRAMS_MAX || is_there_already(search, path) ||
	    !is_program(path) || user_file_is_off_limits(path, search->plan))
		return;

	scoped_free char *package = find_package(search, path);
	scoped_free char *real = fs_resolve(package);

	int files = 0;

	if (share_check(real, IGNORED) == 0 && !strv_contains(search->needed, package) &&
	    (str_eq(package, path) ? !has_secrets(path) :
				     list_hidden(package, search->hidden, &files)))
		strv_push(search->needed, package);
}

static void take_command(const struct search *search, json_object *value)
{
	scoped_shell_parts struct shell_parts parts = { 0 };
	json_object *item;

	json_each(item, (json_object_is_type(value, json_type_array) ? value : NULL))
		take_word(search, json_string(item, ""));
	take_word(search, json_string(value, ""));
	shell_guess(json_string(value, ""), &parts);
	for (size_t i = 0; i < parts.count; i++)
		strv_each(word, &parts.items[i])
			take_word(search, word);
}

static void take_address(const struct search *search, json_object *value)
{
	scoped_url struct url url = { 0 };

	if (url_parse(json_string(value, ""), &url))
		strv_adopt(search->servers, endpoint_format(url.host, url.port));
}

static void walk(const struct search *search, json_object *value)
{
	static const char *const keys[] = { "args", "bash", "command", "notify" };
	json_object_iter member;
	json_object *item;

	json_each(item, (json_object_is_type(value, json_type_array) ? value : NULL))
		walk(search, item);
	if (!json_object_is_type(value, json_type_object))
		return;
	json_object_object_foreachC(value, member)
		if (search->needed && STR_INDEX(keys, member.key) >= 0)
			take_command(search, member.val);
		else if (search->servers &&
			 (str_eq(member.key, "url") || str_eq(member.key, "httpUrl")))
			take_address(search, member.val);
		else if (!str_eq(member.key, "projects"))
			walk(search, member.val);
		else if (search->plan->workspace)
			walk(search,
			     json_get(member.val, search->plan->workspace, json_type_object));
}

/* Never a file that a run could have written. */
static void read_settings(const struct search *search, const char *name)
{
	scoped_free char *path = strstr(name, ".json") || str_ends_in(name, ".toml") ?
					 user_file_find(search->plan, search->profile, name) :
					 NULL;

	if (!path || user_file_is_writable(path, search->plan))
		return;

	scoped_free char *text = str_ends_in(name, ".toml") ?
					 user_file_read(path, search->plan, IGNORED) :
					 NULL;
	scoped_json json_object *settings = text ? json_object_new_object() :
						   user_file_read_json(path, search->plan, IGNORED);

	if (text)
		toml_parse(settings, text, IGNORED);
	walk(search, settings);
}

static void read_all(const struct search *search)
{
	json_object *settings = json_get(search->profile, "settings", json_type_object), *name;
	json_object_iter each;

	json_each(name, json_get(search->profile, "copies", json_type_array))
		read_settings(search, json_object_get_string(name));
	if (settings)
		json_object_object_foreachC(settings, each)
			read_settings(search, each.key);
}

void programs_list(const struct plan *plan, json_object *profile, struct strv *needed,
		   struct strv *hidden)
{
	scoped_free char *home = user_home();

	read_all(&(struct search){ plan, profile, home, needed, hidden, NULL });
}

void programs_list_servers(const struct plan *plan, struct strv *servers)
{
	read_all(&(struct search){ plan, plan->profile, .servers = servers });
}
