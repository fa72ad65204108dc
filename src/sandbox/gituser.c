#include "paddock/sandbox/gituser.h"

#include "certificates.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/files/node.h"
#include "paddock/git/externals.h"
#include "paddock/git/signing.h"
#include "paddock/sandbox/shares.h"
#include "paddock/store/record.h"

#define IGNORES INSIDE_GIT "/ignore-"
#define COPY_MAX_BYTES (80 * KIB) /* with every byte escaped, it still fits in a message */
#define COPIES_MAX 32
#define MODULE_DEPTH 8

struct copier {
	struct layout *layout;
	const char *folder; /* inside, for the copies */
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
	char *path = xasprintf("%s/%d-%s", copier->folder, ++copier->copies, path_base(original));

	if (strlen(text) <= COPY_MAX_BYTES)
		layout_put(copier->layout, MOUNT_TEXT, path, text);
	else
		strv_printf(&copier->layout->notices,
			    "git in the run goes without %s, which is too large", original);
	return path;
}

static void copy_named_file(struct copier *copier, struct git_setting setting, const char *path,
			    struct buf *out)
{
	scoped_free char *text = fs_read(AT_FDCWD, path, MIB);
	const char *shown = text ? text : "";
	bool is_ignores = str_eq(setting.name, "excludesfile");

	if (!text && !is_ignores)
		return;

	scoped_free char *copy = is_ignores ? xasprintf(IGNORES "%zu", copier->layout->count) :
					      add_copy(copier, path, shown);
	if (is_ignores)
		layout_put(copier->layout, MOUNT_TEXT, copy, shown);
	setting.value = copy;
	git_setting_format(out, &setting);
}

static bool names_a_file_to_copy(const struct git_setting *setting)
{
	return setting->value &&
	       (git_setting_is(setting, "core", "excludesfile") ||
		git_setting_is(setting, "core", "attributesfile") ||
		git_setting_is(setting, "commit", "template") ||
		(str_eq(setting->section, "gpg") && str_eq(setting->name, "allowedsignersfile")));
}

/* Git passes over hooks that are absent, and these are often what keeps secrets out of a push. */
static void share_hooks(struct layout *layout, const char *folder)
{
	scoped_free char *real = realpath(folder, NULL);
	scoped_free char *home = user_home();
	scoped_free char *real_home = fs_resolve(home);
	scoped_strv struct strv links = { 0 };

	if (!real || !fs_is_folder(real) || layout_shows(layout, real))
		return;
	fs_trace_links(folder, &links);

	bool is_fit = share_is_allowed(real);
	for (size_t i = 0; i < links.count; i++) {
		scoped_free char *parent = path_parent(links.items[i]);

		/* Any further down could be the work of some earlier run. */
		is_fit &= path_within(home, parent) || path_within(real_home, parent);
	}
	if (is_fit)
		layout_share_as_named(layout, folder, false);
	else
		strv_printf(&layout->notices,
			    "git in the run goes without your hooks in "
			    "%s, which leads to %s; --read shares them",
			    folder, real);
}

static void share_large_files(struct layout *layout, const char *value)
{
	scoped_free char *real = value[0] == '/' ? realpath(value, NULL) : NULL;

	if (real && fs_has(real, "objects") && !fs_has(real, "HEAD") &&
	    !layout_shows(layout, real) && share_is_allowed(real))
		layout_share_as_named(layout, value, false);
}

static void share_named(struct layout *layout, const struct git_setting *setting)
{
	bool is_store = git_setting_is(setting, "lfs", "storage");
	enum mount_reason before = layout->reason;

	if (!setting->value || !strchr("/~", setting->value[0]) || !*setting->value)
		return;

	scoped_free char *path = user_expand("/", setting->value);
	layout->reason = is_store ? REASON_BORROWED : REASON_TOOLCHAIN;
	if (git_setting_is(setting, "core", "hookspath"))
		share_hooks(layout, path);
	else if (is_store)
		share_large_files(layout, setting->value);
	else if (str_eq(setting->section, "http") && str_after(setting->name, "sslca"))
		free(certificates_bring(layout, &(struct plan){ 0 }, path));
	if (str_eq(setting->section, "http") && str_eq(setting->name, "sslcainfo"))
		strv_push_unique(&layout->authorities, path);
	layout->reason = before;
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
		strv_printf(&copier->layout->notices,
			    "git in the run gets only part of %s, which has a bad line", path);
	for (size_t i = 0; i < config.count; i++) {
		const struct git_setting *setting = &config.settings[i];

		if (git_setting_is_secret(setting) || !*setting->section)
			continue;
		share_named(copier->layout, setting);
		if (git_setting_is_include(setting)) {
			copy_include(copier, setting, folder, depth, out);
		} else if (names_a_file_to_copy(setting) && strchr("/~", setting->value[0])) {
			scoped_free char *file = user_expand(folder, setting->value);

			copy_named_file(copier, *setting, file, out);
		} else if (str_eq(setting->section, "gpg") &&
			   str_eq(setting->name, "defaultkeycommand")) {
			buf_puts(out,
				 "[gpg \"ssh\"]\n\tdefaultKeyCommand = echo " SIGNER_DEFAULT_KEY
				 "\n");
		} else {
			git_setting_format(out, setting);
		}
	}
}

/* No key or agent is inside, so git's signing programs are Paddock, which asks the host. */
static void add_signers(struct layout *layout, struct buf *out)
{
	for (enum sign_format format = 0; format < SIGN_FORMAT_COUNT; format++) {
		scoped_free char *path = xasprintf(INSIDE_GIT "/" SIGNER_PREFIX "%s",
						   sign_format_names[format]);

		layout_put(layout, MOUNT_LINK, path, INSIDE_BIN "/paddock");
		git_setting_format(out,
				   &(struct git_setting){ "gpg", (char *)sign_format_names[format],
							  "program", path });
	}
}

void git_user_settings_add(struct layout *layout, struct strv *environment)
{
	struct copier copier = { layout, .folder = INSIDE_GIT };
	scoped_free char *config_home = user_config_home();
	scoped_free char *ignore = path_join(config_home, "git/ignore");
	scoped_free char *attributes = path_join(config_home, "git/attributes");
	scoped_strv struct strv files = { 0 };
	scoped_buf struct buf text = { 0 };
	scoped_buf struct buf own = { 0 };

	copy_named_file(&copier, (struct git_setting){ "core", .name = "excludesfile" }, ignore,
			&text);
	copy_named_file(&copier, (struct git_setting){ "core", .name = "attributesfile" },
			attributes, &text);
	git_user_files(&files);
	strv_each(file, &files)
		copy_config(&copier, file, 0, &text);
	if (text.length > COPY_MAX_BYTES) {
		/* To go on without them could mean, among other things, commits that are not
		 * signed. */
		strv_push(&layout->notices,
			  "your git settings are too large to copy, so git will not start");
		buf_truncate(&text, 0);
		buf_puts(&text, "[the user's settings were too large to copy]\n");
	}
	buf_printf(&own, "[include]\n\tpath = /etc/gitconfig\n%s", buf_text(&text));

	/* Other worktrees' folders are read-only, and "git gc" would fail on their logs. */
	buf_puts(&own, "[gc]\n\treflogExpire = never\n\treflogExpireUnreachable = never\n"
		       "\tworktreePruneExpire = never\n");
	add_signers(layout, &own);
	layout_put(layout, MOUNT_TEXT, INSIDE_GIT_SETTINGS, own.data);
	strv_push(environment, "GIT_CONFIG_SYSTEM=" INSIDE_GIT_SETTINGS);
}

/* The settings are pinned, and still name the user's file, so a link stands there. */
static void link_include(struct copier *copier, const char *path)
{
	scoped_free char *copy = xasprintf(INSIDE_GIT "/included%s", path);
	scoped_buf struct buf text = { 0 };

	copy_config(copier, path, 1, &text);
	if (text.length == 0 || text.length > COPY_MAX_BYTES)
		return;
	layout_add(copier->layout,
		   (struct mount_op){ MOUNT_TEXT, copy, text.data, .reason = REASON_PADDOCK });
	layout_add(copier->layout,
		   (struct mount_op){ MOUNT_LINK, path, copy, .reason = REASON_PADDOCK });
}

/* The caller owns it. NULL unless the setting names a place that the run does not see. */
static char *lead_of(const struct layout *layout, const struct git_setting *setting,
		     const char *git_folder)
{
	bool leads = git_setting_is_include(setting) ||
		     git_setting_is(setting, "core", "hookspath") ||
		     git_setting_is(setting, "lfs", "storage") || str_after(setting->name, "sslca");
	scoped_free char *path = leads && setting->value ? user_expand(git_folder, setting->value) :
							   NULL;

	return path && !layout_shows(layout, path) ? TAKE(path) : NULL;
}

static void add_modules(struct git_externals *externals, const char *folder, int depth)
{
	scoped_strv struct strv names = { 0 };

	if (depth > MODULE_DEPTH || fs_list_folders(AT_FDCWD, folder, &names) < 0)
		return;
	strv_each(name, &names) {
		scoped_free char *module = path_join(folder, name);
		bool is_repository = fs_has(module, "HEAD");
		scoped_free char *more = path_join(module, is_repository ? "modules" : "");

		if (is_repository)
			git_externals_find_objects(externals, module);
		add_modules(externals, more, depth + 1);
	}
}

/* Git LFS looks for its own objects beside those that are borrowed. */
static void share_objects(struct layout *layout, const char *place)
{
	scoped_free char *large = path_absolute(place, "../lfs/objects");
	scoped_free char *real = fs_resolve(large);

	layout_share_as_named(layout, place, false);
	if (str_eq(path_base(place), "objects") && str_ends_in(real, "/lfs/objects") &&
	    !layout_shows(layout, real))
		layout_share_as_named(layout, large, false);
}

/* Only a git folder's own parts are disarmed, so no other that runs can write is believed. */
static bool is_sound(const struct layout *layout, const struct git_externals *externals,
		     size_t index)
{
	const char *source = externals->sources.items[index];
	scoped_free char *real = fs_resolve(source);
	scoped_strv struct strv links = { 0 };

	fs_trace_links(externals->places.items[index], &links);
	for (size_t i = 0; i < links.count; i++)
		if (layout_can_write(layout, links.items[i]) && !str_eq(links.items[i], source))
			return false;
	return strv_contains(&externals->own, source) ||
	       (layout_shows(layout, real) && !layout_can_write(layout, real));
}

static void bring(struct layout *layout, const struct plan *plan, const struct state *state,
		  const struct git_externals *externals, size_t index)
{
	const char *place = externals->places.items[index],
		   *source = externals->sources.items[index];
	scoped_free char *real = fs_resolve(place);

	if (layout_shows(layout, real))
		layout_add_links(layout, place);
	else if (path_within_any(real, &plan->hide) || !share_is_allowed(real))
		return;
	else if (!is_sound(layout, externals, index) || record_may_have_planted(state, source))
		strv_printf(&layout->notices,
			    "git in the run goes without %s, since another run could "
			    "have made %s lead there; --read shares it",
			    real, source);
	else
		share_objects(layout, place);
}

/* What a repository's own settings name outside it: includes, hooks and Git LFS's store. */
static void bring_settings(struct layout *layout, const struct state *state, const char *common)
{
	struct copier copier = { layout, .folder = INSIDE_GIT "/repository" };
	scoped_free char *file = path_join(common, "config");
	scoped_git_config struct git_config config = { 0 };
	bool is_checked = false;

	git_config_load(&config, file);
	for (size_t i = 0; i < config.count; i++) {
		const struct git_setting *setting = &config.settings[i];
		scoped_free char *path = lead_of(layout, setting, common);

		if (!path)
			continue;
		if (!is_checked && record_may_have_planted(state, file)) {
			strv_printf(&layout->notices,
				    "git in the run goes without the files that %s names, "
				    "since another run could have written it",
				    file);
			return;
		}
		is_checked = true;
		if (git_setting_is_include(setting))
			link_include(&copier, path);
		else if (!git_setting_is(setting, "core", "hookspath") || git_holds_hooks(path))
			share_named(layout, setting);
	}
}

/* A checkout has the user's objects in another place, from which no relative path would lead. */
static void cover_alternates(struct layout *layout, const char *common)
{
	scoped_free char *list = path_join(common, GIT_ALTERNATES);
	scoped_git_externals struct git_externals externals = { 0 };
	scoped_buf struct buf text = { 0 };

	if (!fs_exists(AT_FDCWD, list))
		return;
	git_externals_find_objects(&externals, common);
	strv_each(place, &externals.places)
		if (!path_within(place, common))
			buf_printf(&text, "%s\n", place);
	layout_add(layout, (struct mount_op){ MOUNT_COVER, INSIDE_OBJECTS "/info/alternates",
					      buf_text(&text), .reason = REASON_PADDOCK });
}

void git_externals_bring(struct layout *layout, const struct plan *plan, const struct state *state)
{
	SCOPED(git_folders_free) struct git_folders git = git_folders_find(plan->workspace);
	scoped_git_externals struct git_externals externals = { 0 };

	if (!git.common)
		return;

	scoped_free char *modules = path_join(git.common, "modules");
	git_externals_find_objects(&externals, git.common);
	git_externals_find_links(&externals, git.common);
	add_modules(&externals, modules, 0);
	layout->reason = REASON_BORROWED;
	for (size_t i = 0; i < externals.places.count; i++)
		bring(layout, plan, state, &externals, i);
	bring_settings(layout, state, git.common);
	if (plan->mode == MODE_WORKTREE)
		cover_alternates(layout, git.common);
}

static void append_pattern(struct buf *patterns, const char *path)
{
	scoped_free char *folder = path_parent(path);
	scoped_free char *top = git_tree_top(folder);

	buf_puts(patterns, "\n/");
	for (const char *at = top ? path_below(path, top) : path_base(path); *at; at++)
		buf_printf(patterns, strchr("\\*?[ ", *at) ? "\\%c" : "%c",
			   *at == '\n' ? '?' : *at);
}

void git_user_ignore(struct layout *layout, const struct strv *paths)
{
	scoped_buf struct buf patterns = { 0 };

	strv_each(path, paths)
		if (!strstr(path, "/.git/"))
			append_pattern(&patterns, path);
	for (size_t i = 0, count = layout->count; patterns.length > 0 && i < count; i++)
		if (str_after(layout->ops[i].path, IGNORES))
			layout_add(layout,
				   (struct mount_op){ MOUNT_TEXT, layout->ops[i].path,
						      patterns.data, .reason = REASON_PADDOCK });
}
