#include "paddock/landing/alter.h"

#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/units.h"
#include "paddock/landing/review.h"
#include "paddock/landing/sync.h"

#define TEXT_MAX_BYTES (256 * MIB)

static const char *const sides[] = { "before", "after" };

static char *text_name(json_object *order, size_t side)
{
	return xasprintf("edit-%d.%s", (int)json_get_int(order, "editor", 0), sides[side]);
}

int alter_make_order(json_object *order, int run_dir, const struct file_edit *edit,
		     struct error *err)
{
	if (!edit)
		return 0;
	json_set_string(order, "path", edit->path);
	json_set_string(order, "oldPath", edit->old_path);
	json_set_string(order, "key", edit->key);
	json_set_int(order, "editor", getpid());
	for (size_t i = 0; i < ARRAY_LEN(sides) && !edit->key; i++) {
		const struct buf *text = i ? edit->after : edit->before;
		scoped_free char *name = text_name(order, i);

		if (fs_replace(run_dir, name, buf_text(text), text->length, err) < 0)
			return -1;
	}
	return 0;
}

void alter_drop_order(json_object *order, int run_dir)
{
	for (size_t i = 0; i < ARRAY_LEN(sides); i++) {
		scoped_free char *name = text_name(order, i);

		unlinkat(run_dir, name, 0);
	}
}

const char *alter_path(json_object *order)
{
	return json_get_string(order, "path", NULL);
}

static int read_text(json_object *order, int run_dir, size_t side, struct buf *text,
		     struct error *err)
{
	scoped_free char *name = text_name(order, side);
	scoped_fd int file = openat(run_dir, name, O_RDONLY | O_CLOEXEC);

	if (file < 0 || fd_read_all(file, text, TEXT_MAX_BYTES) < 0)
		return error_errno(err, "cannot read what was edited");
	return 0;
}

static int64_t edit_file(const struct run *run, int run_dir, int root, json_object *order,
			 struct error *err)
{
	scoped_buf struct buf before = { 0 };
	scoped_buf struct buf after = { 0 };
	struct file_edit edit = { alter_path(order), json_get_string(order, "oldPath", NULL),
				  json_get_string(order, "key", NULL), &before, &after };

	if (!edit.key && (read_text(order, run_dir, 0, &before, err) < 0 ||
			  read_text(order, run_dir, 1, &after, err) < 0))
		return -1;
	return review_edit_file(run, run_dir, root, &edit, err);
}

int alter_run(const struct run *run, int run_dir, int root, json_object *order, json_object *result,
	      struct error *err)
{
	scoped_sync_result struct sync_result synced = { 0 };

	if (alter_path(order)) {
		int64_t checkpoint = edit_file(run, run_dir, root, order, err);

		json_set_int(result, "checkpoint", checkpoint);
		return checkpoint < 0 ? -1 : 0;
	}

	int status = sync_run(run, run_dir, root, &synced, err);
	fields_write(sync_result_fields, &synced, result);
	return status;
}
