#include "mirror.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/store/folder.h"
#include "paddock/store/stills.h"

#define SUMMARY_MAX_BYTES MIB
#define RUNS_MAX 2000
#define BLOCKED_MAX_BYTES MIB
#define RECORDS_MAX_BYTES GIB
#define FILE_COST (4 * KIB)

int mirror_make(const char *state, char **path, struct error *err)
{
	scoped_free char *folder = path_join(state, "mirrors");
	scoped_fd int all = fs_make_folders(folder, err) < 0 ? -1 :
							       fs_open_folder(AT_FDCWD, folder);
	scoped_strv struct strv names = { 0 };

	if (all < 0 || flock(all, LOCK_EX) < 0)
		return -1;
	fs_list(all, ".", &names);
	strv_each(name, &names) {
		scoped_fd int other = fs_open_folder(all, name);

		if (flock(other, LOCK_EX | LOCK_NB) == 0)
			tree_remove(all, name, IGNORED);
	}
	*path = path_join(folder, "XXXXXX");

	scoped_fd int mirror = mkdtemp(*path) ? fs_open_folder(AT_FDCWD, *path) : -1;
	if (mirror < 0 || flock(mirror, LOCK_SH) < 0 || mkdirat(mirror, MIRROR_LIVE, 0700) < 0)
		return error_errno(err, "cannot make a folder in %s", folder);
	return fd_take(&mirror);
}

static int open_run(int mirror, const char *id)
{
	return run_id_is_valid(id) ? fs_open_folder(mirror, id) : -1;
}

static void mark_live(int mirror, const char *id, bool is_live)
{
	scoped_free char *mark = path_join(MIRROR_LIVE, id);

	if (is_live)
		mknodat(mirror, mark, S_IFREG | 0600, 0);
	else
		unlinkat(mirror, mark, 0);
}

int mirror_put_summary(int mirror, json_object *summary, struct error *err)
{
	const char *id = json_get_string(summary, "id", "");
	json_object *record = json_get(summary, "record", json_type_object);
	scoped_strv struct strv known = { 0 };
	size_t length;

	if (!record || !run_id_is_valid(id))
		return error_set(err, "it has told of a run that has no id");
	if (!fs_exists(mirror, id))
		fs_list(mirror, ".", &known);

	const char *text = json_exact(summary, &length);
	if (length > SUMMARY_MAX_BYTES || known.count > RUNS_MAX)
		return error_set(err, "it has over %d runs, or one whose record has over 1M",
				 RUNS_MAX);
	mkdirat(mirror, id, 0700);

	scoped_fd int dir = open_run(mirror, id);
	mknodat(dir, FOLDER_JOURNAL, S_IFREG | 0600, 0);
	mknodat(dir, MIRROR_BLOCKED, S_IFREG | 0600, 0);
	if (fs_replace(dir, MIRROR_SUMMARY, text, length, err) < 0)
		return -1;
	mark_live(mirror, id, run_status_from_json(record).state != RUN_ENDED);
	return 0;
}

void mirror_drop(int mirror, const char *id)
{
	if (!run_id_is_valid(id))
		return;
	mark_live(mirror, id, false);
	tree_remove(mirror, id, IGNORED);
}

json_object *mirror_read_summary(int mirror, const char *id)
{
	scoped_fd int dir = open_run(mirror, id);
	scoped_free char *text = dir < 0 ? NULL : fs_read(dir, MIRROR_SUMMARY, SUMMARY_MAX_BYTES);

	return text ? json_parse_own(text, strlen(text), IGNORED) : NULL;
}

void mirror_list(int mirror, bool all, struct strv *ids)
{
	scoped_strv struct strv names = { 0 };

	fs_list(mirror, all ? "." : MIRROR_LIVE, &names);
	strv_each(name, &names)
		if (run_id_is_valid(name))
			strv_push(ids, name);
}

void mirror_add_blocked(int mirror, const char *id, json_object *event)
{
	scoped_fd int dir = open_run(mirror, id);
	scoped_fd int file = openat(dir, MIRROR_BLOCKED, O_WRONLY | O_APPEND | O_CLOEXEC);
	scoped_free char *line = xasprintf("%s\n", json_exact(event, NULL));

	if (strlen(line) > BLOCKED_MAX_BYTES ||
	    (lseek(file, 0, SEEK_END) > BLOCKED_MAX_BYTES && ftruncate(file, 0) < 0))
		return;
	fd_write_all(file, line, strlen(line));
}

static bool is_numbered(const char *name, const char *start)
{
	const char *number = str_after(name, start);

	return number && *number && !number[strspn(number, "0123456789")];
}

bool mirror_takes_record(const char *name)
{
	static const char *const names[] = { FOLDER_JOURNAL, FOLDER_TRANSCRIPT, "metrics.bin",
					     "output.idx", "output.log" };

	return STR_INDEX(names, name) >= 0 || is_numbered(name, "output.log.") ||
	       is_numbered(name, STILLS_FOLDER "/");
}

static int64_t room_of(int dir, const char *name)
{
	struct stat info;

	return fstatat(dir, name, &info, 0) < 0 ? 0 : info.st_size + FILE_COST;
}

int mirror_put_record(int mirror, const char *id, json_object *news, const struct buf *bytes,
		      int64_t *written, struct error *err)
{
	const char *removed = json_get_string(news, "removed", NULL);
	const char *name = removed ? removed : json_get_string(news, "name", "");
	int64_t offset = json_get_int(news, "offset", 0);
	int64_t size = MAX(json_get_int(news, "size", INT64_MAX), (int64_t)bytes->length);
	scoped_fd int dir = open_run(mirror, id);

	if (!mirror_takes_record(name) || dir < 0 || (removed && str_eq(name, FOLDER_JOURNAL)))
		return 0;

	int64_t before = room_of(dir, name);
	if (removed) {
		*written -= before;
		unlinkat(dir, name, 0);
		return 0;
	}
	if (offset < 0 || offset > MAX(before - FILE_COST, 0) || *written > RECORDS_MAX_BYTES)
		return error_set(err, "the records of %s are damaged, or have over 1G",
				 run_short_id(id));
	mkdirat(dir, STILLS_FOLDER, 0700);

	/* One that is sent again after a cut is written over itself, so that its readers notice
	 * nothing. */
	scoped_fd int file = openat(dir, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (file < 0 || lseek(file, offset, SEEK_SET) < 0 ||
	    fd_write_all(file, bytes->data, bytes->length) < 0 ||
	    (offset == 0 && size < before - FILE_COST && ftruncate(file, size) < 0))
		return error_errno(err, "cannot keep the records of %s", run_short_id(id));
	*written += room_of(dir, name) - before;
	return 0;
}

void mirror_drop_records(int mirror, const char *id)
{
	scoped_fd int dir = open_run(mirror, id);
	scoped_strv struct strv names = { 0 };

	fs_list(dir, ".", &names);
	strv_each(name, &names)
		if (mirror_takes_record(name) || str_eq(name, STILLS_FOLDER))
			tree_remove(dir, name, IGNORED);
	mknodat(dir, FOLDER_JOURNAL, S_IFREG | 0600, 0);
}
