#include "paddock/workspace/move.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/mounttree.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/files/node.h"
#include "paddock/sandbox/backend.h"
#include "paddock/sandbox/namespaces.h"

#define DEPTH_MAX 200
#define DRAFT ".paddock-rename-"

/* Moves all that `from` holds into `to`, which is made if need be, and removes `from` unless it is
 * the top. */
static int move_contents(int from_dir, const char *from, int to_dir, const char *to, int depth)
{
	scoped_fd int source = node_open_folder(from_dir, from);
	scoped_strv struct strv names = { 0 };
	struct stat info;

	if (source < 0 || fstat(source, &info) < 0 || fs_list(source, ".", &names) < 0 ||
	    (mkdirat(to_dir, to, 0700) < 0 && errno != EEXIST))
		return -1;

	scoped_fd int target = node_open_folder(to_dir, to);
	if (target < 0 || fchmod(target, info.st_mode & 07777) < 0)
		return -1;
	strv_each(name, &names) {
		if (renameat2(source, name, target, name, RENAME_NOREPLACE) < 0 &&
		    ((errno != EXDEV && errno != EEXIST) || depth == DEPTH_MAX ||
		     move_contents(source, name, target, name, depth + 1) < 0))
			return -1;
	}
	futimens(target, (struct timespec[]){ info.st_atim, info.st_mtim });
	return depth == 0 ? 0 : unlinkat(from_dir, from, AT_REMOVEDIR);
}

/*
 * An overlay refuses to rename a folder that comes from below. This makes it the run's own first,
 * by moving all that it holds into a new folder, which then takes its name. On failure all is moved
 * back. Sets errno.
 */
static int copy_up_folder(int parent, const char *name)
{
	scoped_free char *draft = xasprintf(DRAFT "%d", getpid());

	if (mkdirat(parent, draft, 0700) < 0)
		return -1;
	if (move_contents(parent, name, parent, draft, 0) == 0 &&
	    renameat(parent, draft, parent, name) == 0)
		return 0;

	int failure = errno;
	move_contents(parent, draft, parent, name, 1);
	errno = failure;
	return -1;
}

/* One of a move's two ends. */
struct end {
	const char *name;
	const struct mount_op *source;
	int dir;
};

static void end_close(struct end *end)
{
	fd_close(&end->dir);
}

static struct statx look_at(int dir, const char *name)
{
	struct statx info = { 0 };

	statx(dir, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_MNT_ID,
	      &info);
	return info;
}

static bool share_a_mount(const struct end *one, const struct end *other)
{
	return look_at(one->dir, "").stx_mnt_id == look_at(other->dir, "").stx_mnt_id;
}

static struct end open_end(const struct mover *mover, const char *path)
{
	return (struct end){ path_base(path), layout_find(mover->sources, path),
			     node_open_parent(mover->handles[HANDLE_ROOT], path + 1) };
}

/* With no more rights than the run has. */
static int attempt(const struct move *move, const struct end *from, const struct end *to)
{
	namespaces_use_privileges(false);

	int result = move->is_link ?
			     linkat(from->dir, from->name, to->dir, to->name, 0) :
			     renameat2(from->dir, from->name, to->dir, to->name, move->flags);
	return result < 0 ? errno : 0;
}

/* What the kernel would have said next, had the two shared a mount. */
static int check_walls(const struct end *end)
{
	struct statvfs disk;

	if (!end->source)
		return EXDEV;
	if (fstatvfs(end->dir, &disk) < 0 || (disk.f_flag & ST_RDONLY))
		return EROFS;
	return look_at(end->dir, end->name).stx_attributes & STATX_ATTR_MOUNT_ROOT ? EBUSY : 0;
}

/* Opens the same folder where it comes from, where the run's mounts do not part it from others. */
static bool reopen_at_source(struct end *end, const char *path, int root, int host, int overlay)
{
	const struct mount_op *op = end->source;
	const char *below = path_below(path, op->path);
	scoped_free char *whole = op->kind == MOUNT_OVERLAY ? xstrdup(below) :
							      path_join(op->source + 1, below);
	int top = op->kind == MOUNT_MEMORY ? root : host;
	scoped_fd int twin = node_open_parent(op->kind == MOUNT_OVERLAY ? overlay : top, whole);
	struct statx ours = look_at(end->dir, ""), its = look_at(twin, "");

	if (twin < 0 || ours.stx_ino != its.stx_ino || ours.stx_dev_major != its.stx_dev_major ||
	    ours.stx_dev_minor != its.stx_dev_minor)
		return false;
	fd_close(&end->dir);
	end->dir = fd_take(&twin);
	return true;
}

static bool copy_up_if_folder(const struct end *end)
{
	namespaces_use_privileges(true);
	return node_at(end->dir, end->name).type != NODE_FOLDER ||
	       copy_up_folder(end->dir, end->name) == 0;
}

/* An overlay looks at what is in the way only later. */
static int copy_up_and_attempt(const struct move *move, const struct end *from,
			       const struct end *to)
{
	bool exchanges = move->flags & RENAME_EXCHANGE;
	scoped_strv struct strv names = { 0 };

	if (!exchanges && fs_list_some(to->dir, to->name, 3, &names, NULL) == 0 && names.count > 0)
		return ENOTEMPTY;
	return copy_up_if_folder(from) && (!exchanges || copy_up_if_folder(to)) ?
		       attempt(move, from, to) :
		       EXDEV;
}

/* Whoever had it open would go on writing to the old one, so it must be had on a lease. */
static int copy_and_remove(const struct move *move, const struct end *from, const struct end *to)
{
	scoped_free char *draft = xasprintf(DRAFT "%d", getpid());
	struct node file = node_at(from->dir, from->name);
	struct statx info = look_at(from->dir, from->name);
	scoped_fd int lease = file.type == NODE_FILE ? fs_open_beneath(from->dir, from->name,
								       O_RDONLY | O_NONBLOCK) :
						       -1;
	const struct timespec times[] = { { .tv_nsec = UTIME_NOW },
					  { info.stx_mtime.tv_sec, info.stx_mtime.tv_nsec } };

	signal(SIGIO, SIG_IGN);
	if (file.type != NODE_LINK && (lease < 0 || fcntl(lease, F_SETLEASE, F_WRLCK) < 0 ||
				       fcntl(lease, F_SETLEASE, F_UNLCK) < 0))
		return EXDEV;
	if (faccessat(from->dir, ".", W_OK, AT_EACCESS) == 0 &&
	    node_copy(&file, to->dir, draft) == 0 &&
	    utimensat(to->dir, draft, times, AT_SYMLINK_NOFOLLOW) == 0 &&
	    renameat2(to->dir, draft, to->dir, to->name, move->flags) == 0)
		return unlinkat(from->dir, from->name, 0) < 0 ? errno : 0;

	int failure = errno;
	unlinkat(to->dir, draft, 0);
	return failure;
}

/* Only the run's own folders hold no pin, mask or stand-in, which a folder would leave behind. */
static bool is_unguarded(const struct end *end)
{
	return end->source->reason == REASON_TEMPORARY || end->source->reason == REASON_HOME ||
	       end->source->reason == REASON_KEPT;
}

/* The kernel links no folder, whatever the run swaps in meanwhile. */
static int link_and_remove(const struct move *move, const struct end *from, const struct end *to)
{
	scoped_free char *draft = xasprintf(DRAFT "%d", getpid());

	namespaces_use_privileges(false);
	if (faccessat(from->dir, ".", W_OK, AT_EACCESS) < 0)
		return errno;
	if ((move->flags & RENAME_EXCHANGE) || linkat(from->dir, from->name, to->dir, draft, 0) < 0)
		return EXDEV;

	bool is_moved = renameat2(to->dir, draft, to->dir, to->name, move->flags) == 0 &&
			unlinkat(from->dir, from->name, 0) == 0;
	int failure = is_moved ? 0 : errno;

	unlinkat(to->dir, draft, 0);
	return failure;
}

static int cross_mounts(const struct mover *mover, const struct move *move, struct end *from,
			struct end *to, int host)
{
	int root = mover->handles[HANDLE_ROOT],
	    failure = check_walls(from) ? check_walls(from) : check_walls(to);

	if (failure)
		return move->is_link ? EXDEV : failure;
	namespaces_use_privileges(true);

	const struct mount_op *layered = from->source->kind == MOUNT_OVERLAY ? from->source :
									       to->source;
	scoped_fd int overlay = layered->kind == MOUNT_OVERLAY ?
					tree_clone_alone(layered->path, 0) :
					-1;
	if (!reopen_at_source(from, move->from, root, host, overlay) ||
	    !reopen_at_source(to, move->to, root, host, overlay))
		return EXDEV;
	if (move->is_link ||
	    (is_unguarded(from) && (is_unguarded(to) || !(move->flags & RENAME_EXCHANGE))))
		return attempt(move, from, to);
	return link_and_remove(move, from, to);
}

/* The kernel takes away the mounts that only other namespaces have on a folder that is removed. */
static int remove_view(const struct mount_op *view, int host)
{
	scoped_strv struct strv names = { 0 };

	if (fs_list_some(AT_FDCWD, view->path, 3, &names, NULL) < 0 || names.count > 0)
		return ENOTEMPTY;
	if (unshare(CLONE_NEWNS) < 0 || umount2(view->path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0 ||
	    rmdir(view->path) < 0)
		return EBUSY;

	scoped_fd int parent = node_open_parent(host, view->source + 1);
	tree_remove(parent, path_base(view->source), IGNORED);
	return 0;
}

int move_carry_out(const struct mover *mover, const struct move *move)
{
	scoped_fd int host = fs_open_folder(AT_FDCWD, "/");

	if (setns(mover->handles[HANDLE_USERS], CLONE_NEWUSER) < 0 ||
	    setns(mover->handles[HANDLE_MOUNTS], CLONE_NEWNS) < 0)
		return EXDEV;

	const struct mount_op *view = layout_find(mover->sources, move->from);
	if (view && view->reason == REASON_BROUGHT && str_eq(view->path, move->from))
		return str_eq(move->from, move->to) ? remove_view(view, host) : EXDEV;

	SCOPED(end_close) struct end from = open_end(mover, move->from);
	SCOPED(end_close) struct end to = open_end(mover, move->to);
	int failure = to.dir < 0 || !look_at(from.dir, from.name).stx_mask ?
			      ENOENT :
			      attempt(move, &from, &to);

	if (failure == EXDEV && !share_a_mount(&from, &to))
		failure = cross_mounts(mover, move, &from, &to, host);
	if (failure != EXDEV || move->is_link || !from.source || !to.source)
		return failure;
	if (share_a_mount(&from, &to))
		return from.source->kind == MOUNT_OVERLAY ? copy_up_and_attempt(move, &from, &to) :
							    EXDEV;
	namespaces_use_privileges(false);
	return mover->may_copy && !(move->flags & RENAME_EXCHANGE) ?
		       copy_and_remove(move, &from, &to) :
		       EXDEV;
}
