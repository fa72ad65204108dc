#include "paddock/agents/home.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/embed.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/model/mount.h"
#include "paddock/policy/document.h"

/* Each thing is made under this name in the run's folder, out of any run's reach, and then moved.
 */
#define STAGED "staged"
#define COPIED_MAX_BYTES (64 * MIB)
#define COPIED_MAX_FILES 10000
#define DEPTH_MAX 32

EMBED(agent_notes, "src/agents/notes.md");

struct refresh {
	const struct outfitting *setting;
	json_object *profile;
	int64_t bytes, files;
	bool is_cut_short;
};

static bool is_beyond_runs(const char *link)
{
	scoped_free char *home = user_home();

	for (const char *const *folder = system_folders; *folder; folder++)
		if (path_within(link, *folder))
			return true;
	return path_within(home, link);
}

/* The first link is the user's, into their dotfiles. There, some run may have made the next. */
static bool is_led_astray(const char *path, const struct plan *plan)
{
	scoped_free char *real = fs_resolve(path);
	scoped_free char *bounds = NULL;
	scoped_strv struct strv links = { 0 };

	fs_trace_links(path, &links);
	for (size_t i = 0; i < links.count; i++) {
		const char *link = links.items[i];
		scoped_free char *parent = path_parent(link);
		scoped_free char *target = is_beyond_runs(link) ? NULL :
								  fs_read_link(AT_FDCWD, link);
		bool is_writable = (plan->workspace && path_within(link, plan->workspace)) ||
				   path_within_any(link, &plan->write);

		if (target && (bounds ? !path_within(real, bounds) :
					is_writable && !(plan->workspace &&
							 path_within(real, plan->workspace))))
			return true;
		if (target && !bounds)
			bounds = path_absolute(parent, target);
	}
	return path_within_any(real, &plan->hide);
}

json_object *home_read_settings(const char *path, const struct plan *plan, struct error *err)
{
	scoped_document struct document document = { 0 };
	scoped_buf struct buf bytes = { 0 };
	scoped_free char *text = fs_read(AT_FDCWD, path, COPIED_MAX_BYTES);

	if (!text || is_led_astray(path, plan)) {
		errno = text ? ELOOP : errno;
		error_errno(err, "cannot read %s", path);
		return NULL;
	}
	buf_puts(&bytes, text[strspn(text, " \t\r\n")] ? text : "{}");

	json_object *plain = json_parse(bytes.data, bytes.length, err);
	return plain || document_parse(&document, path, &bytes, err) < 0 ? plain :
									   TAKE(document.root);
}

/* Where the user has it; NULL if nowhere. A login starts from nothing. */
static char *find_users(const struct refresh *refresh, const char *name)
{
	const char *folder = json_get_string(refresh->profile, "folder", NULL);
	const char *moved = user_getenv(json_get_string(refresh->profile, "folderEnv", ""));
	const char *other = user_getenv(json_get_string(refresh->profile, "homeEnv", ""));
	const char *below = folder ? path_below(name, folder) : NULL;
	scoped_free char *home = user_home();
	scoped_free char *path = moved ? path_join(moved, below ? below : name) :
					 path_join(other ? other : home, name);

	return !refresh->setting->run->plan.is_login && path[0] == '/' && access(path, F_OK) == 0 ?
		       TAKE(path) :
		       NULL;
}

static int write_masked(const struct refresh *refresh, const struct buf *bytes, mode_t mode,
			int dir, const char *name)
{
	const struct redactor *redactor = &refresh->setting->run->redactor;
	scoped_fd int file = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				    0600 | (mode & 0100));
	scoped_buf struct buf masked = { 0 };
	struct redaction stream = { 0 };

	redaction_feed(&stream, redactor, buf_text(bytes), bytes->length, &masked);
	redaction_finish(&stream, redactor, &masked);
	return file < 0 ? -1 : fd_write_all(file, buf_text(&masked), masked.length);
}

/* The links that people make to their dotfiles, at the top or just below, are followed. */
static int copy(struct refresh *refresh, const char *source, int dir, const char *name, int depth)
{
	scoped_free char *target = fs_read_link(AT_FDCWD, source);
	scoped_strv struct strv names = { 0 };
	scoped_buf struct buf bytes = { 0 };
	struct stat info;

	if (depth <= 1 && is_led_astray(source, &refresh->setting->run->plan))
		return 0;
	if (target && depth > 1)
		return symlinkat(target, dir, name);

	scoped_fd int from = open(source, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (from < 0 || fstat(from, &info) < 0 || str_eq(name, ".git"))
		return 0;
	if (++refresh->files > COPIED_MAX_FILES || depth > DEPTH_MAX ||
	    refresh->bytes + info.st_size > COPIED_MAX_BYTES) {
		refresh->is_cut_short = true;
		return 0;
	}
	if (S_ISREG(info.st_mode)) {
		refresh->bytes += info.st_size;
		return fd_read_all(from, &bytes, COPIED_MAX_BYTES) < 0 ?
			       -1 :
			       write_masked(refresh, &bytes, info.st_mode, dir, name);
	}
	if (!S_ISDIR(info.st_mode) || fs_list(from, ".", &names) < 0)
		return 0;

	scoped_fd int to = mkdirat(dir, name, 0700) < 0 ? -1 : fs_open_folder(dir, name);
	for (size_t i = 0; to >= 0 && i < names.count; i++) {
		scoped_free char *inner = path_join(source, names.items[i]);

		if (copy(refresh, inner, to, names.items[i], depth + 1) < 0)
			return -1;
	}
	return to < 0 ? -1 : 0;
}

/* Puts what is staged in the home. With nothing staged, what was there goes. */
static int install(const struct outfitting *setting, const char *name, struct error *err)
{
	scoped_fd int parent = fs_make_way(setting->home, name);
	const char *base = path_base(name);

	if (!fs_exists(setting->dir, STAGED))
		return parent < 0 ? 0 : tree_remove(parent, base, err);
	if (parent < 0 || (renameat2(setting->dir, STAGED, parent, base, RENAME_EXCHANGE) < 0 &&
			   (tree_remove(parent, base, err) < 0 ||
			    renameat(setting->dir, STAGED, parent, base) < 0)))
		return error_errno(
			err,
			"cannot put %s in the agent's home (\"--home run\" gives it a fresh one)",
			name);
	return tree_remove(setting->dir, STAGED, err);
}

static int install_text(const struct refresh *refresh, const char *name, const struct buf *text,
			struct error *err)
{
	if (write_masked(refresh, text, 0, refresh->setting->dir, STAGED) < 0)
		return error_errno(err, "cannot write %s for the agent", name);
	return install(refresh->setting, name, err);
}

static int refresh_copy(struct refresh *refresh, const char *name, struct error *err)
{
	scoped_free char *source = find_users(refresh, name);

	if (source && copy(refresh, source, refresh->setting->dir, STAGED, 0) < 0)
		return error_errno(err, "cannot copy %s", source);
	return install(refresh->setting, name, err);
}

/* A file in which the agent also keeps its state stays the home's own, and `takes` only some keys.
 */
static json_object *keep_own(const struct refresh *refresh, const char *name, json_object *users,
			     const struct strv *takes)
{
	scoped_free char *text = fs_read_beneath(refresh->setting->home, name, COPIED_MAX_BYTES);
	json_object *own = text ? json_parse(text, strlen(text), &(struct error){ 0 }) : NULL;

	own = own ? own : json_object_new_object();
	for (size_t i = 0; i < takes->count; i++)
		if (json_object_object_get(users, takes->items[i]))
			json_set(own, takes->items[i],
				 json_object_get(json_object_object_get(users, takes->items[i])));
	return own;
}

static int refresh_settings(const struct refresh *refresh, const char *name, json_object *recipe,
			    struct error *err)
{
	scoped_free char *source = find_users(refresh, name);
	scoped_json json_object *users =
		source ? home_read_settings(source, &refresh->setting->run->plan, err) :
			 json_object_new_object();
	scoped_json json_object *all = json_object_new_object();
	scoped_strv struct strv takes = { 0 };
	scoped_buf struct buf text = { 0 };

	if (!users)
		return -1;

	scoped_json json_object *base = json_get_strv(recipe, "takes", &takes) ?
						keep_own(refresh, name, users, &takes) :
						json_object_get(users);
	json_blend(all, json_get(recipe, "defaults", json_type_object));
	json_blend(all, base);
	json_blend(all, json_get(recipe, "set", json_type_object));
	buf_puts(&text, json_exact(all, NULL));
	return install_text(refresh, name, &text, err);
}

static int refresh_instructions(const struct refresh *refresh, const char *name, struct error *err)
{
	const struct plan *plan = &refresh->setting->run->plan;
	scoped_free char *source = find_users(refresh, name);
	scoped_free char *users = source && !is_led_astray(source, plan) ?
					  fs_read(AT_FDCWD, source, COPIED_MAX_BYTES) :
					  NULL;
	scoped_buf struct buf text = { 0 };

	buf_printf(&text, "%s%s%s", users ? users : "", users ? "\n\n" : "",
		   plan_has_walls(plan) ? agent_notes : "");
	return install_text(refresh, name, &text, err);
}

int home_refresh(const struct outfitting *setting, json_object *profile, struct strv *notices,
		 struct error *err)
{
	struct refresh refresh = { setting, .profile = profile };
	json_object *settings = json_get(profile, "settings", json_type_object), *name;
	const char *instructions = json_get_string(profile, "instructions", NULL);
	json_object_iter file;

	json_each(name, json_get(profile, "copies",
				 json_type_array)) if (refresh_copy(&refresh,
								    json_object_get_string(name),
								    err) < 0) return -1;
	if (refresh.is_cut_short)
		strv_push(notices, "your settings and skills come to over 64M or 10,000 files, so "
				   "the agent has only a part; share large ones with --read");
	if (instructions && refresh_instructions(&refresh, instructions, err) < 0)
		return -1;
	if (!settings)
		return 0;
	json_object_object_foreachC(settings, file)
		if (refresh_settings(&refresh, file.key, file.val, err) < 0)
			return -1;
	return 0;
}
