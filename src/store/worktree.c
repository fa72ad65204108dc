#include "paddock/store/worktree.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tool.h"
#include "paddock/base/units.h"
#include "paddock/store/folder.h"

bool worktree_is_layered(int run_dir)
{
	return fs_exists(run_dir, FOLDER_BETWEEN);
}

char *worktree_shared_path(int run_dir)
{
	scoped_free char *link = xasprintf("/proc/self/fd/%d/" FOLDER_SHARED "/tree", run_dir);

	return worktree_is_layered(run_dir) ? fs_resolve(link) : NULL;
}

static void read_list(int run_dir, const char *name, struct strv *list)
{
	scoped_fd int file = fs_open_beneath(run_dir, name, O_RDONLY);
	scoped_buf struct buf text = { 0 };

	if (file >= 0 && fd_read_all(file, &text, 16 * MIB) == 0)
		tool_split(&text, list);
}

void worktree_list_brought(int run_dir, struct strv *paths)
{
	read_list(run_dir, FOLDER_BROUGHT, paths);
}

void worktree_list_views(int run_dir, struct strv *paths)
{
	scoped_fd int views = fs_open_beneath(run_dir, FOLDER_VIEWS, O_PATH | O_DIRECTORY);
	scoped_strv struct strv all = { 0 };

	worktree_list_brought(run_dir, &all);
	strv_each(path, &all)
		if (views >= 0 && fs_exists(views, path))
			strv_push(paths, path);
}

void worktree_list_lenders(int run_dir, struct strv *folders)
{
	read_list(run_dir, FOLDER_LENDERS, folders);
}

int worktree_save_list(int run_dir, const char *name, const struct strv *list, struct error *err)
{
	scoped_fd int changes = fs_open_folder(run_dir, FOLDER_CHANGES);
	scoped_buf struct buf text = { 0 };

	tool_join(list, &text);
	return fs_replace(changes, path_base(name), buf_text(&text), text.length, err);
}
