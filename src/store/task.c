#include "paddock/store/task.h"

#include <errno.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/store/folder.h"
#include "paddock/store/recording.h"

#define FILE_MAX_BYTES (256 * MIB)

json_object *task_file_load(int run_dir, const char *name, struct error *err)
{
	scoped_free char *path = path_join(FOLDER_TASK, name);
	scoped_free char *text = fs_read(run_dir, path, FILE_MAX_BYTES);

	if (!text) {
		error_errno(err, "cannot read the run's %s", path);
		return NULL;
	}

	json_object *object = json_parse_own(text, strlen(text), err);
	if (!object) {
		error_context(err, "the run's %s is damaged", path);
		err->code = 0;
	}
	return object;
}

static int open_folder(int run_dir, struct error *err)
{
	int dir = mkdirat(run_dir, FOLDER_TASK, 0700) < 0 && errno != EEXIST ?
			  -1 :
			  fs_open_folder(run_dir, FOLDER_TASK);

	return dir < 0 ? error_errno(err, "cannot write in the run's folder") : dir;
}

int task_file_save(int run_dir, const char *name, json_object *object, struct error *err)
{
	scoped_fd int dir = open_folder(run_dir, err);
	size_t length;
	const char *text = json_exact(object, &length);

	return dir < 0 ? -1 : fs_replace(dir, name, text, length, err);
}

int task_file_read(int run_dir, const char *name, const struct field *fields, void *value,
		   struct error *err)
{
	scoped_json json_object *object = task_file_load(run_dir, name, err);

	if (!object)
		return err->code == ENOENT ? 0 : -1;
	fields_read(fields, value, object);
	return 1;
}

int task_file_write(int run_dir, const char *name, const struct field *fields, const void *value,
		    struct error *err)
{
	scoped_json json_object *object = fields_to_json(fields, value);

	return task_file_save(run_dir, name, object, err);
}

int task_file_lock(int run_dir, const char *name, struct error *err)
{
	scoped_fd int dir = open_folder(run_dir, err);
	scoped_free char *file = xasprintf("%s.lock", name);
	scoped_fd int lock = dir < 0 ? -1 : openat(dir, file, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

	if (dir >= 0 && (lock < 0 || flock(lock, LOCK_EX) < 0))
		return error_errno(err, "cannot lock the run's %s", name);
	return fd_take(&lock);
}

void check_record_take_output(struct check_record *record, int dir)
{
	scoped_playback struct playback playback = PLAYBACK_INIT;
	struct text_filter filter = { 0 };
	scoped_buf struct buf text = { 0 };
	char bytes[4096];
	int64_t skipped;

	playback_open(&playback, dir, 0);

	int64_t start = MAX(playback_end(&playback) - CHECK_OUTPUT_MAX_BYTES, 0);
	playback_seek(&playback, start);
	for (ssize_t length;
	     (length = playback_read(&playback, bytes, sizeof(bytes), &skipped)) > 0;)
		text_filter_feed(&filter, bytes, (size_t)length, &text);
	text_filter_finish(&filter, &text);

	/* Spelling bytes out makes it longer. */
	size_t cut = text.length - MIN(text.length, (size_t)CHECK_OUTPUT_MAX_BYTES);
	const char *rest = buf_text(&text) + cut, *line = strchr(rest, '\n');

	free(record->output);
	record->output = start || cut ? xasprintf("[...]%s", line && line[1] ? line : rest) :
					buf_take(&text);
}
