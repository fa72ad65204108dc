#include "paddock/sandbox/graft.h"

#include <errno.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "masks.h"
#include "mounts.h"
#include "paddock/base/caller.h"
#include "paddock/base/fs.h"
#include "paddock/base/list.h"
#include "paddock/base/mounttree.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/sandbox/gitpins.h"
#include "paddock/sandbox/sandbox.h"

#define HOLDERS_MAX 5

struct graft *graft_plan(const struct part_context *with, const char *named, const char *real,
			 bool is_writable, bool is_moved, struct git_placeholders *placeholders)
{
	struct graft *graft = NEW(struct graft, with, xstrdup(real), is_writable,
				  .inside = xasprintf("%s%s", is_moved ? INSIDE_SHARED : "", real));
	struct layout *layout = &graft->layout;
	scoped_fd int present = fs_open_beneath(with->sandbox->handles[HANDLE_ROOT], real + 1,
						O_PATH | O_NOFOLLOW);
	scoped_strv struct strv nested = { 0 };

	graft->was_absent = present < 0;
	layout->placeholders = placeholders;
	layout->reason = is_writable ? REASON_GIVEN_TO_WRITE : REASON_GIVEN;
	layout_share(layout, real, is_writable);
	layout_add_links(layout, named);
	masks_add(layout, &with->run->plan.hide);
	layout_finish(layout);
	layout->reason = REASON_PIN;
	if (is_writable) {
		git_pin_repository(layout, real);
		git_tree_find_nested(real, GIT_SEARCH_QUICK, &nested);
		git_pin_nested(layout, &nested);
		layout_finish(layout);
	}
	for (size_t i = 0; i < layout->count; i++)
		graft->has_guards |= mount_op_guards(&layout->ops[i]);
	return graft;
}

void graft_list_guards(const struct graft *graft, struct layout *guards)
{
	for (size_t i = 0; i < graft->layout.count; i++) {
		struct mount_op op = graft->layout.ops[i];
		scoped_free char *path = mount_op_guards(&op) ?
						 xasprintf("%s%s", graft->inside,
							   op.path + strlen(graft->real)) :
						 NULL;

		op.path = path;
		if (path)
			layout_add(guards, op);
	}
}

/* In a copy of the host's mounts that belongs to the run's users. Returns the tree, for the caller
 * to own. */
static int assemble(const struct graft *graft, struct error *err)
{
	struct mounts mounts;

	if (unshare(CLONE_NEWNS) < 0)
		return error_errno(err, "cannot copy the host's mounts");
	if (mounts_begin(&mounts, err) < 0)
		return -1;
	for (size_t i = 0; i < graft->layout.count; i++)
		if (graft->layout.ops[i].kind != MOUNT_LINK &&
		    mounts_apply(&mounts, &graft->layout.ops[i], err) < 0)
			return -1;
	if (mounts_seal(&mounts, err) < 0)
		return -1;

	scoped_fd int top = fs_open_beneath(mounts.root, graft->real + 1, O_PATH | O_NOFOLLOW);
	int tree = tree_clone(top, "", MOUNT_ATTR_NOSUID);
	return tree < 0 ? error_errno(err, "cannot copy the mounts of %s", graft->real) : tree;
}

/* Returns the run's root as it would be if it could be written, for the caller to own. */
static int enter_mounts(const struct part_context *with, struct error *err)
{
	const int *handles = with->sandbox->handles;
	struct mount_attr writable = { .attr_clr = MOUNT_ATTR_RDONLY };
	scoped_fd int copy = setns(handles[HANDLE_MOUNTS], CLONE_NEWNS) < 0 ?
				     -1 :
				     tree_clone(handles[HANDLE_ROOT], "", MOUNT_ATTR_NOSUID);

	if (copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH, &writable, sizeof(writable)) < 0)
		return error_errno(err, "cannot enter the sandbox");
	return fd_take(&copy);
}

static bool is_linked(const struct graft *graft)
{
	return graft->was_absent && !str_eq(graft->inside, graft->real);
}

int graft_attach(const void *subject, struct message *result, struct error *err)
{
	const struct graft *graft = subject;
	const int *handles = graft->with->sandbox->handles;
	bool is_folder = fs_is_folder(graft->real);

	(void)result;
	if (setns(handles[HANDLE_USERS], CLONE_NEWUSER) < 0)
		return error_errno(err, "cannot enter the sandbox");

	scoped_fd int tree = assemble(graft, err);
	scoped_fd int copy = tree < 0 ? -1 : enter_mounts(graft->with, err);
	struct mounts points = { .root = copy };
	struct stat info;

	if (copy < 0)
		return -1;

	scoped_fd int present = fs_open_beneath(copy, graft->inside + 1, O_PATH | O_NOFOLLOW);
	if (fstat(present, &info) == 0 &&
	    (S_ISLNK(info.st_mode) || S_ISDIR(info.st_mode) != is_folder))
		return error_set(err, "the run has something else of its own there, which it would "
				      "have to move first");

	scoped_fd int made = present < 0 ? mounts_make_point(&points, graft->inside, is_folder) :
					   -1;
	scoped_fd int point = fs_open_beneath(handles[HANDLE_ROOT], graft->inside + 1,
					      O_PATH | O_NOFOLLOW);
	if (tree_attach(tree, point, "") < 0)
		return error_errno(err, "cannot mount it in the sandbox");
	/* It is there now, so a link that cannot be made must not count as a failure. */
	if (is_linked(graft))
		mounts_apply(&points,
			     &(struct mount_op){ MOUNT_LINK, graft->real, .source = graft->inside },
			     IGNORED);
	for (size_t i = 0; i < graft->layout.count; i++)
		if (graft->layout.ops[i].kind == MOUNT_LINK)
			mounts_apply(&points, &graft->layout.ops[i], IGNORED);
	return 0;
}

struct search {
	const struct graft *grafts;
	struct strv holders;
};

static void look_at_process(void *context, const struct proc_info *info)
{
	struct search *search = context;
	scoped_free char *folder = xasprintf("/proc/%d/fd", info->pid);
	scoped_strv struct strv numbers = { 0 };

	fs_list(AT_FDCWD, folder, &numbers);
	for (size_t i = 0; i <= numbers.count && search->holders.count < HOLDERS_MAX; i++) {
		scoped_free char *name = i < numbers.count ? path_join("fd", numbers.items[i]) :
							     xstrdup("cwd");
		scoped_free char *target = caller_link(info->pid, name);

		list_each(graft, search->grafts)
			if (target && path_within(target, graft->inside))
				strv_push_unique(&search->holders, info->name);
	}
}

static void remove_entry(int root, const char *path)
{
	scoped_free char *folder = path_parent(path);
	scoped_fd int dir = fs_open_beneath(root, folder[1] ? folder + 1 : ".",
					    O_PATH | O_DIRECTORY);

	if (unlinkat(dir, path_base(path), 0) < 0)
		unlinkat(dir, path_base(path), AT_REMOVEDIR);
}

/*
 * A program that is inside a mount stays there, so it is made read-only first, where no file is
 * open for writing. To unmount would part it from its guards, so one with any is covered instead.
 */
static int cut(const struct graft *graft, bool covers, struct error *err)
{
	struct mounts mounts = { .root = graft->with->sandbox->handles[HANDLE_ROOT] };
	scoped_free char *folder = path_parent(graft->inside);
	scoped_fd int dir = fs_open_beneath(mounts.root, folder[1] ? folder + 1 : ".",
					    O_PATH | O_DIRECTORY);
	scoped_fd int top = fs_open_beneath(dir, path_base(graft->inside), O_PATH | O_NOFOLLOW);
	struct mount_op cover = { graft->stays_shown ? MOUNT_PIN : MOUNT_MASK,
				  .path = graft->inside };

	if (top < 0 && errno == ENOENT)
		return 0;
	tree_restrict(top, MOUNT_ATTR_RDONLY, AT_RECURSIVE);
	if (covers)
		return mounts_apply(&mounts, &cover, err) < 0 ? -1 : mounts_seal(&mounts, err);
	if (fchdir(dir) < 0 || umount2(path_base(graft->inside), MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
		return error_errno(err, "cannot unmount %s", graft->inside);
	return 0;
}

int graft_cut(const void *subject, struct message *result, struct error *err)
{
	const struct graft *grafts = subject;
	const struct sandbox *sandbox = grafts->with->sandbox;
	struct search search = { .grafts = grafts };
	bool covers = false;

	proc_walk(sandbox->init, look_at_process, &search);
	json_set_strv(result->body, "holders", &search.holders);
	strv_free(&search.holders);
	if (setns(sandbox->handles[HANDLE_USERS], CLONE_NEWUSER) < 0 ||
	    setns(sandbox->handles[HANDLE_MOUNTS], CLONE_NEWNS) < 0)
		return error_errno(err, "cannot enter the sandbox");
	list_each(graft, grafts)
		covers |= graft->has_guards;
	list_each(graft, grafts)
		if (cut(graft, covers, err) < 0)
			return -1;

	scoped_fd int copy = enter_mounts(grafts->with, IGNORED);
	list_each(graft, grafts)
		if (graft->was_absent && (!covers || is_linked(graft)))
			remove_entry(copy, graft->real);
	return 0;
}

void graft_free(struct graft *graft)
{
	layout_free(&graft->layout);
	free(graft->real);
	free(graft->inside);
	free(graft);
}
