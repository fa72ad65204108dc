#include "paddock/sandbox/toolchains.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/sandbox/shares.h"

/* Version managers whose shims need their whole folder. None keeps credentials in it. */
static const char *const managers[] = { ".pyenv", "pyenv", ".rbenv", ".nodenv", ".goenv",
					".nvm",	  ".asdf", ".volta", ".sdkman" };

/* What a program in PREFIX/bin looks for beside it. Never "etc", where logins are kept. */
static const char *const prefix_parts[] = { "lib",   "lib64",	   "libexec", "include",
					    "share", "pyvenv.cfg", "pkg",     "src" };

static void bring(struct layout *layout, const char *folder, const char *name)
{
	scoped_free char *path = path_join(folder, name);
	struct error unfit;

	if (layout_shows(layout, path) || !fs_exists(AT_FDCWD, path))
		return;

	scoped_free char *real = realpath(path, NULL);
	if (real && layout_shows(layout, real))
		layout_add_links(layout, path);
	else if (real && share_check(real, &unfit) == 0)
		layout_share_as_named(layout, path, false);
}

static bool bring_manager(struct layout *layout, const char *folder)
{
	for (const char *end = folder; *end;) {
		end += 1 + strcspn(end + 1, "/");

		scoped_free char *root = xstrndup(folder, (size_t)(end - folder));
		if (STR_INDEX(managers, path_base(root)) >= 0) {
			bring(layout, root, "");
			return true;
		}
	}
	return false;
}

static void bring_prefix(struct layout *layout, const char *prefix, const char *home)
{
	const char *below_home = path_below(prefix, home);
	scoped_free char *lib = path_join(prefix, "lib");

	if (below_home && str_eq(below_home, ".cargo")) {
		const char *rustup = user_getenv("RUSTUP_HOME");

		bring(layout, rustup ? rustup : home, rustup ? "" : ".rustup");
	} else if (below_home && str_eq(below_home, ".local")) {
		bring(layout, lib, ""); /* its "share" holds keyrings and histories */
	} else if (!(below_home && !*below_home) && !share_covers_system(prefix) &&
		   fs_is_folder(lib)) {
		for (size_t i = 0; i < ARRAY_LEN(prefix_parts); i++)
			bring(layout, prefix, prefix_parts[i]);
	}
}

void toolchains_add(struct layout *layout, const char *search_path, const struct strv *hidden)
{
	scoped_strv struct strv entries = { 0 };
	scoped_free char *home = user_home();

	strv_split(&entries, search_path, ":");
	for (size_t i = 0; i < entries.count; i++) {
		scoped_free char *folder = path_absolute("/", entries.items[i]);
		scoped_free char *prefix = path_parent(folder);

		if (entries.items[i][0] != '/' || layout_shows(layout, folder) ||
		    path_within_any(folder, hidden) || !fs_is_folder(folder) ||
		    bring_manager(layout, folder))
			continue;
		bring(layout, folder, "");
		if (str_eq(path_base(folder), "bin"))
			bring_prefix(layout, prefix, home);
	}
}
