#include "paddock/sandbox/layout.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/model/plan.h"

const char *layout_keep(struct layout *layout, const char *text)
{
	if (!text)
		return NULL;
	strv_push(&layout->strings, text);
	return layout->strings.items[layout->strings.count - 1];
}

void layout_add(struct layout *layout, struct mount_op op)
{
	op.reason = op.reason ? op.reason : layout->reason;
	op.path = layout_keep(layout, op.path);
	op.source = layout_keep(layout, op.source);
	op.lower = layout_keep(layout, op.lower);
	op.between = layout_keep(layout, op.between);
	op.scratch = layout_keep(layout, op.scratch);
	layout->ops = xreallocarray(layout->ops, layout->count + 1, sizeof(op));
	layout->ops[layout->count++] = op;
}

void layout_put(struct layout *layout, enum mount_kind kind, const char *path, const char *source)
{
	layout_add(layout, (struct mount_op){ kind, path, .source = source });
}

void layout_share(struct layout *layout, const char *path, bool writable)
{
	layout_add(layout, (struct mount_op){ MOUNT_SHARE, path, path, .writable = writable });
}

void layout_add_links(struct layout *layout, const char *path)
{
	scoped_strv struct strv links = { 0 };

	fs_trace_links(path, &links);
	for (size_t i = 0; i < links.count; i++) {
		scoped_free char *target = fs_read_link(AT_FDCWD, links.items[i]);

		if (target)
			layout_put(layout, MOUNT_LINK, links.items[i], target);
	}
}

void layout_share_as_named(struct layout *layout, const char *path, bool writable)
{
	scoped_free char *real = realpath(path, NULL);

	if (!real)
		return;
	if (!str_eq(real, path))
		layout_add_links(layout, path);
	layout_share(layout, real, writable);
}

void layout_pin(struct layout *layout, const char *folder, const char *name, bool writable)
{
	scoped_free char *path = path_join(folder, name);

	if (layout_can_write(layout, path) && fs_exists(AT_FDCWD, path))
		layout_add(layout, (struct mount_op){ MOUNT_PIN, path, .writable = writable });
}

void layout_pin_ancestors(struct layout *layout, const char *path)
{
	scoped_free char *parent = path_parent(path);

	if (!layout_can_write(layout, parent) || str_eq(layout_find(layout, parent)->path, parent))
		return;
	layout_pin_ancestors(layout, parent);
	layout_pin(layout, parent, "", true);
}

static const struct mount_op *find(const struct mount_op *ops, size_t count, const char *path)
{
	const struct mount_op *found = NULL;

	for (size_t i = 0; i < count; i++)
		if (path_within(path, ops[i].path) &&
		    (!found || strlen(ops[i].path) >= strlen(found->path)))
			found = &ops[i];
	return found;
}

const struct mount_op *layout_find(const struct layout *layout, const char *path)
{
	return find(layout->ops, layout->count, path);
}

static bool is_hosts(const struct mount_op *op)
{
	return op &&
	       (op->kind == MOUNT_PIN || (op->kind == MOUNT_SHARE && str_eq(op->path, op->source)));
}

bool layout_shows(const struct layout *layout, const char *path)
{
	return is_hosts(layout_find(layout, path));
}

bool layout_can_write(const struct layout *layout, const char *path)
{
	const struct mount_op *op = layout_find(layout, path);

	return is_hosts(op) && op->writable;
}

/* The folders of virtual mode are made in that one, which so comes before them all. */
static size_t rank(const struct mount_op *op)
{
	return str_eq(op->path, INSIDE_MEMORY) ? 0 : strlen(op->path);
}

/* An insertion sort, because it is stable and the list is short. */
static void sort_by_length(struct layout *layout)
{
	for (size_t i = layout->finished; i < layout->count; i++) {
		struct mount_op op = layout->ops[i];
		size_t length = rank(&op);
		size_t at = i;

		for (; at > layout->finished && rank(&layout->ops[at - 1]) > length; at--)
			layout->ops[at] = layout->ops[at - 1];
		layout->ops[at] = op;
	}
}

static bool has_effect(const struct mount_op *op, const struct mount_op *below)
{
	switch (op->kind) {
	case MOUNT_PIN:
		return is_hosts(below) && below->writable &&
		       !(op->writable && str_eq(op->path, below->path));
	case MOUNT_MASK:
		return is_hosts(below);
	case MOUNT_LINK:
		return op->creates && !(below && str_eq(op->path, below->path));
	default:
		return true;
	}
}

void layout_finish(struct layout *layout)
{
	size_t kept = layout->finished;

	sort_by_length(layout);
	for (size_t i = kept; i < layout->count; i++) {
		struct mount_op op = layout->ops[i];
		const struct mount_op *below = find(layout->ops, kept, op.path);

		op.creates = !below || (below->kind != MOUNT_SHARE && below->kind != MOUNT_PIN);
		if (has_effect(&op, below))
			layout->ops[kept++] = op;
	}
	layout->count = layout->finished = kept;
}

void layout_free(struct layout *layout)
{
	free(layout->ops);
	strv_free(&layout->strings);
	strv_free(&layout->notices);
	strv_free(&layout->copies);
	strv_free(&layout->authorities);
	*layout = (struct layout){ 0 };
}
