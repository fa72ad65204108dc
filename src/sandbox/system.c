#include "system.h"

#include <glob.h>
#include <grp.h>
#include <link.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/library.h"
#include "paddock/base/path.h"
#include "paddock/base/preload.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/model/address.h"

#define PROFILE "/etc/profile"
#define SSH_FOLDER "/etc/ssh"
#define SSH_CONFIG SSH_FOLDER "/ssh_config"
#define TEXT_MAX_BYTES (64 * KIB)
#define COPIES_MAX 32
#define RESOLVER "/etc/resolv.conf"
/* A signal can make a try fail, within the C library where nothing else would repeat it. */
#define RESOLVER_TEXT "nameserver 127.0.0.1\nnameserver 127.0.0.1\noptions attempts:5\n"
#define HOSTS "/etc/hosts"

static const char restore_path[] = "paddock_lost=\n"
				   "while [ -n \"$paddock_path\" ]; do\n"
				   "\tpaddock_one=${paddock_path%%:*}\n"
				   "\tcase :$PATH: in *:\"$paddock_one\":*) ;; *) "
				   "paddock_lost=$paddock_lost$paddock_one: ;; esac\n"
				   "\tpaddock_path=${paddock_path#\"$paddock_one\"}\n"
				   "\tpaddock_path=${paddock_path#:}\n"
				   "done\n"
				   "PATH=$paddock_lost$PATH\n"
				   "unset paddock_lost paddock_one paddock_path\n";

struct copier {
	struct layout *layout;
	const struct plan *plan;
	int copies;
};

static bool is_hidden(const struct plan *plan, const char *path)
{
	scoped_free char *real = plan->hide.count > 0 ? fs_resolve(path) : NULL;

	return real && (path_within_any(real, &plan->hide) || path_within_any(path, &plan->hide));
}

/* Agents start login shells, in which Debian's would drop the shims and toolchains from PATH. */
static void add_profile(struct layout *layout, const struct plan *plan)
{
	scoped_fd int root = fs_open_folder(AT_FDCWD, plan->rootfs ? plan->rootfs : "/");
	scoped_free char *text = fs_read_beneath(root, &PROFILE[1], TEXT_MAX_BYTES);

	if (!text || !strstr(text, "PATH=") || is_hidden(plan, PROFILE))
		return;

	scoped_free char *wrapped = xasprintf("paddock_path=$PATH\n%s\n%s", text, restore_path);
	layout_put(layout, MOUNT_COVER, PROFILE, wrapped);
}

static char *copy_ssh_config(struct copier *copier, const char *path);

static void copy_ssh_includes(struct copier *copier, const char *pattern, struct buf *out)
{
	scoped_free char *whole = path_absolute(SSH_FOLDER, pattern);
	glob_t found = { 0 };

	glob(whole, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc && copier->copies < COPIES_MAX; i++) {
		scoped_free char *copy = xasprintf(INSIDE_ROOT "/ssh/%d-config", ++copier->copies);
		scoped_free char *text = copy_ssh_config(copier, found.gl_pathv[i]);

		if (!text)
			continue;
		layout_put(copier->layout, MOUNT_TEXT, copy, text);
		buf_printf(out, "Include %s\n", copy);
	}
	globfree(&found);
}

/* The file's text, in which each Include names a copy; or NULL. */
static char *copy_ssh_config(struct copier *copier, const char *path)
{
	scoped_free char *text = fs_read(AT_FDCWD, path, TEXT_MAX_BYTES);
	scoped_strv struct strv lines = { 0 };
	struct buf out = { 0 };

	if (!text || is_hidden(copier->plan, path))
		return NULL;
	strv_split(&lines, text, "\n");
	strv_each(line, &lines) {
		scoped_strv struct strv words = { 0 };

		if (line[0] == '#')
			continue;
		strv_split(&words, line, " \t\r=\"");
		if (words.count == 0 || strcasecmp(words.items[0], "include") != 0) {
			buf_printf(&out, "%s\n", line);
			continue;
		}
		for (size_t j = 1; j < words.count && words.items[j][0] != '#'; j++)
			copy_ssh_includes(copier, words.items[j], &out);
	}
	return buf_take(&out);
}

/* Inside, root's files belong to nobody, and ssh will not start if it is to include one. */
static void add_ssh_config(struct layout *layout, const struct plan *plan)
{
	struct copier copier = { layout, .plan = plan };
	scoped_free char *text = copy_ssh_config(&copier, SSH_CONFIG);

	if (copier.copies > 0)
		layout_put(layout, MOUNT_COVER, SSH_CONFIG, text);
}

/* The names that a directory service has, the run can learn from nobody. */
static void add_account(struct layout *layout, const struct plan *plan, const char *path,
			unsigned id, char *(*look_up)(void))
{
	scoped_free char *text = fs_read(AT_FDCWD, path, TEXT_MAX_BYTES);
	scoped_free char *field = xasprintf(":%u:", id);
	scoped_strv struct strv lines = { 0 };

	strv_split(&lines, text ? text : "", "\n");
	for (size_t i = 0; i < lines.count; i++) {
		const char *second = strchr(lines.items[i], ':'),
			   *third = second ? strchr(second + 1, ':') : NULL;

		if (third && str_after(third, field))
			return;
	}

	scoped_free char *line = text && !is_hidden(plan, path) ? look_up() : NULL;
	scoped_free char *real = line ? fs_resolve(path) : NULL;
	scoped_free char *longer = line ? xasprintf("%s\n%s", line, text) : NULL;
	if (line && !strchr(line, '\n'))
		layout_put(layout, MOUNT_COVER, real, longer);
}

static char *look_up_user(void)
{
	const struct passwd *user = getpwuid(geteuid());

	return user ? xasprintf("%s:x:%u:%u:%.*s:%s:%s", user->pw_name, user->pw_uid, user->pw_gid,
				(int)strcspn(user->pw_gecos, ":"), user->pw_gecos, user->pw_dir,
				user->pw_shell) :
		      NULL;
}

static char *look_up_group(void)
{
	const struct group *group = getgrgid(getegid());

	return group ? xasprintf("%s:x:%u:", group->gr_name, group->gr_gid) : NULL;
}

static bool is_added(const struct plan *plan, const char *name)
{
	strv_each(entry, &plan->hosts)
		if (strncasecmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == ':')
			return true;
	return false;
}

/* Any other name must be asked of the keeper, which then knows a connection by it. */
static bool stays_inside(const struct plan *plan, const char *line)
{
	scoped_free char *entry = xstrndup(line, strcspn(line, "#"));
	scoped_strv struct strv words = { 0 };
	struct address address;

	strv_split(&words, entry, " \t\r");
	for (size_t i = 1; i < words.count; i++)
		if (is_added(plan, words.items[i]))
			return false;
	return words.count < 2 || str_after(words.items[1], "ip6-") ||
	       (address_parse(words.items[0], &address) && address_is_loopback(&address));
}

static void add_hosts(struct layout *layout, const struct plan *plan)
{
	scoped_free char *text = fs_read(AT_FDCWD, HOSTS, TEXT_MAX_BYTES);
	scoped_strv struct strv lines = { 0 };
	scoped_buf struct buf kept = { 0 };
	bool differs = !text;

	strv_split(&lines, text ? text : "127.0.0.1 localhost\n::1 localhost", "\n");
	strv_each(line, &lines)
		if (stays_inside(plan, line))
			buf_printf(&kept, "%s\n", line);
		else
			differs = true;
	if (differs)
		layout_put(layout, MOUNT_COVER, HOSTS, buf_text(&kept));
}

/* Leads the run's look-ups of names to its keeper, or on the host's network to the host's resolver.
 */
static void add_resolver(struct layout *layout, const struct plan *plan)
{
	if (plan->net == NET_POLICY) {
		layout_put(layout, MOUNT_COVER, RESOLVER, RESOLVER_TEXT);
		add_hosts(layout, plan);
	} else if (plan->net == NET_HOST) {
		/* It is often a link into /run, of which a run has its own. */
		scoped_free char *text = fs_read(AT_FDCWD, RESOLVER, TEXT_MAX_BYTES);

		layout_put(layout, MOUNT_COVER, RESOLVER, text ? text : "");
	}
}

void system_cover_settings(struct layout *layout, const struct plan *plan)
{
	layout->reason = REASON_PADDOCK;
	add_resolver(layout, plan);
	add_profile(layout, plan);
	if (geteuid() == 0 || plan->rootfs)
		return;
	add_ssh_config(layout, plan);
	add_account(layout, plan, "/etc/passwd", geteuid(), look_up_user);
	add_account(layout, plan, "/etc/group", getegid(), look_up_group);
}

static int add_library(struct dl_phdr_info *library, size_t size, void *layout)
{
	scoped_free char *real = library->dlpi_name[0] == '/' ? fs_resolve(library->dlpi_name) :
								NULL;
	bool is_loader = library->dlpi_addr == getauxval(AT_BASE);
	scoped_free char *inside = path_join(INSIDE_LIB, path_base(library->dlpi_name));

	(void)size;
	if (real)
		layout_put(layout, MOUNT_SHARE, is_loader ? INSIDE_LOADER : inside, real);
	return 0;
}

void system_add_paddock(struct layout *layout, const char *program, bool has_image)
{
	static const char starter[] = "#!/bin/sh\nexec " INSIDE_LOADER " --library-path " INSIDE_LIB
				      " --argv0 \"$0\" " INSIDE_LIB "/paddock \"$@\"\n";

	layout->reason = REASON_PADDOCK;
	if (!has_image) {
		layout_put(layout, MOUNT_SHARE, INSIDE_BIN "/paddock", program);
		return;
	}
	library_load("");
	dl_iterate_phdr(add_library, layout);
	layout_put(layout, MOUNT_SHARE, INSIDE_LIB "/paddock", program);
	layout_put(layout, MOUNT_TEXT, INSIDE_BIN "/paddock", starter);
}

void system_add_folders(struct layout *layout)
{
	layout->reason = REASON_SYSTEM;
	for (const char *const *folder = system_folders; *folder; folder++) {
		scoped_free char *target = fs_read_link(AT_FDCWD, *folder);

		if (target)
			layout_put(layout, MOUNT_LINK, *folder, target);
		else if (fs_exists(AT_FDCWD, *folder))
			layout_share(layout, *folder, false);
	}
}
