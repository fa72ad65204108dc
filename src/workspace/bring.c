#include "bring.h"

#include <stdio.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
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
static int pack(const struct git_stub *source, const struct buf *range,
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

	if (pack(source, range, checked, err) < 0)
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

int bring_objects(const struct repository *repository, json_object *branches, struct strv *added,
		  struct error *err)
{
	const char *users = repository->users.common;
	scoped_git_stub struct git_stub both = { 0 };
	scoped_git_stub struct git_stub checked = { 0 };
	scoped_buf struct buf range = { 0 };
	json_object_iter each;

	json_object_object_foreachC(branches, each)
		buf_printf(&range, "%s\n", json_object_get_string(each.val));
	buf_puts(&range, buf_text(&repository->known));
	if (git_stub_open(&checked, users, err) < 0 ||
	    repository_open_stub(repository, &both, err) < 0 ||
	    bring_pack(&both, &range, &checked, users, added, err) < 0)
		return -1;
	return bring_lfs(repository->runs.common, users, added, err);
}

static bool is_brought(const char *ref)
{
	return (str_after(ref, GIT_BRANCHES) || str_after(ref, GIT_TAGS) ||
		str_eq(ref, GIT_STASH)) &&
	       !strpbrk(ref, " \t\r\n") && !strstr(ref, "..");
}

static int write_refs(const struct git_refs *refs, int dir, struct buf *range, struct error *err)
{
	scoped_buf struct buf packed = { 0 };
	bool is_on_branch = refs->branch && is_brought(refs->branch);
	const char *branch = is_on_branch ? refs->branch : GIT_BRANCHES "main";
	scoped_free char *head = is_on_branch || !refs->commit ? xasprintf("ref: %s\n", branch) :
								 xasprintf("%s\n", refs->commit);
	json_object_iter each;

	json_object_object_foreachC(refs->ids, each) {
		if (!is_brought(each.key))
			continue;
		buf_printf(&packed, "%s %s\n", json_object_get_string(each.val), each.key);
		buf_printf(range, "%s\n", json_object_get_string(each.val));
	}
	if (refs->commit)
		buf_printf(range, "%s\n", refs->commit);
	return fs_replace(dir, "HEAD", head, strlen(head), err) < 0 ?
		       -1 :
		       fs_replace(dir, "packed-refs", buf_text(&packed), packed.length, err);
}

/* Git finds stashes by their log. */
static int write_stashes(const struct strv *ids, int dir, struct buf *range, struct error *err)
{
	scoped_fd int logs = ids->count > 0 ? fs_open_making(dir, "logs/" GIT_STASH, NULL) : -1;
	scoped_buf struct buf log = { 0 };

	for (size_t i = 0; i < ids->count; i++) {
		if (i == 0)
			buf_printf(&log, "%0*d", (int)strlen(ids->items[i]), 0);
		buf_printf(&log, "%s %s Paddock <> 1 +0000\tStashed by the run\n",
			   i > 0 ? ids->items[i - 1] : "", ids->items[i]);
		buf_printf(range, "%s\n", ids->items[i]);
	}
	return ids->count > 0 ? fs_replace(logs, "stash", log.data, log.length, err) : 0;
}

int bring_repository(const struct repository *repository, struct git_stub *stub, struct error *err)
{
	scoped_buf struct buf range = { 0 };
	scoped_git_stub struct git_stub both = { 0 };
	scoped_tool struct tool git = { 0 };
	scoped_strv struct strv added = { 0 };

	if (git_stub_open(stub, repository->runs.common, err) < 0)
		return -1;

	scoped_fd int dir = fs_open_folder(AT_FDCWD, stub->path);
	bool is_sha256 = git_uses_sha256(repository->runs.common);
	const char *version = is_sha256 ? "1\n[extensions]\n\tobjectformat = sha256" : "0";
	scoped_free char *settings = xasprintf("[core]\n\trepositoryformatversion = %s\n", version);

	unlinkat(dir, "objects/info/alternates", 0);
	if (write_refs(&repository->refs, dir, &range, err) < 0 ||
	    write_stashes(&repository->stashes, dir, &range, err) < 0 ||
	    repository_open_stub(repository, &both, err) < 0 ||
	    pack(&both, &range, stub, err) < 0 ||
	    fs_replace(dir, "config", settings, strlen(settings), err) < 0)
		return -1;
	git_stub_tool(stub, "read-tree HEAD", &git);
	if (repository->refs.commit && tool_run(&git, 0, NULL, err) < 0)
		return -1;
	return bring_lfs(repository->runs.common, stub->path, &added, err);
}

static bool is_same(const char *one, const char *other)
{
	return one && other ? str_eq(one, other) : one == other;
}

int bring_check_branch(const char *common, const char *name, const char *from, const char *to,
		       struct error *err)
{
	scoped_free char *ref = xasprintf(GIT_BRANCHES BRANCH_FOLDER "/%s", name);
	scoped_free char *now = git_ref_read(common, ref);
	scoped_free char *in_the_way = to ? git_ref_read(common, GIT_BRANCHES BRANCH_FOLDER) : NULL;

	if (in_the_way)
		return error_set(err,
				 "your branch \"" BRANCH_FOLDER "\" is in the way of " BRANCH_FOLDER
				 "/%s; rename it",
				 name);
	if (!now || is_same(now, from) || is_same(now, to))
		return 0;
	return error_set(err, "the branch " BRANCH_FOLDER "/%s has moved; rename it to keep it",
			 name);
}

int bring_move_branch(const char *common, const char *name, const char *from, const char *to,
		      struct error *err)
{
	scoped_free char *ref = xasprintf(GIT_BRANCHES BRANCH_FOLDER "/%s", name);

	if (bring_check_branch(common, name, from, to, err) < 0)
		return -1;
	return !to && git_branch_is_checked_out(common, ref) ? 0 :
							       git_ref_write(common, ref, to, err);
}
