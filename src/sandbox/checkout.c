#include "paddock/sandbox/checkout.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/files/overlay.h"
#include "paddock/store/folder.h"
#include "paddock/store/worktree.h"

/* Git LFS looks for its content beside the objects that are borrowed. */
static void lend_objects(struct layout *layout, const char *common, const char *inside)
{
	scoped_free char *named = path_join(common, "objects");
	scoped_free char *real = fs_resolve(named);
	scoped_free char *stored = path_join(common, "lfs/objects");
	scoped_free char *objects = path_join(inside, "objects");
	scoped_free char *content = path_join(inside, "lfs/objects");

	/* A link is followed only if it has been found fit to come along. */
	layout_add(layout, (struct mount_op){ MOUNT_SHARE, objects,
					      layout_shows(layout, real) ? real : named,
					      .reason = REASON_PADDOCK });
	if (fs_is_folder(stored))
		layout_add(layout, (struct mount_op){ MOUNT_SHARE, content, stored,
						      .reason = REASON_PADDOCK });
}

/* Until the layout is finished they are taken for the real ones, so that their masks are kept. */
static void add_views(struct layout *layout, const struct plan *plan, int dir)
{
	scoped_strv struct strv views = { 0 };

	worktree_list_views(dir, &views);
	strv_each(view, &views) {
		scoped_free char *path = path_join(plan->workspace, view);
		scoped_fd int folder = fs_open_exact(path, O_PATH | O_DIRECTORY);

		if (folder >= 0 && layout_can_write(layout, path))
			layout_add(layout,
				   (struct mount_op){ MOUNT_SHARE, path, path, .writable = true,
						      .reason = REASON_BROUGHT });
	}
}

void checkout_add_mounts(struct layout *layout, const struct plan *plan, const char *kept)
{
	scoped_free char *own = git_tree_folder(plan->workspace);

	if (!own)
		return;

	scoped_free char *common = git_common_folder(own);
	scoped_free char *inside = path_join(plan->workspace, ".git");
	scoped_free char *repo = path_join(kept, FOLDER_REPO);
	scoped_fd int dir = fs_open_folder(AT_FDCWD, kept);
	scoped_strv struct strv lenders = { 0 };

	lend_objects(layout, common ? common : own, INSIDE_ROOT);
	worktree_list_lenders(dir, &lenders);
	for (size_t i = 0; i < lenders.count; i++) {
		scoped_free char *place = xasprintf(INSIDE_MODULES "/%zu", i);

		if (fs_has(lenders.items[i], "objects"))
			lend_objects(layout, lenders.items[i], place);
	}
	layout_add(layout, (struct mount_op){ MOUNT_PRIVATE, inside, repo, .writable = true,
					      .reason = REASON_REPOSITORY });
	add_views(layout, plan, dir);
}

static const char *keep_joined(struct layout *layout, const char *folder, const char *name)
{
	scoped_free char *path = path_join(folder, name);

	return layout_keep(layout, path);
}

static void make_view(struct layout *layout, struct mount_op *op, const char *below,
		      const char *kept)
{
	scoped_free char *upper = path_join(FOLDER_VIEWS, below);
	scoped_free char *scratch = xasprintf(FOLDER_OVERLAY "/view%td", op - layout->ops);

	op->kind = MOUNT_OVERLAY;
	op->source = keep_joined(layout, kept, upper);
	op->scratch = keep_joined(layout, kept, scratch);
}

void checkout_replace_workspace(struct layout *layout, const struct plan *plan, const char *kept)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, kept);
	scoped_free char *shared = worktree_shared_path(dir);

	for (struct mount_op *op = layout->ops; op < layout->ops + layout->count; op++) {
		const char *below = path_below(op->path, plan->workspace);

		if (op->kind != MOUNT_SHARE || op->reason != REASON_WORKSPACE) {
			op->creates |= below &&
				       (op->kind == MOUNT_SHARE || op->kind == MOUNT_PRIVATE);
			if (below && op->reason == REASON_BROUGHT)
				make_view(layout, op, below, kept);
			continue;
		}
		op->kind = shared ? MOUNT_OVERLAY : MOUNT_PRIVATE;
		op->source = keep_joined(layout, kept, FOLDER_WORK);
		if (!shared)
			continue;
		op->lower = layout_keep(layout, shared);
		op->between = keep_joined(layout, kept, FOLDER_BETWEEN);
		op->scratch = keep_joined(layout, kept, FOLDER_OVERLAY "/" FOLDER_WORK);
	}
}

char *checkout_find_layer(const struct plan *plan, const char *kept, const char *below)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, kept);
	scoped_strv struct strv views = { 0 };
	scoped_strv struct strv paths = { 0 };
	int layers[3] = { -1, -1, -1 };
	size_t found = 0;

	worktree_list_views(dir, &views);

	bool is_in_view = path_within_any(below, &views);
	strv_adopt(&paths, path_join(kept, is_in_view ? FOLDER_VIEWS : FOLDER_WORK));
	if (is_in_view) {
		strv_push(&paths, plan->workspace);
	} else if (worktree_is_layered(dir)) {
		strv_adopt(&paths, path_join(kept, FOLDER_BETWEEN));
		strv_adopt(&paths, worktree_shared_path(dir));
	}
	for (size_t i = 0; i < paths.count; i++)
		layers[i] = fs_open_folder(AT_FDCWD, paths.items[i]);

	struct node node = overlay_find(layers, paths.count, below);
	for (size_t i = 0; i < paths.count; i++) {
		found = layers[i] >= 0 && layers[i] == node.root ? i : found;
		fd_close(&layers[i]);
	}
	return xstrdup(paths.items[found]);
}
