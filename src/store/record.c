#include "paddock/store/record.h"

#include "paddock/base/clock.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/model/mount.h"
#include "paddock/store/folder.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORD_VERSION 1
#define CLOCK_SLACK_MS 20 /* files go by a coarser clock */
#define RECORD_MAX_BYTES (32 * MIB)

#define RESERVE_NAME FOLDER_RECORD ".next"
#define OUTCOME_MAX_BYTES (24 * KIB)

int record_reserve(int dir, struct error *err)
{
	scoped_fd int file = openat(dir, RESERVE_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	struct stat present;

	if (file < 0 || fstatat(dir, FOLDER_RECORD, &present, 0) < 0 ||
	    (fallocate(file, FALLOC_FL_KEEP_SIZE, 0, present.st_size + OUTCOME_MAX_BYTES) < 0 &&
	     fs_is_full(errno)))
		return error_errno(err, "cannot reserve room for the run's outcome");
	return fd_take(&file);
}

static void format_record(const struct run *run, struct buf *text)
{
	scoped_json json_object *record = json_object_new_object();

	json_set_int(record, "v", RECORD_VERSION);
	run_add_record(record, run);
	redact_json(&run->redactor, record);
	json_append(text, record);
	buf_putc(text, '\n');
}

int record_update(const struct run *run, int dir, struct error *err)
{
	scoped_buf struct buf text = { 0 };

	format_record(run, &text);
	return fs_replace(dir, FOLDER_RECORD, text.data, text.length, err);
}

int record_save(const struct run *run, int dir, struct error *err)
{
	scoped_buf struct buf text = { 0 };

	format_record(run, &text);

	scoped_fd int reserve = openat(dir, RESERVE_NAME, O_WRONLY | O_CLOEXEC);
	if (reserve >= 0 && fd_write_all(reserve, text.data, text.length) == 0 &&
	    lseek(reserve, 0, SEEK_END) == (off_t)text.length &&
	    renameat(dir, RESERVE_NAME, dir, FOLDER_RECORD) == 0)
		return 0;
	return fs_replace(dir, FOLDER_RECORD, text.data, text.length, err);
}

static int record_from_json(struct run *run, json_object *record, struct error *err)
{
	int64_t version = json_get_int(record, "v", 0);

	if (version > RECORD_VERSION)
		return error_set(err, "a newer Paddock wrote it; upgrade to open it");
	if (version < 1)
		return error_set(err, "it has no format version");
	return run_from_record(run, record, err);
}

static int load(struct run *run, const char *id, int dir, const char *path, struct error *err)
{
	scoped_run struct run loaded = { .dir = xstrdup(path) };
	scoped_free char *text = fs_read(dir, FOLDER_RECORD, RECORD_MAX_BYTES);

	if (!text)
		return error_errno(err, "cannot read %s/" FOLDER_RECORD, path);

	/* A copy, which has no `id` yet, may be anyone's work. */
	scoped_json json_object *record = (id ? json_parse_own : json_parse)(text, strlen(text),
									     err);
	if (!record || record_from_json(&loaded, record, err) < 0)
		return error_context(err, "cannot read %s/" FOLDER_RECORD, path);
	str_copy(loaded.id, sizeof(loaded.id), id ? id : json_get_string(record, "id", ""));
	if (!id && !run_id_is_valid(loaded.id))
		return error_set(err, "cannot read %s/" FOLDER_RECORD ": it has no id", path);
	run_free(run);
	*run = loaded;
	loaded = (struct run){ 0 };
	return 0;
}

int record_load(struct run *run, const struct state *state, const char *id, int dir,
		struct error *err)
{
	scoped_free char *path = state_run_path(state, id);

	return load(run, id, dir, path, err);
}

int record_load_copy(struct run *run, int dir, const char *path, struct error *err)
{
	return load(run, NULL, dir, path, err);
}

int record_save_conversation(const struct run *run, int dir, struct error *err)
{
	scoped_json json_object *record = fields_to_json(agent_status_fields, &run->status.agent);
	scoped_buf struct buf text = { 0 };

	fields_write(speech_fields, &run->speech, record);
	json_append(&text, record);
	return fs_replace(dir, FOLDER_CONVERSATION, text.data, text.length, err);
}

void record_load_conversation(struct run *run, int dir)
{
	scoped_free char *text = fs_read(dir, FOLDER_CONVERSATION, MIB);
	scoped_json json_object *record = text ? json_parse(text, strlen(text), IGNORED) : NULL;

	fields_read(agent_status_fields, &run->status.agent, record);
	fields_read(speech_fields, &run->speech, record);
}

/* Git's settings are, even where a stand-in lies over them. */
static bool is_pinned(const struct run *run, const char *path)
{
	enum mount_reason reason;

	mount_find(&run->mounts, path, &reason);
	return reason == REASON_PIN ||
	       (reason == REASON_STAND_IN && str_ends_in(path, "/.git/config"));
}

bool record_may_have_planted(const struct state *state, const char *source)
{
	scoped_strv struct strv ids = { 0 };
	struct stat info;

	if (lstat(source, &info) < 0)
		return true;
	state_list_live(state, &ids);
	strv_each(id, &ids) {
		scoped_fd int dir = fs_open_folder(state->runs, id);
		scoped_run struct run run = { 0 };

		if (dir >= 0 && record_load(&run, state, id, dir, IGNORED) == 0 &&
		    path_within_any(source, &run.writable) && !is_pinned(&run, source) &&
		    time_ns(info.st_ctim) / 1000000 >= run.started_ms - CLOCK_SLACK_MS)
			return true;
	}
	return false;
}
