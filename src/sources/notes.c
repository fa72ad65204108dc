#include "notes.h"

#include "paddock/base/clock.h"
#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/store/state.h"

static char *locate(const char *key)
{
	scoped_free char *state = state_path();
	char hex[DIGEST_TEXT_SIZE];

	digest_bytes(key, strlen(key), hex);
	return xasprintf("%s/sources/%.32s.json", state, hex);
}

bool note_load(const char *key, int64_t oldest_ms, struct sources *sources)
{
	scoped_free char *path = locate(key);
	scoped_free char *text = fs_read(AT_FDCWD, path, MIB);
	scoped_json json_object *note = text ? json_parse(text, strlen(text), IGNORED) : NULL;

	if (!note || clock_wall_ms() - json_get_time(note, "at") > oldest_ms)
		return false;
	sources_from_json(sources, json_get(note, "sources", json_type_array));
	return true;
}

void note_save(const char *key, const struct sources *sources)
{
	scoped_free char *path = locate(key);
	scoped_free char *folder = path_parent(path);
	scoped_json json_object *note = json_object_new_object();
	scoped_buf struct buf text = { 0 };

	json_set_time(note, "at", clock_wall_ms());
	if (sources->count > 0)
		json_set(note, "sources", sources_to_json(sources));
	json_append(&text, note);

	scoped_fd int dir = fs_make_folders(folder, IGNORED) < 0 ? -1 :
								   fs_open_folder(AT_FDCWD, folder);
	fs_replace(dir, path_base(path), text.data, text.length, IGNORED);
}
