#include "paddock/sandbox/graft.h"

#include <errno.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "masks.h"
#include "mounts.h"
#include "paddock/base/caller.h"
#include "paddock/base/fs.h"
#include "paddock/base/mounttree.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/sandbox/gitpins.h"
#include "paddock/sandbox/sandbox.h"

#define HOLDERS_MAX 5
#define PATIENCE_S 10

/* As at a launch, what was shared to be read stays read-only within a folder that is written. */
static void keep_read_only(struct layout *layout, const struct run *run, const char *real)
{
	strv_each(note, &run->mounts) {
		enum mount_reason reason;
		const char *held = mount_note_parse(note, &reason);

		if ((reason == REASON_READ || reason == REASON_TOOLCHAIN ||
		     reason == REASON_BORROWED) &&
		    path_within(held, real) && !str_eq(held, real))
			layout_add(layout, (struct mount_op){ MOUNT_SHARE, held, held,
							      .reason = REASON_GIVEN });
	}
}

/* Whether there is nothing at the path, and only folders on the way to it. */
static bool is_free(int root, const char *path)
{
	scoped_fd int present = fs_open_beneath(root, path + 1, O_PATH | O_NOFOLLOW);

	return present < 0 && errno == ENOENT;
}

struct graft *graft_plan(const struct part_context *with, const char *named, const char *real,
			 bool is_writable, bool is_moved, struct git_placeholders *placeholders)
{
	struct graft *graft = NEW(struct graft, with, xstrdup(real), is_writable,
				  .inside = xasprintf("%s%s", is_moved ? INSIDE_SHARED : "", real));
	struct layout *layout = &graft->layout;
	scoped_strv struct strv nested = { 0 };

	graft->mount = -1;
	graft->was_absent = is_free(with->sandbox->handles[HANDLE_ROOT], real);
	graft->has_own_name = !is_moved || graft->was_absent;
	layout->placeholders = placeholders;
	layout->reason = is_writable ? REASON_GIVEN_TO_WRITE : REASON_GIVEN;
	layout_share(layout, real, is_writable);
	if (is_writable)
		keep_read_only(layout, with->run, real);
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

/* The graft is there by now, so one that cannot be made is no failure. */
static void add_links(const struct graft *graft, struct mounts *points)
{
	const char *workspace = graft->with->run->plan.workspace;

	if (is_linked(graft))
		mounts_apply(points,
			     &(struct mount_op){ MOUNT_LINK, graft->real, .source = graft->inside },
			     IGNORED);
	for (size_t i = 0; i < graft->layout.count; i++) {
		const struct mount_op *op = &graft->layout.ops[i];

		if (op->kind == MOUNT_LINK && is_free(points->root, op->path) &&
		    !(workspace && path_within(op->path, workspace)))
			mounts_apply(points, op, IGNORED);
	}
}

int graft_attach(const void *subject, struct message *result, struct error *err)
{
	const struct graft *graft = subject;
	const int *handles = graft->with->sandbox->handles;

	alarm(PATIENCE_S);

	bool is_folder = fs_is_folder(graft->real);
	if (setns(handles[HANDLE_USERS], CLONE_NEWUSER) < 0)
		return error_errno(err, "cannot enter the sandbox");

	scoped_fd int tree = assemble(graft, err);
	scoped_fd int copy = tree < 0 ? -1 : enter_mounts(graft->with, err);
	struct mounts points = { .root = copy };
	struct stat info;

	if (copy < 0)
		return -1;

	scoped_fd int present = fs_open_beneath(copy, graft->inside + 1, O_PATH | O_NOFOLLOW);
	if (present < 0 ? errno != ENOENT :
			  fstat(present, &info) < 0 || S_ISLNK(info.st_mode) ||
				  S_ISDIR(info.st_mode) != is_folder)
		return error_set(err, "the run has something of its own in the way, which it would "
				      "have to move first");

	scoped_fd int made = present < 0 ? mounts_make_point(&points, graft->inside, is_folder) :
					   -1;
	scoped_fd int point = fs_open_beneath(handles[HANDLE_ROOT], graft->inside + 1,
					      O_PATH | O_NOFOLLOW);
	if (tree_attach(tree, point, "") < 0)
		return error_errno(err, "cannot mount it in the sandbox");
	add_links(graft, &points);
	result->fds[result->fd_count++] = fd_take(&tree);
	return 0;
}

struct search {
	const char *place;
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

		if (target && path_within(target, search->place))
			strv_push_unique(&search->holders, info->name);
	}
}

/* The link or the empty mount point that was made for it. */
static void remove_entry(int root, const char *path)
{
	scoped_free char *folder = path_parent(path);
	scoped_fd int dir = fs_open_beneath(root, folder[1] ? folder + 1 : ".",
					    O_PATH | O_DIRECTORY);
	struct stat info;

	if (fstatat(dir, path_base(path), &info, AT_SYMLINK_NOFOLLOW) == 0 &&
	    !(S_ISREG(info.st_mode) && info.st_size > 0))
		unlinkat(dir, path_base(path), S_ISDIR(info.st_mode) ? AT_REMOVEDIR : 0);
}

/* A program that is in a folder stays there, and to unmount would part that from its guards. */
static int put_away(const struct graft *graft, int copy, struct error *err)
{
	struct mounts mounts = { .root = graft->with->sandbox->handles[HANDLE_ROOT] };
	scoped_fd int made = mounts_make_point(&(struct mounts){ .root = copy }, INSIDE_TAKEN,
					       true);
	scoped_fd int point = fs_open_beneath(mounts.root, &INSIDE_TAKEN[1], O_PATH | O_NOFOLLOW);

	if (tree_attach(graft->mount, point, "") < 0)
		return error_errno(err, "cannot move %s", graft->inside);
	return mounts_apply(&mounts, &(struct mount_op){ MOUNT_MASK, .path = INSIDE_TAKEN }, err) <
			       0 ?
		       -1 :
		       mounts_seal(&mounts, err);
}

int graft_cut(const void *subject, struct message *result, struct error *err)
{
	const struct graft *graft = subject;
	const struct sandbox *sandbox = graft->with->sandbox;
	scoped_fd int own = fs_open_folder(AT_FDCWD, "/proc/self/fd");
	scoped_free char *number = xasprintf("%d", graft->mount);
	scoped_free char *place = fs_read_link(own, number);
	struct search search = { .place = place ? place : graft->inside };
	struct stat info = { 0 };

	alarm(PATIENCE_S);
	proc_walk(sandbox->init, look_at_process, &search);
	json_set_strv(result->body, "holders", &search.holders);
	strv_free(&search.holders);
	fstat(graft->mount, &info);
	if (setns(sandbox->handles[HANDLE_USERS], CLONE_NEWUSER) < 0)
		return error_errno(err, "cannot enter the sandbox");

	scoped_fd int copy = enter_mounts(graft->with, err);
	if (copy < 0)
		return -1;
	/* That fails while a file is open for writing, and with EINVAL if the mount has gone. */
	if (tree_restrict(graft->mount, MOUNT_ATTR_RDONLY, AT_RECURSIVE) < 0 && errno == EINVAL)
		return 0;
	if (S_ISDIR(info.st_mode) && put_away(graft, copy, err) < 0)
		return -1;
	if (!S_ISDIR(info.st_mode) && (fchdir(own) < 0 || umount2(number, MNT_DETACH) < 0))
		return error_errno(err, "cannot unmount %s", graft->inside);
	if (graft->was_absent)
		remove_entry(copy, graft->real);
	return 0;
}

void graft_free(struct graft *graft)
{
	fd_close(&graft->mount);
	layout_free(&graft->layout);
	free(graft->real);
	free(graft->inside);
	free(graft);
}
