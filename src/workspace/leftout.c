#include "paddock/workspace/leftout.h"

#include <errno.h>

#include "paddock/base/units.h"
#include "paddock/files/hunks.h"
#include "paddock/store/task.h"
#include "paddock/workspace/patch.h"

#define TEXT_MAX_BYTES (256 * MIB)

static void revert(struct change *change, struct node before)
{
	change->after = before;
	change->differs = false;
	change->is_pending = !node_is_like(&change->after, &change->last);
}

/* The whole of a renamed file goes back to where it was. */
static void part(struct changes *changes, struct change *change, bool is_whole)
{
	struct change *other = change->partner;
	bool is_old_half = change->after.type == NODE_ABSENT;

	if (!is_old_half && !is_whole)
		return;
	change->partner = other->partner = NULL;
	if (!is_old_half)
		revert(other, patch_before(changes, other));
}

int changes_take_back(struct changes *changes, const char *path, const struct strv *keys,
		      struct error *err)
{
	struct change *change = changes_find(changes, path);

	changes_pair(changes);
	if (change && change->partner)
		part(changes, change, strv_contains(keys, WHOLE_FILE));

	struct node before = change ? patch_before(changes, change) : (struct node){ 0 };
	scoped_buf struct buf old = { 0 };
	scoped_buf struct buf new = { 0 };
	scoped_buf struct buf rest = { 0 };
	int remaining = strv_contains(keys, WHOLE_FILE) ? 0 : -1;

	if (change && remaining < 0 && node_read(&before, &old, TEXT_MAX_BYTES) == 0 &&
	    node_read(&change->after, &new, TEXT_MAX_BYTES) == 0)
		remaining = hunks_take_back(&old, &new, keys, &rest);
	if (!change || remaining < 0 || before.type == NODE_UNKNOWN)
		return error_set(err, "that hunk of %.300s has changed since you saw it", path);
	if (remaining == 0 && !change->partner) {
		revert(change, before);
		return 0;
	}

	struct buf *kept = remaining == 0 ? &old : &rest;
	size_t length = kept->length;

	strv_adopt(&changes->texts, buf_take(kept));
	change->after = node_in_memory(&change->after,
				       changes->texts.items[changes->texts.count - 1], length);
	change->is_pending = !node_is_like(&change->after, &change->last);
	return 0;
}

/* A new folder is then made only on the way to a file. */
static void mend_folders(struct changes *changes)
{
	for (size_t i = 0; i < changes->count; i++)
		if (changes->items[i].has_changes_below &&
		    changes->items[i].before.type == NODE_ABSENT &&
		    changes->items[i].after.type == NODE_FOLDER)
			changes->items[i].is_pending = false;
}

int changes_leave_out(struct changes *changes, struct error *err)
{
	const struct workspace *workspace = changes->workspace;
	scoped_json json_object *review = task_file_load(workspace->run_dir, TASK_REVIEW, err);
	json_object *marks = json_get(review, "leftOut", json_type_object);
	json_object_iter each;
	int count = 0;

	if (!marks)
		return review || err->code == ENOENT ? 0 : -1;
	json_object_object_foreachC(marks, each) {
		scoped_strv struct strv keys = { 0 };

		json_get_strv(marks, each.key, &keys);
		if (keys.count == 0 || !changes_find(changes, each.key))
			continue;
		if (changes_take_back(changes, each.key, &keys, err) < 0)
			return error_set(err,
					 "a hunk of %.300s that you left out has changed since; "
					 "press x on that file in the dashboard",
					 each.key);
		count += (int)keys.count;
	}
	if (count > 0)
		mend_folders(changes);
	return count;
}
