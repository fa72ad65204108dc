#include "changeset.h"

#include "paddock/base/units.h"
#include "paddock/files/hunks.h"

#define FILES_MAX 20000
#define PATCHES_FACTOR 16 /* all of them together may be so many times as large as one */

struct gathering {
	json_object *files, *commits, *notes;
	struct patch_room room;
	int64_t left;
};

static void on_note(void *context, const char *text)
{
	json_object_array_add(((struct gathering *)context)->notes, json_object_new_string(text));
}

static void on_commit(void *context, json_object *commit)
{
	json_object_array_add(((struct gathering *)context)->commits, json_object_get(commit));
}

/* It stays while only the lines around the change move. */
static void set_digest(json_object *file, const struct buf *patch)
{
	scoped_hunks struct hunks hunks = { 0 };
	scoped_buf struct buf keys = { 0 };
	char hex[DIGEST_TEXT_SIZE];

	hunks_parse(&hunks, buf_text(patch));
	buf_printf(&keys, "%s %s", json_get_string(file, "mode", ""),
		   hunks.count ? "" : buf_text(patch));
	for (size_t i = 0; i < hunks.count; i++)
		buf_puts(&keys, hunks.items[i].key);
	digest_bytes(keys.data, keys.length, hex);
	hex[FINGERPRINT_SIZE - 1] = '\0';
	json_set_string(file, "digest", hex);
}

static int on_file(void *context, json_object *file, const struct buf *patch)
{
	struct gathering *gathering = context;

	if (json_count(gathering->files) == FILES_MAX) {
		on_note(context,
			"more files have changed than are listed; \"paddock diff\" has them all");
		return -1;
	}
	bool is_wanted = gathering->room.wanted &&
			 str_eq(gathering->room.wanted, json_get_string(file, "path", ""));
	if ((int64_t)patch->length > gathering->room.each) {
		json_set_bool(file, "isLong", true);
	} else if (is_wanted || (int64_t)patch->length <= gathering->left) {
		json_set_string(file, "patch", buf_text(patch));
		gathering->left -= (int64_t)patch->length;
	}
	set_digest(file, patch);
	json_object_array_add(gathering->files, json_object_get(file));
	return 0;
}

static json_object *add_list(json_object *result, const char *name)
{
	json_set(result, name, json_object_new_array());
	return json_get(result, name, json_type_array);
}

int changeset_load(const struct client *client, const struct run *run, const struct span *span,
		   const struct selection *selection, struct patch_room room, json_object *result,
		   struct error *err)
{
	static const struct diff_handlers handlers = { on_note, on_commit, .file = on_file };
	struct gathering gathering = { add_list(result, "files"), add_list(result, "commits"),
				       add_list(result, "notes"), room,
				       PATCHES_FACTOR * room.each };

	return client->ops->diff(client, run, span, selection, &handlers, &gathering, err);
}

char *changeset_digest(json_object *changeset)
{
	struct buf all = { 0 };
	json_object *file;

	json_each(file, json_get(changeset, "files", json_type_array))
		buf_printf(&all, "%s %s\n", json_get_string(file, "digest", ""),
			   json_get_string(file, "path", ""));
	return buf_take(&all);
}
