/* A change to a pinned git config. Git has written a new text, and would rename that over it. */
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/git/change.h"
#include "paddock/git/refs.h"
#include "paddock/secrets/secrets.h"
#include "scrutiny.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_MODES "filemode = false"

static char *read_exactly(const char *path, struct error *err)
{
	scoped_fd int file = fs_open_exact(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	scoped_buf struct buf text = { 0 };

	if (file < 0 || fd_read_all(file, &text, GIT_CONFIG_MAX_BYTES) < 0) {
		error_errno(err, "cannot read %s", path);
		return NULL;
	}
	return buf_take(&text);
}

/* Where git and we might read a text differently, a person decides. */
static bool is_plain(const char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' && *text != '\n' && *text != '\t' &&
		    !(text[0] == '\r' && text[1] == '\n'))
			return false;
	return true;
}

/* That of a branch which has been deleted or renamed is no loss. */
static bool drops_upstream(const char *line, const char *path)
{
	const char *name = str_after(line, "- branch.");
	const char *end = name ? strstr(name, ".merge = ") : NULL;

	if (name && !end)
		end = strstr(name, ".remote = ");
	if (!end)
		return false;

	scoped_free char *folder = path_parent(path);
	scoped_free char *ref = xasprintf(GIT_BRANCHES "%.*s", (int)(end - name), name);
	scoped_free char *commit = git_ref_read(folder, ref);
	return commit != NULL;
}

/* Beside what a person last saw. Git trades one upstream for another in two steps. */
static bool is_inert_in_all(const struct scrutiny *scrutiny, const char *path,
			    const struct strv *lines)
{
	const char *seen = json_get_string(scrutiny->task->run->git_settings, path, "");
	struct git_change change;
	bool is_inert = git_compare(&change, seen, scrutiny->new_text) && !change.trades_upstream;

	strv_each(line, lines)
		is_inert &= !strv_contains(&change.lines, line) || !drops_upstream(line, path);
	strv_free(&change.lines);
	return is_inert;
}

int scrutiny_edit(struct scrutiny *scrutiny, struct error *err)
{
	const char *path = json_get_string(scrutiny->task->details, "path", "");
	scoped_free char *before = read_exactly(path, err);
	scoped_free char *written = xstrdup(json_get_string(scrutiny->task->details, "text", ""));
	struct git_change change;

	if (!before)
		return -1;
	/* It takes a config whose mode it cannot change for a sign that the disk has no modes. */
	if (json_get_bool(scrutiny->task->details, "isInit") && !strstr(before, NO_MODES)) {
		scoped_free char *misled = written;

		written = str_substitute(misled, NO_MODES, "filemode = true");
	}
	/* Git has made it from what the run sees, which may have stand-ins. */
	scrutiny->new_text = secrets_restore(".git/config", before, written);
	if (!scrutiny->new_text)
		return error_set(err, "the new text has a stand-in in the place of a secret");
	if (!git_compare(&change, before, scrutiny->new_text))
		return error_set(err, "the new text is not one that git could read");
	if (!is_plain(scrutiny->new_text))
		scrutiny_flag(scrutiny, "the new text holds control characters");
	scrutiny->is_inert = change.is_inert && scrutiny->flags.count == 0 &&
			     is_inert_in_all(scrutiny, path, &change.lines);
	if (!scrutiny->is_inert)
		scrutiny_git_config(scrutiny, path);
	json_set_string(scrutiny->input, "path", path);
	json_set_strv(scrutiny->input, "changes", &change.lines);
	strv_free(&change.lines);
	buf_printf(&scrutiny->fingerprint, "%zu %s%s", strlen(before), before, scrutiny->new_text);
	scrutiny->old_text = TAKE(before);
	return 0;
}

/*
 * Renaming would drop the pin, in this run and in any other. So the text is written in place, in
 * one piece, and padded to cover the old: at no moment is the file one that git cannot read.
 */
static int write_in_place(const struct scrutiny *scrutiny, int dir, const char *path,
			  struct error *err)
{
	scoped_fd int file = fs_open_beneath(dir, path_base(path), O_WRONLY | O_NONBLOCK);
	scoped_buf struct buf padded = { 0 };

	buf_puts(&padded, scrutiny->new_text);
	for (off_t old_size = lseek(file, 0, SEEK_END); (off_t)padded.length < old_size;)
		buf_putc(&padded, '\n');
	/* Room first, so that a full disk cannot cut the text short. Not every file system can. */
	if (file < 0 ||
	    (padded.length > 0 &&
	     fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)padded.length) < 0 &&
	     fs_is_full(errno)) ||
	    pwrite(file, buf_text(&padded), padded.length, 0) != (ssize_t)padded.length ||
	    ftruncate(file, (off_t)strlen(scrutiny->new_text)) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

int edit_install(const struct scrutiny *scrutiny, struct error *err)
{
	const char *path = json_get_string(scrutiny->task->details, "path", "");
	scoped_free char *folder = path_parent(path);
	scoped_free char *lock = xasprintf("%s.lock", path_base(path));
	scoped_fd int dir = fs_open_exact(folder, O_PATH | O_DIRECTORY);

	if (mknodat(dir, lock, S_IFREG | 0644, 0) < 0)
		return error_errno(err, "cannot lock %s", path);

	scoped_free char *now = read_exactly(path, err);
	int result = now && str_eq(now, scrutiny->old_text) ?
			     write_in_place(scrutiny, dir, path, err) :
			     error_set(err, "%s has changed meanwhile", path);

	unlinkat(dir, lock, 0);
	return result;
}
