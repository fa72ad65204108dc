#include "mounts.h"

#include "paddock/base/embed.h"
#include "paddock/base/fs.h"
#include "paddock/base/mounttree.h"
#include "paddock/base/path.h"
#include "paddock/base/preload.h"
#include "paddock/base/tree.h"
#include "paddock/files/overlay.h"
#include "paddock/model/plan.h"
#include "paddock/sandbox/namespaces.h"
#include "paddock/store/folder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PLAIN (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define KERNELS (PLAIN | MOUNT_ATTR_NOEXEC)
#define DEVICES (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC)
#define REPLACED_TRIES 100
#define EMPTY_FILE "paddock/empty" /* what masks a file */

EMBED_BUILT(preloaded, "preload.so");

/* Functions here return -1 with errno set. */

static mode_t type_of(int fd)
{
	struct stat info;

	return fstat(fd, &info) == 0 ? info.st_mode & S_IFMT : 0;
}

static int make_node(int dir, const char *name, bool folder)
{
	int made = folder ? mkdirat(dir, name, 0755) : mknodat(dir, name, S_IFREG | 0444, 0);

	return made < 0 && errno != EEXIST ? -1 : 0;
}

/* An earlier run may have left anything in a private home, so what is in the way is replaced. */
static int make_entry(int dir, const char *name, bool folder)
{
	for (int tries = 0; tries < 2 && make_node(dir, name, folder) == 0; tries++) {
		scoped_fd int entry = fs_open_beneath(dir, name, O_PATH | O_NOFOLLOW);
		mode_t type = type_of(entry);

		if (folder ? type == S_IFDIR : type != S_IFDIR && type != S_IFLNK)
			return fd_take(&entry);
		if (unlinkat(dir, name, type == S_IFDIR ? AT_REMOVEDIR : 0) < 0 && errno != ENOENT)
			break;
	}
	return -1;
}

static int open_folder(const struct mounts *mounts, const char *path)
{
	int found = fs_open_beneath(mounts->root, path + 1, O_PATH | O_DIRECTORY);

	if (found >= 0 || str_eq(path, "/"))
		return found;

	scoped_free char *parent = path_parent(path);
	scoped_fd int dir = open_folder(mounts, parent);
	return dir < 0 ? -1 : make_entry(dir, path_base(path), true);
}

static int open_parent(const struct mounts *mounts, const char *path)
{
	scoped_free char *parent = path_parent(path);

	return open_folder(mounts, parent);
}

static int open_existing(const struct mounts *mounts, const char *path)
{
	return fs_open_beneath(mounts->root, path + 1, O_PATH | O_NOFOLLOW);
}

int mounts_make_point(const struct mounts *mounts, const char *path, bool is_folder)
{
	scoped_fd int parent = open_parent(mounts, path);

	return parent < 0 ? -1 : make_entry(parent, path_base(path), is_folder);
}

/* Takes over `made`, a tree or -1. */
static int place(const struct mounts *mounts, const struct mount_op *op, int made)
{
	scoped_fd int tree = made;

	if (tree < 0)
		return -1;

	scoped_fd int point = op->creates ? mounts_make_point(mounts, op->path,
							      type_of(tree) == S_IFDIR) :
					    open_existing(mounts, op->path);
	return tree_attach(tree, point, "");
}

static unsigned access_of(const struct mount_op *op)
{
	if (op->kind == MOUNT_DEVICE)
		return DEVICES | MOUNT_ATTR_RDONLY;
	return op->writable ? PLAIN : PLAIN | MOUNT_ATTR_RDONLY;
}

static int merge(int point, const char *name, int own, int added);

static int merge_entry(int dir, const char *name, int own_dir, int added_dir)
{
	scoped_fd int own = fs_open_beneath(own_dir, name, O_PATH | O_NOFOLLOW);
	scoped_fd int added = fs_open_beneath(added_dir, name, O_PATH | O_NOFOLLOW);
	int shown = own >= 0 ? own : added;
	scoped_free char *target = type_of(shown) == S_IFLNK ? fs_read_link(shown, "") : NULL;

	if (target)
		return symlinkat(target, dir, name);
	if (shown < 0)
		return 0;
	if (make_node(dir, name, type_of(shown) == S_IFDIR) < 0)
		return -1;
	if (type_of(own) == S_IFDIR && type_of(added) == S_IFDIR)
		return merge(dir, name, own, added);

	scoped_fd int tree = tree_clone(shown, "", PLAIN | MOUNT_ATTR_RDONLY);
	return tree_attach(tree, dir, name);
}

/*
 * Mounts the folder `own` with those files of `added` that it lacks. The kernel makes no overlay on
 * a folder that holds a mount, as WSL's /usr does, so that is put together from its entries.
 */
static int merge(int point, const char *name, int own, int added)
{
	scoped_fd int whole = overlay_merge(own, added, PLAIN);
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv more = { 0 };

	if (whole >= 0 || (errno != EINVAL && errno != ELOOP))
		return tree_attach(whole, point, name);

	scoped_fd int dir = tree_new("tmpfs", (const char *[]){ "mode", "0755", NULL }, PLAIN);
	if (tree_attach(dir, point, name) < 0 || fs_list(own, ".", &names) < 0 ||
	    fs_list(added, ".", &more) < 0)
		return -1;
	strv_each(each, &more)
		strv_push_unique(&names, each);
	strv_each(each, &names)
		if (merge_entry(dir, each, own, added) < 0)
			return -1;
	return tree_restrict(dir, MOUNT_ATTR_RDONLY, 0);
}

static int apply_bind(struct mounts *mounts, const struct mount_op *op)
{
	scoped_fd int source = fs_open_exact(op->source, O_PATH);

	if (source < 0 || !op->lower)
		return source < 0 ? -1 : place(mounts, op, tree_clone(source, "", access_of(op)));

	scoped_fd int added = fs_open_exact(op->lower, O_PATH | O_DIRECTORY);
	scoped_fd int point = added < 0 ? -1 : mounts_make_point(mounts, op->path, true);
	return point < 0 ? -1 : merge(point, "", source, added);
}

static int apply_tmpfs(struct mounts *mounts, const struct mount_op *op)
{
	scoped_free char *size = xasprintf("%" PRId64, op->size);
	const char *options[] = { "size", size, "mode", "1777", NULL };

	return place(mounts, op, tree_new("tmpfs", options, PLAIN));
}

static int apply_memory(struct mounts *mounts, const struct mount_op *op)
{
	scoped_fd int memory = open_folder(mounts, INSIDE_MEMORY);
	const char *name = *op->source ? "home" : path_base(op->path);

	if (*op->source ? tree_copy(op->source, memory, name, IGNORED) < 0 :
			  make_node(memory, name, true) < 0)
		return -1;
	return place(mounts, op, tree_clone(memory, name, PLAIN));
}

static int apply_overlay(struct mounts *mounts, const struct mount_op *op)
{
	if (make_node(AT_FDCWD, op->scratch, true) < 0)
		return -1;
	return place(mounts, op,
		     overlay_mount(op->lower, op->between, op->source, op->scratch, PLAIN));
}

/* A read-only mount keeps a device's mode and times from change, and still lets it be written. */
static int apply_dev(struct mounts *mounts, const struct mount_op *op)
{
	static const char *const nodes[] = { "null", "zero", "full", "random", "urandom", "tty" };
	static const char *const links[][2] = {
		{ "fd", "/proc/self/fd" },	 { "stdin", "/proc/self/fd/0" },
		{ "stdout", "/proc/self/fd/1" }, { "stderr", "/proc/self/fd/2" },
		{ "ptmx", "pts/ptmx" },
	};
	scoped_fd int host = open("/dev", O_PATH | O_CLOEXEC);
	scoped_fd int dev = open_folder(mounts, op->path);

	for (size_t i = 0; i < ARRAY_LEN(nodes); i++) {
		scoped_fd int node = tree_clone(host, nodes[i], DEVICES | MOUNT_ATTR_RDONLY);

		if (node < 0 || make_node(dev, nodes[i], false) < 0 ||
		    tree_attach(node, dev, nodes[i]) < 0)
			return -1;
	}
	for (size_t i = 0; i < ARRAY_LEN(links); i++)
		if (symlinkat(links[i][1], dev, links[i][0]) < 0)
			return -1;

	scoped_fd int pts =
		tree_new("devpts",
			 (const char *[]){ "ptmxmode", "0666", "mode", "0620", "max", "256", NULL },
			 DEVICES);
	return pts < 0 || make_node(dev, "pts", true) < 0 ? -1 : tree_attach(pts, dev, "pts");
}

static int apply_proc(struct mounts *mounts, const struct mount_op *op)
{
	/* These ask only for uid 0, which a run that root started still has. */
	static const char *const roots_own[] = { "sys", "sysrq-trigger", "irq", "bus",
						 "fs",	"acpi",		 "scsi" };
	scoped_fd int proc = tree_new("proc", NULL, KERNELS);

	if (proc < 0 || place(mounts, op, fd_dup(proc)) < 0)
		return -1;
	for (size_t i = 0; geteuid() == 0 && i < ARRAY_LEN(roots_own); i++) {
		scoped_fd int part = tree_clone(proc, roots_own[i], KERNELS | MOUNT_ATTR_RDONLY);

		if ((part >= 0 || errno != ENOENT) && tree_attach(part, proc, roots_own[i]) < 0)
			return -1;
	}
	return 0;
}

/* The kernel refuses a fresh sysfs where parts of the host's are covered, as in a container. */
static int apply_sys(struct mounts *mounts, const struct mount_op *op)
{
	int sys = tree_new("sysfs", NULL, KERNELS | MOUNT_ATTR_RDONLY);

	if (sys < 0)
		sys = tree_clone(AT_FDCWD, "/sys", KERNELS | MOUNT_ATTR_RDONLY);
	return place(mounts, op, sys);
}

static int apply_link(struct mounts *mounts, const struct mount_op *op)
{
	scoped_fd int parent = open_parent(mounts, op->path);

	if (parent < 0)
		return -1;
	return symlinkat(op->source, parent, path_base(op->path)) < 0 && errno != EEXIST ? -1 : 0;
}

static int apply_text(struct mounts *mounts, const struct mount_op *op)
{
	scoped_fd int parent = open_parent(mounts, op->path);
	mode_t mode = (str_after(op->source, "#!") ? 0555 : 0444) | (op->writable ? 0200 : 0);
	int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
	scoped_fd int file = parent < 0 ? -1 : openat(parent, path_base(op->path), flags, mode);

	return file < 0 ? -1 : fd_write_all(file, op->source, strlen(op->source));
}

/* The tree that is to lie on `target`. */
static int make_guard(struct mounts *mounts, const struct mount_op *op, int target)
{
	if (op->kind == MOUNT_PIN || op->kind == MOUNT_HOLD)
		return tree_clone(target, "", access_of(op));
	if (op->kind == MOUNT_STAND_IN)
		return tree_clone(mounts->root, op->source + 1, access_of(op));
	if (op->kind == MOUNT_MASK && type_of(target) == S_IFDIR)
		return tree_new("tmpfs", (const char *[]){ "mode", "0755", NULL }, PLAIN);
	if (op->kind == MOUNT_MASK)
		return tree_clone(mounts->root, EMPTY_FILE, PLAIN | MOUNT_ATTR_RDONLY);

	scoped_free char *cover = xasprintf(INSIDE_ROOT "/covers%s", op->path);
	if (!fs_exists(mounts->root, cover + 1) &&
	    apply_text(mounts, &(struct mount_op){ .path = cover, .source = op->source }) < 0)
		return -1;
	return tree_clone(mounts->root, cover + 1, access_of(op));
}

static int apply_guard(struct mounts *mounts, const struct mount_op *op)
{
	scoped_fd int target = open_existing(mounts, op->path);

	/* What has gone since the layout was made, or what the user cannot reach, needs no guard.
	 */
	if (target < 0 && (errno == ENOENT || errno == EACCES))
		return 0;
	if (target < 0)
		return op->kind == MOUNT_STAND_IN && (errno == ENOTDIR || errno == ELOOP) ? 0 : -1;
	if (op->kind == MOUNT_STAND_IN && type_of(target) != S_IFREG)
		return 0;

	scoped_fd int tree = make_guard(mounts, op, target);
	if (tree_attach(tree, target, "") < 0)
		return -1;
	if (op->kind == MOUNT_MASK) {
		mounts->to_seal = xreallocarray(mounts->to_seal, mounts->seal_count + 1,
						sizeof(int));
		mounts->to_seal[mounts->seal_count++] = fd_take(&tree);
	}
	return 0;
}

static int (*const appliers[MOUNT_KIND_COUNT])(struct mounts *, const struct mount_op *) = {
	[MOUNT_SHARE] = apply_bind,	 [MOUNT_PRIVATE] = apply_bind,
	[MOUNT_TMPFS] = apply_tmpfs,	 [MOUNT_DEV] = apply_dev,
	[MOUNT_PROC] = apply_proc,	 [MOUNT_SYS] = apply_sys,
	[MOUNT_LINK] = apply_link,	 [MOUNT_TEXT] = apply_text,
	[MOUNT_PIN] = apply_guard,	 [MOUNT_MASK] = apply_guard,
	[MOUNT_COVER] = apply_guard,	 [MOUNT_MEMORY] = apply_memory,
	[MOUNT_OVERLAY] = apply_overlay, [MOUNT_DEVICE] = apply_bind,
	[MOUNT_STAND_IN] = apply_guard,	 [MOUNT_HOLD] = apply_guard,
};

int mounts_add_preloaded(int dir)
{
	scoped_fd int file = openat(dir, path_base(PRELOAD_FILE), O_WRONLY | O_CREAT | O_CLOEXEC,
				    0555);

	if (file < 0 ||
	    fd_write_all(file, preloaded, (uintptr_t)preloaded_end - (uintptr_t)preloaded) < 0)
		return -1;
	return symlinkat(path_base(PRELOAD_FILE), dir, path_base(PRELOAD_PATH));
}

static int add_preloaded(int root)
{
	scoped_fd int own = fs_open_folder(root, &INSIDE_ROOT[1]);

	return mounts_add_preloaded(own);
}

int mounts_begin(struct mounts *mounts, struct error *err)
{
	*mounts = (struct mounts){ .root = -1 };
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_errno(err, "cannot make the run's mounts private");

	/* A mount on "/" hides nothing from us: our paths start at the root that lies under it. */
	mounts->root = tree_new("tmpfs", (const char *[]){ "mode", "0755", NULL }, PLAIN);
	if (mounts->root < 0 ||
	    move_mount(mounts->root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) < 0 ||
	    make_node(mounts->root, "paddock", true) < 0 ||
	    make_node(mounts->root, &INSIDE_SHARED[1], true) < 0 ||
	    make_node(mounts->root, EMPTY_FILE, false) < 0 || add_preloaded(mounts->root) < 0)
		return error_errno(err, "cannot create the run's root");
	return 0;
}

int mounts_apply(struct mounts *mounts, const struct mount_op *op, struct error *err)
{
	/* The host may replace a file between our opening it and mounting on it. */
	int tries = mount_op_guards(op) ? REPLACED_TRIES : 1;

	errno = EINVAL;
	while (op->kind < MOUNT_KIND_COUNT && tries-- > 0) {
		if (appliers[op->kind](mounts, op) == 0)
			return 0;
		if (errno != ENOENT && errno != EINVAL)
			break;
	}
	error_errno(err, "cannot set up %s in the sandbox", op->path);
	if (op->kind == MOUNT_OVERLAY && str_ends_in(op->source, FOLDER_UPPER))
		error_advise(err, "review mode needs a workspace with nothing mounted in it, and a "
				  "state folder outside it, on a local file system that is no "
				  "overlay itself; --mode worktree needs none of that");
	if (op->kind == MOUNT_PROC && err->code == EPERM)
		error_advise(err,
			     LANDLOCK_OFFER "; parts of /proc are masked here: " CONTAINER_CURE);
	return -1;
}

int mounts_seal(struct mounts *mounts, struct error *err)
{
	scoped_free int *to_seal = TAKE(mounts->to_seal);

	for (size_t i = 0; i < mounts->seal_count; i++) {
		scoped_fd int tree = to_seal[i];

		/* One that the host has knocked off again in the meantime will be made anew. */
		if (tree_restrict(tree, MOUNT_ATTR_RDONLY, 0) < 0 && errno != EINVAL)
			return error_errno(err, "cannot make a mask read-only");
	}
	return 0;
}

int mounts_enter(struct mounts *mounts, struct error *err)
{
	scoped_fd int root = fd_take(&mounts->root);

	if (mounts_seal(mounts, err) < 0)
		return -1;
	/* Pivoting onto "." leaves the old root on top of the new, from where it is detached. */
	if (tree_restrict(root, MOUNT_ATTR_RDONLY, 0) < 0 || fchdir(root) < 0 ||
	    syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return error_errno(err, "cannot enter the run's root");
	return 0;
}
