#include "packs.h"

#include <stdio.h>
#include <unistd.h>

#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/files/node.h"
#include "paddock/git/user.h"

#define PACKS "objects/pack"
#define LFS_OBJECTS "lfs/objects"
#define DRAFT "tmp_paddock" /* git's own clearing up knows the start of this */

static int make_folders(const char *folder, const char *path, struct strv *added)
{
	scoped_fd int top = fs_open_folder(AT_FDCWD, folder);
	scoped_strv struct strv made = { 0 };
	int dir = fs_open_making(top, path, &made);

	for (size_t i = 0; i < made.count; i++)
		strv_adopt(added, path_join(folder, made.items[i]));
	return dir;
}

/* Copies the file at `path` below `from` to the same place in `folder`, unless that has it. With a
 * `digest`, only if the copy has that. */
static int add_file(int from, const char *folder, const char *path, const char *digest,
		    struct strv *added, struct error *err)
{
	struct node file = node_at(from, path);
	char hex[DIGEST_TEXT_SIZE] = "";

	if (file.type != NODE_FILE || fs_has(folder, path))
		return 0;

	scoped_fd int dir = make_folders(folder, path, added);
	unlinkat(dir, DRAFT, 0);
	file.mode = 0444;

	scoped_fd int copy = dir < 0 || node_copy(&file, dir, DRAFT) < 0 ?
				     -1 :
				     openat(dir, DRAFT, O_RDONLY | O_CLOEXEC);
	bool is_sound = copy >= 0 && fsync(copy) == 0 &&
			(!digest || digest_file(copy, SIZE_MAX, hex) == 0);
	int result = is_sound ? 0 : -1;

	if (is_sound && (!digest || str_eq(digest, hex)) &&
	    (result = renameat(dir, DRAFT, dir, path_base(path))) == 0)
		strv_adopt(added, path_join(folder, path));
	if (result < 0)
		error_errno(err, "cannot write %s/%s", folder, path);
	unlinkat(dir, DRAFT, 0);
	return result;
}

/* Each lies two folders down, under its SHA-256. */
static int add_lfs(int from, const char *folder, const char *path, int depth, struct strv *added,
		   struct error *err)
{
	scoped_strv struct strv names = { 0 };

	if (depth == 0)
		return add_file(from, folder, path, path_base(path), added, err);
	node_list(from, path, &names);
	strv_each(name, &names) {
		scoped_free char *below = path_join(path, name);

		if (!name[strspn(name, "0123456789abcdef")] &&
		    add_lfs(from, folder, below, depth - 1, added, err) < 0)
			return -1;
	}
	return 0;
}

int bring_lfs(const char *source, const char *folder, struct strv *added, struct error *err)
{
	scoped_fd int from = fs_open_exact(source, O_RDONLY | O_DIRECTORY);

	return add_lfs(from, folder, LFS_OBJECTS, 3, added, err);
}

/* Leaves in `checked` a pack of the range, which with what that stub has already is whole and
 * sound. */
int bring_pack_into(const struct git_stub *source, const struct buf *range,
		    const struct git_stub *checked, struct error *err)
{
	scoped_buf struct buf bytes = { 0 };
	scoped_tool struct tool packer = { .input = range };
	scoped_tool struct tool checker = { .input = &bytes };

	git_stub_tool(source, "pack-objects --revs --stdout --quiet", &packer);
	git_stub_tool(checked, "index-pack --strict --stdin", &checker);
	return tool_run(&packer, 0, &bytes, err) < 0 ? -1 : tool_run(&checker, 0, NULL, err);
}

int bring_pack(const struct git_stub *source, const struct buf *range,
	       const struct git_stub *checked, const char *folder, struct strv *added,
	       struct error *err)
{
	static const char *const endings[] = { ".pack", ".idx" }; /* git goes by the second */
	scoped_fd int from = fs_open_folder(AT_FDCWD, checked->path);
	scoped_strv struct strv names = { 0 };

	if (bring_pack_into(source, range, checked, err) < 0)
		return -1;
	fs_list(from, PACKS, &names);
	for (size_t ending = 0; ending < ARRAY_LEN(endings); ending++) {
		strv_each(name, &names) {
			scoped_free char *path = path_join(PACKS, name);

			if (str_ends_in(path, endings[ending]) &&
			    add_file(from, folder, path, NULL, added, err) < 0)
				return -1;
		}
	}
	return 0;
}
