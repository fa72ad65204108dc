#include "paddock/sandbox/gituser.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/model/plan.h"

#define INSIDE_GIT INSIDE_ROOT "/git"
#define COPY_MAX_BYTES (80 * KIB) /* with every byte escaped, it still fits in a message */
#define COPIES_MAX 32

struct copier {
	struct layout *layout;
	int copies;
};

/* A user name alone is harmless for ssh, but on the web it is often a token. */
static bool holds_login(const char *text)
{
	const char *host = text ? strstr(text, "://") : NULL;

	if (!host)
		return false;
	host += strlen("://");

	size_t user = strcspn(host, "@/");
	return host[user] == '@' && (!str_after(text, "ssh:") || memchr(host, ':', user));
}

bool git_setting_is_secret(const struct git_setting *setting)
{
	static const char *const sections[] = { "credential", "sendemail", "imap" };
	static const char *const telling[] = { "token",	  "pass",   "secret", "apikey",
					       "api-key", "header", "cookie", "sslkey" };

	for (size_t i = 0; i < ARRAY_LEN(telling); i++)
		if (strstr(setting->name, telling[i]) && !str_after(setting->section, "color"))
			return true;
	return STR_INDEX(sections, setting->section) >= 0 || holds_login(setting->subsection) ||
	       holds_login(setting->value);
}

static char *add_copy(struct copier *copier, const char *original, const char *text)
{
	char *path = xasprintf(INSIDE_GIT "/%d-%s", ++copier->copies, path_base(original));

	if (strlen(text) <= COPY_MAX_BYTES)
		layout_add(copier->layout, (struct mount_op){ MOUNT_TEXT, path, .source = text });
	else
		strv_adopt(&copier->layout->notices,
			   xasprintf("git in the run goes without %s, which is too large",
				     original));
	return path;
}

static void copy_patterns(struct copier *copier, const char *name, const char *path,
			  struct buf *out)
{
	scoped_free char *text = fs_read(AT_FDCWD, path, MIB);

	if (!text)
		return;

	scoped_free char *copy = add_copy(copier, path, text);
	git_setting_format(out, &(struct git_setting){ "core", NULL, (char *)name, copy });
}

static void copy_config(struct copier *copier, const char *path, int depth, struct buf *out);

/* The condition is kept, for git to judge inside as it would outside. */
static void copy_include(struct copier *copier, const struct git_setting *include,
			 const char *folder, int depth, struct buf *out)
{
	scoped_free char *path = user_expand(folder, include->value);
	scoped_buf struct buf text = { 0 };

	copy_config(copier, path, depth + 1, &text);
	if (text.length == 0)
		return;

	const char *written = include->subsection;
	const char *relative = written && str_after(written, "gitdir") ? strstr(written, ":./") :
									 NULL;
	scoped_free char *anchored = relative ? xasprintf("%.*s:%s%s", (int)(relative - written),
							  written, folder, relative + 2) :
						NULL;
	scoped_free char *copy = add_copy(copier, path, text.data);
	git_setting_format(out, &(struct git_setting){ include->section,
						       anchored ? anchored : include->subsection,
						       include->name, copy });
}

static void copy_config(struct copier *copier, const char *path, int depth, struct buf *out)
{
	scoped_git_config struct git_config config = { 0 };
	scoped_free char *folder = path_parent(path);

	if (depth > 10 || copier->copies >= COPIES_MAX)
		return;
	if (!git_config_load(&config, path))
		strv_adopt(&copier->layout->notices,
			   xasprintf("git in the run gets only part of %s, which has a bad line",
				     path));
	for (size_t i = 0; i < config.count; i++) {
		const struct git_setting *setting = &config.settings[i];

		if (git_setting_is_secret(setting) || !*setting->section)
			continue;
		if (setting->value && str_after(setting->section, "include") &&
		    str_eq(setting->name, "path")) {
			copy_include(copier, setting, folder, depth, out);
		} else if (setting->value && (git_setting_is(setting, "core", "excludesfile") ||
					      git_setting_is(setting, "core", "attributesfile"))) {
			scoped_free char *file = user_expand(folder, setting->value);

			copy_patterns(copier, setting->name, file, out);
		} else {
			git_setting_format(out, setting);
		}
	}
}

void git_user_settings_add(struct layout *layout, struct strv *environment)
{
	struct copier copier = { .layout = layout };
	scoped_free char *home = user_home();
	scoped_free char *config_home = user_config_home();
	scoped_free char *ignore = path_join(config_home, "git/ignore");
	scoped_free char *attributes = path_join(config_home, "git/attributes");
	scoped_free char *first = path_join(config_home, "git/config");
	scoped_free char *second = path_join(home, ".gitconfig");
	const char *chosen = user_getenv("GIT_CONFIG_GLOBAL");
	scoped_buf struct buf text = { 0 };

	buf_puts(&text, "[include]\n\tpath = /etc/gitconfig\n");

	copy_patterns(&copier, "excludesfile", ignore, &text);
	copy_patterns(&copier, "attributesfile", attributes, &text);
	if (!chosen)
		copy_config(&copier, first, 0, &text);
	copy_config(&copier, chosen ? chosen : second, 0, &text);
	/* Other worktrees' folders are read-only, and "git gc" would fail on their logs. */
	buf_puts(&text, "[gc]\n\treflogExpire = never\n\treflogExpireUnreachable = never\n"
			"\tworktreePruneExpire = never\n");

	scoped_free char *copy = add_copy(&copier, chosen ? chosen : second, text.data);
	strv_adopt(environment, xasprintf("GIT_CONFIG_SYSTEM=%s", copy));
}
