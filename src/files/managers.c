#include "paddock/files/managers.h"

#include "paddock/base/path.h"
#include "paddock/base/user.h"

#define CONFIG ".config/"

const struct settings_file settings_files[] = {
	{ ".npmrc", "NPM_CONFIG_USERCONFIG", .is_flat = true },
	{ CONFIG "pnpm/rc", .is_flat = true },
	{ .path = CONFIG "pnpm/config.yaml" },
	{ ".yarnrc", .is_flat = true },
	{ .path = ".yarnrc.yml" },
	{ .path = ".bunfig.toml" },
	{ CONFIG "pip/pip.conf", .variable = "PIP_CONFIG_FILE" },
	{ .path = ".pip/pip.conf" },
	{ CONFIG "uv/uv.toml", .variable = "UV_CONFIG_FILE" },
	{ CONFIG "pypoetry/config.toml", "POETRY_CONFIG_DIR", .moves_folder = true },
	{ CONFIG "pdm/config.toml", .variable = "PDM_CONFIG_FILE" },
	{ ".condarc", .variable = "CONDARC" },
	{ .path = ".conda/.condarc" },
	{ .path = CONFIG "conda/.condarc" },
	{ ".mambarc", .variable = "MAMBARC" },
	{ ".pixi/config.toml", "PIXI_HOME", .moves_folder = true },
	{ ".cargo/config.toml", "CARGO_HOME", .moves_folder = true },
	{ ".cargo/config", "CARGO_HOME", .moves_folder = true },
	{ CONFIG "go/env", "GOENV", .is_flat = true },
	{ .path = ".m2/settings.xml" },
	{ ".gradle/gradle.properties", "GRADLE_USER_HOME", .moves_folder = true, .is_flat = true },
	{ ".gradle/init.gradle", "GRADLE_USER_HOME", .moves_folder = true },
	{ ".gradle/init.gradle.kts", "GRADLE_USER_HOME", .moves_folder = true },
	{ ".gradle/init.d", "GRADLE_USER_HOME", .moves_folder = true },
	{ .path = ".sbt/repositories" },
	{ ".gemrc", .variable = "GEMRC" },
	{ .path = CONFIG "gem/gemrc" },
	{ ".bundle/config", "BUNDLE_USER_CONFIG", .is_flat = true },
	{ ".composer/config.json", "COMPOSER_HOME", .moves_folder = true },
	{ .path = CONFIG "composer/config.json" },
	{ .path = ".nuget/NuGet/NuGet.Config" },
};

const size_t settings_file_count = ARRAY_LEN(settings_files);

const char *const system_settings_files[] = { "/etc/npmrc",	      "/usr/etc/npmrc",
					      "/usr/local/etc/npmrc", "/etc/pip.conf",
					      "/etc/uv/uv.toml",      "/etc/conda/.condarc",
					      "/etc/gemrc",	      NULL };

char *settings_file_locate(const struct settings_file *file)
{
	const char *moved = file->variable ? user_getenv(file->variable) : NULL;
	const char *below = str_after(file->path, CONFIG);
	scoped_free char *folder = below ? user_config_home() : user_home();

	if (!moved && str_eq(file->path, ".npmrc"))
		moved = user_getenv("npm_config_userconfig");
	if (moved && (moved[0] == '/' || moved[0] == '~')) {
		scoped_free char *whole = user_expand("/", moved);

		return file->moves_folder ? path_join(whole, path_base(file->path)) : TAKE(whole);
	}
	return path_join(folder, below ? below : file->path);
}
