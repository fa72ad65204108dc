#include "paddock/store/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "paddock/base/digest.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"

#define NAME_DIGITS 32
#define OFFSET_DIGITS 15

static char *record_path(const struct state *state, const char *key)
{
	char digest[DIGEST_TEXT_SIZE];

	digest_bytes(key, strlen(key), digest);
	return xasprintf("%s/keys/%.*s.json", state->path, NAME_DIGITS, digest);
}

/* Each key has a byte of one file, so that no lock file ever has to be removed. */
int key_lock(const struct state *state, const char *key, struct error *err)
{
	scoped_free char *record = record_path(state, key);
	scoped_free char *folder = path_parent(record);
	scoped_free char *path = path_join(folder, "lock");
	scoped_free char *digits = xstrndup(path_base(record), OFFSET_DIGITS);
	struct flock range = { F_WRLCK, SEEK_SET, strtoll(digits, NULL, 16), .l_len = 1 };

	if (fs_make_folders(folder, err) < 0)
		return -1;

	scoped_fd int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (lock < 0 || fcntl(lock, F_OFD_SETLKW, &range) < 0)
		return error_errno(err, "cannot lock %s", path);
	return fd_take(&lock);
}

/* Closing alone would leave it to any child that has a copy. */
void key_unlock(int *lock)
{
	if (*lock >= 0)
		fcntl(*lock, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
	fd_close(lock);
}

json_object *key_load(const struct state *state, const char *key)
{
	scoped_free char *path = record_path(state, key);
	scoped_free char *text = fs_read(AT_FDCWD, path, 4 * MIB);

	return text ? json_parse(text, strlen(text), &(struct error){ 0 }) : NULL;
}

int key_save(const struct state *state, const char *key, json_object *record, struct error *err)
{
	scoped_free char *path = record_path(state, key);
	size_t length;
	const char *text = json_exact(record, &length);

	return fs_replace(AT_FDCWD, path, text, length, err);
}

void key_forget(const struct state *state, const char *key, const char *run_id)
{
	scoped_json json_object *record = key_load(state, key);
	scoped_free char *path = record_path(state, key);

	if (str_eq(json_get_string(record, "run", ""), run_id))
		unlink(path);
}

void key_note_idle(const struct state *state, const char *key, const char *run_id)
{
	scoped_json json_object *record = key_load(state, key);

	if (!str_eq(json_get_string(record, "run", ""), run_id))
		return;
	json_set_bool(record, "idled", true);
	key_save(state, key, record, &(struct error){ 0 });
}

bool key_has_idled(json_object *record)
{
	return json_get_bool(record, "idled");
}
