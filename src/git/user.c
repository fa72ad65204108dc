#include "paddock/git/user.h"

#include "paddock/base/path.h"
#include "paddock/base/user.h"

#define INCLUDED_FILES_MAX 64

void git_user_files(struct strv *paths)
{
	scoped_free char *home = user_home();
	scoped_free char *config_home = user_config_home();
	const char *chosen = user_getenv("GIT_CONFIG_GLOBAL");

	if (!chosen)
		strv_adopt(paths, path_join(config_home, "git/config"));
	strv_adopt(paths, chosen ? xstrdup(chosen) : path_join(home, ".gitconfig"));
}

bool git_setting_is_include(const struct git_setting *setting)
{
	return setting->value && str_eq(setting->name, "path") &&
	       (str_eq(setting->section, "include") || str_eq(setting->section, "includeif"));
}

static void load(struct git_config *config, const char *path, int *files_left)
{
	scoped_free char *folder = path_parent(path);
	size_t first = config->count;

	if (--*files_left < 0)
		return;
	git_config_load(config, path);
	for (size_t i = first, end = config->count; i < end; i++) {
		if (!git_setting_is_include(&config->settings[i]))
			continue;

		scoped_free char *included = user_expand(folder, config->settings[i].value);
		str_replace(&config->settings[i].value, included);
		load(config, included, files_left);
	}
}

void git_config_load_deep(struct git_config *config, const char *path)
{
	load(config, path, &(int){ INCLUDED_FILES_MAX });
}

void git_config_load_user(struct git_config *config)
{
	scoped_strv struct strv paths = { 0 };

	strv_push(&paths, "/etc/gitconfig");
	git_user_files(&paths);
	for (size_t i = 0; i < paths.count; i++)
		git_config_load_deep(config, paths.items[i]);
}
