#include "packages.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "certificates.h"
#include "lent.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/files/managers.h"
#include "paddock/files/node.h"
#include "paddock/files/userfile.h"
#include "paddock/sandbox/environment.h"
#include "paddock/sandbox/shares.h"
#include "paddock/secrets/secrets.h"
#include "paddock/secrets/sift.h"

#define COPIES ".cache/paddock/settings" /* in a private home: each as it was last copied */
#define COVER_MAX_BYTES (80 * KIB)
#define SCRIPTS_MAX 32

/* Whether a setting names a place that its program writes to. */
static bool is_written(const char *name)
{
	static const char *const parts[] = { "cache",  "store",	 "tmp",		"temp",
					     "target", "prefix", "folder",	"localRepo",
					     "gopath", "gobin",	 "virtualenvs", "log" };

	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (strcasestr(name, parts[i]))
			return true;
	return false;
}

static bool is_given(const struct plan *plan, const char *reference)
{
	const char *start = reference + strspn(reference, "${");
	scoped_free char *name = xstrndup(start, strcspn(start, "}:-?"));
	scoped_free char *assigned = xasprintf("%s=", name);

	for (size_t i = 0; i < plan->env.count; i++)
		if (str_eq(plan->env.items[i], name) || str_after(plan->env.items[i], assigned))
			return true;
	return strv_contains(&plan->secrets, name);
}

/* A place of the host's that the run does not have. Those in the home it has its own of. */
static bool is_lacking(const struct bringing *bringing, const char *path)
{
	const struct mount_op *around = layout_find(bringing->layout, path);

	return !around || !around->writable;
}

/* Many a registry has the word in its name too. */
static bool sets_proxy(const char *name)
{
	static const char *const endings[] = { "httpproxy",  "httpsproxy",   "noproxy",
					       "allproxy",   "proxyhost",    "proxyport",
					       "proxyuser",  "proxyservers", "pipproxy",
					       "configproxy" };
	scoped_buf struct buf letters = { 0 };

	for (; *name; name++)
		if (isalpha((unsigned char)*name))
			buf_putc(&letters, (char)tolower((unsigned char)*name));
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (str_ends_in(buf_text(&letters), endings[i]))
			return !str_eq(buf_text(&letters), "gonoproxy");
	return str_eq(buf_text(&letters), "proxy");
}

/* Such as a list of constraints, or a wrapper for the compiler. */
static bool bring_file(const struct bringing *bringing, const char *path, const char *real)
{
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf text = { 0 };
	scoped_free char *folder = path_parent(real);
	scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);
	struct node file = node_at(dir, path_base(real));

	if (file.type != NODE_FILE || secrets_are_likely_in(real) || secrets_are_likely_in(path) ||
	    user_file_is_off_limits(path, bringing->plan) || !share_is_allowed(real))
		return false;
	if (!(file.mode & S_IXUSR) &&
	    (node_read(&file, &text, SECRETS_FILE_MAX_BYTES) < 0 ||
	     strlen(buf_text(&text)) < text.length || secrets_find(&found, "settings.conf", &text)))
		return false;
	layout_share_as_named(bringing->layout, path, false);
	return true;
}

/* As opposed to a client's own certificate. */
static bool names_authorities(const char *name)
{
	static const char *const parts[] = { "cafile", "cainfo", "ca_cert", "ssl_verify" };

	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (strcasestr(name, parts[i]))
			return true;
	return str_eq(name, "cert");
}

static char *judge_path(const struct bringing *bringing, const struct setting *setting,
			const char *path)
{
	scoped_free char *real = realpath(path, NULL);

	if (real && names_authorities(setting->name))
		strv_push_unique(&bringing->layout->authorities, real);
	if (real && layout_shows(bringing->layout, real) && !is_written(setting->name)) {
		layout_add_links(bringing->layout, path);
		return xstrdup(setting->line);
	}

	bool may_certify = real && (!fs_is_folder(real) || strcasestr(setting->name, "cert") ||
				    strcasestr(setting->name, "capath"));
	scoped_free char *certificates =
		may_certify ? certificates_bring(bringing->layout, bringing->plan, path) : NULL;
	if (certificates)
		return str_eq(certificates, path) ?
			       xstrdup(setting->line) :
			       str_substitute(setting->line, setting->value, certificates);
	if (is_written(setting->name))
		return is_lacking(bringing, path) ? NULL : xstrdup(setting->line);
	if (real && !bring_file(bringing, path, real))
		strv_printf(bringing->left_out,
			    "%s leads to %s, which stays outside; --read shares it", setting->name,
			    path);
	return xstrdup(setting->line);
}

static char *judge(void *context, const struct setting *setting)
{
	const struct bringing *bringing = context;
	bool is_path = setting->value[0] == '/' || str_after(setting->value, "~/");
	scoped_free char *path = is_path ? user_expand("/", setting->value) : NULL;

	if (setting->is_secret)
		return is_given(bringing->plan, setting->value) ? xstrdup(setting->line) : NULL;
	/* The keeper goes through the proxy, and the run need not know of it. */
	if (bringing->plan->net != NET_HOST && sets_proxy(setting->name))
		return NULL;
	return path ? judge_path(bringing, setting, path) : xstrdup(setting->line);
}

char *packages_sift_variable(const struct bringing *bringing, const char *name, const char *value)
{
	return secrets_sift_variable(name, value, &(struct sieve){ judge, (void *)bringing });
}

/* NULL, with errno set, if it cannot be read. */
static char *read_sifted(const struct bringing *bringing, const char *path, const char *name)
{
	scoped_fd int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	scoped_buf struct buf bytes = { 0 };
	scoped_buf struct buf text = { 0 };

	if (file < 0 || fd_read_all(file, &bytes, SECRETS_FILE_MAX_BYTES) < 0)
		return NULL;
	text_decode(&text, buf_text(&bytes), bytes.length);
	return secrets_sift(name, buf_text(&text), &(struct sieve){ judge, (void *)bringing });
}

static bool has_name(const struct strv *lines, const char *line)
{
	size_t length = strcspn(line, "= ");

	for (size_t i = 0; i < lines->count; i++)
		if (strcspn(lines->items[i], "= ") == length &&
		    strncmp(lines->items[i], line, length) == 0)
			return true;
	return false;
}

/* The user's lines, and then those that a run has added under other names. */
static char *merge_lines(const char *users, const char *last, const char *present)
{
	scoped_strv struct strv copied = { 0 };
	scoped_strv struct strv lines = { 0 };
	struct buf text = { 0 };

	strv_split(&copied, users, "\n");
	strv_split(&copied, last, "\n");
	strv_split(&lines, present, "\n");
	buf_puts(&text, users);
	for (size_t i = 0; i < lines.count; i++)
		if (!has_name(&copied, lines.items[i]))
			buf_printf(&text, "%s\n", lines.items[i]);
	return buf_take(&text);
}

static int put(int home, const char *path, const char *text, struct error *err)
{
	scoped_fd int parent = fs_make_way(home, path);

	if (parent < 0)
		return error_errno(err, "cannot make a place for %s", path);
	if (!*text)
		return unlinkat(parent, path_base(path), 0) < 0 && errno != ENOENT ?
			       error_errno(err, "cannot remove %s", path) :
			       0;
	return fs_replace(parent, path_base(path), text, strlen(text), err);
}

static void set_aside(const struct bringing *bringing, int home, const char *path)
{
	scoped_fd int parent = fs_make_way(home, path);

	for (int i = 1; i < 1000; i++) {
		scoped_free char *name = xasprintf("%s.~%d~", path_base(path), i);

		if (renameat2(parent, path_base(path), parent, name, RENAME_NOREPLACE) == 0)
			strv_printf(&bringing->layout->notices,
				    "your ~/%s takes the place of the one that a run has "
				    "made in its home, which is now %s",
				    path, name);
		else if (errno == EEXIST)
			continue;
		return;
	}
}

/* With an empty `users`, what was copied before is taken back. */
static int install(const struct bringing *bringing, int home, const char *path, bool is_flat,
		   const char *users, struct error *err)
{
	scoped_free char *flat_name = str_substitute(path, "/", "%");
	scoped_free char *record = path_join(COPIES, flat_name);
	scoped_free char *last = fs_read_beneath(home, record, MIB);
	scoped_free char *present = fs_read_beneath(home, path, MIB);
	bool is_runs_own = present ? !str_eq(present, last ? last : "") && !str_eq(present, users) :
				     errno != ENOENT;
	bool merges = is_runs_own && is_flat && present;
	scoped_free char *text = merges ? merge_lines(users, last ? last : "", present) :
					  xstrdup(users);

	if (is_runs_own && !merges && *users)
		set_aside(bringing, home, path);
	if ((!is_runs_own || merges || *users) && !str_eq(text, present ? present : "") &&
	    put(home, path, text, err) < 0)
		return -1;
	return str_eq(users, last ? last : "") ? 0 : put(home, record, users, err);
}

struct copying {
	const struct bringing *bringing;
	int home;
	struct strv earlier; /* the records in COPIES that have yet to be seen to */
};

static int copy_file(struct copying *copying, const char *source, const char *path, bool is_flat,
		     struct error *err)
{
	const struct bringing *bringing = copying->bringing;
	scoped_free char *record = str_substitute(path, "/", "%");

	if (access(source, R_OK) < 0 || user_file_is_off_limits(source, bringing->plan))
		return 0;

	scoped_free char *text = read_sifted(bringing, source, path);
	/* To go on without it could mean running install scripts, or asking a public registry. */
	if (!text)
		return error_errno(err, "cannot copy %s for the run (--hide leaves it out)",
				   source);
	if (strstr(text, "/" STAND_IN))
		strv_printf(&bringing->layout->notices,
			    "an address in %s seems to hold a token, so the run has a "
			    "stand-in for that; --read gives it the whole file",
			    source);
	if (copying->home < 0)
		return 0;
	if (str_eq(path, ".npmrc"))
		lent_add_to_npmrc(bringing->plan, &text);
	strv_remove(&copying->earlier, record);
	strv_push(&bringing->layout->copies, path);
	return install(bringing, copying->home, path, is_flat, text, err);
}

static int copy_entry(struct copying *copying, const struct settings_file *file, struct error *err)
{
	scoped_free char *source = settings_file_locate(file);
	scoped_strv struct strv names = { 0 };

	if (!str_ends_in(file->path, ".d"))
		return copy_file(copying, source, file->path, file->is_flat, err);
	fs_list_some(AT_FDCWD, source, SCRIPTS_MAX, &names, NULL);
	strv_each(name, &names) {
		scoped_free char *from = path_join(source, name);
		scoped_free char *to = path_join(file->path, name);

		if (strstr(name, ".gradle") && copy_file(copying, from, to, false, err) < 0)
			return -1;
	}
	return 0;
}

static int take_back(const struct copying *copying, const char *record, struct error *err)
{
	scoped_free char *path = str_substitute(record, "%", "/");

	for (size_t i = 0; i < settings_file_count; i++)
		if (path_within(path, settings_files[i].path) && !strstr(path, "/.."))
			return install(copying->bringing, copying->home, path,
				       settings_files[i].is_flat, "", err);
	return 0;
}

int packages_copy_settings(const struct bringing *bringing, const char *home, struct error *err)
{
	scoped_fd int dir = home ? fs_open_folder(AT_FDCWD, home) : -1;
	scoped_fd int records = fs_open_beneath(dir, COPIES, O_PATH | O_DIRECTORY);
	struct copying copying = { bringing, .home = dir };
	int result = 0;

	fs_list_some(records, ".", 2 * settings_file_count + SCRIPTS_MAX, &copying.earlier, NULL);
	for (size_t i = 0; result == 0 && i < settings_file_count; i++)
		result = copy_entry(&copying, &settings_files[i], err);
	for (size_t i = 0; result == 0 && i < copying.earlier.count; i++)
		result = take_back(&copying, copying.earlier.items[i], err);
	strv_free(&copying.earlier);
	return result;
}

void packages_cover_settings(const struct bringing *bringing, const char *path)
{
	scoped_free char *text = read_sifted(bringing, path, path_base(path));
	bool is_fit = text && strlen(text) <= COVER_MAX_BYTES;

	layout_add(bringing->layout,
		   (struct mount_op){ is_fit ? MOUNT_COVER : MOUNT_MASK, path, is_fit ? text : NULL,
				      .reason = REASON_SECRET });
}

void packages_cover_system_settings(const struct bringing *bringing)
{
	for (size_t i = 0; system_settings_files[i]; i++) {
		const char *path = system_settings_files[i];
		scoped_free char *real = access(path, R_OK) == 0 ? realpath(path, NULL) : NULL;
		const struct mount_op *share = real ? layout_find(bringing->layout, real) : NULL;

		if (share && share->reason == REASON_SYSTEM)
			packages_cover_settings(bringing, real);
	}
}

/* The line is `storeDir: PATH/v10` in YAML, or the same in JSON. */
static char *recorded_pnpm_store(const char *workspace)
{
	scoped_free char *file = path_join(workspace, "node_modules/.modules.yaml");
	scoped_free char *text = fs_read(AT_FDCWD, file, 4 * MIB);
	const char *key = text ? strstr(text, "storeDir") : NULL;
	const char *value =
		key ? key + strlen("storeDir") + strspn(key + strlen("storeDir"), "\"': ") : NULL;

	if (!value || value[0] != '/')
		return NULL;

	scoped_free char *written = xstrndup(value, strcspn(value, "\"'\r\n"));
	return path_absolute(written, "..");
}

static char *default_pnpm_store(void)
{
	const char *own = user_getenv("PNPM_HOME");
	const char *data = user_getenv("XDG_DATA_HOME");
	scoped_free char *home = user_home();

	if (own)
		return path_absolute(own, "store");
	return data ? path_absolute(data, "pnpm/store") :
		      path_join(home, ".local/share/pnpm/store");
}

/* The path may come from a file that a run wrote, so it must not cover anything that matters. */
static bool can_be_mounted(const struct layout *layout, const char *store)
{
	const struct mount_op *around = layout_find(layout, store);

	if (strlen(store) > NAME_MAX || !strstr(path_base(store), "store") ||
	    !share_is_allowed(store))
		return false;
	if (!around || around->kind == MOUNT_PRIVATE)
		return true;

	scoped_free char *real = realpath(store, NULL);
	return around->reason == REASON_TOOLCHAIN && real && str_eq(real, store) &&
	       fs_is_folder(store);
}

int pnpm_add_store(const struct bringing *bringing, struct strv *environment, const char *kept,
		   struct error *err)
{
	struct layout *layout = bringing->layout;
	const char *workspace = bringing->plan->workspace;
	scoped_free char *recorded = recorded_pnpm_store(workspace);

	if (!recorded && !fs_has(workspace, "pnpm-lock.yaml") &&
	    !fs_has(workspace, "pnpm-workspace.yaml"))
		return 0;

	/* Only here, since npm warns of the first of these, which pnpm needs before version 11. */
	scoped_free char *store = recorded ? TAKE(recorded) : default_pnpm_store();
	scoped_free char *assignment = xasprintf("pnpm_config_store_dir=%s", store);
	environment_put(environment, assignment + strlen("p"));
	environment_put(environment, assignment);
	if (!can_be_mounted(layout, store))
		return 0;
	if (fs_make_folders(kept, err) < 0)
		return -1;
	layout_add(layout, (struct mount_op){ MOUNT_PRIVATE, store, kept, .writable = true,
					      .reason = REASON_HOME });
	return 0;
}
