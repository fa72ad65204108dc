#include "paddock/files/node.h"

#include <errno.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/spawn.h"

#define BLOCK_BYTES 65536

const char *const node_type_names[NODE_TYPE_COUNT] = { "absent", "file",    "symlink",
						       "folder", "special", "unknown" };

enum node_type node_type_of(mode_t mode)
{
	switch (mode & S_IFMT) {
	case 0:
		return NODE_ABSENT;
	case S_IFREG:
		return NODE_FILE;
	case S_IFLNK:
		return NODE_LINK;
	case S_IFDIR:
		return NODE_FOLDER;
	default:
		return NODE_SPECIAL;
	}
}

struct node node_of_stat(int root, const char *name, const struct stat *info)
{
	return (struct node){ .type = node_type_of(info->st_mode),
			      .mode = info->st_mode & 0777,
			      .size = info->st_size,
			      .changed_ns = time_ns(info->st_ctim),
			      .modified_ns = time_ns(info->st_mtim),
			      .root = root,
			      .name = name };
}

static int stat_beneath(int root, const char *name, struct stat *info)
{
	/* A plain name can lead nowhere else. */
	if (*name && !strchr(name, '/') && !str_eq(name, ".."))
		return fstatat(root, name, info, AT_SYMLINK_NOFOLLOW);

	scoped_fd int found = fs_open_beneath(root, name, O_PATH | O_NOFOLLOW);
	return found < 0 ? -1 : fstat(found, info);
}

struct node node_at(int root, const char *name)
{
	struct node node = { .root = root, .name = name };
	struct stat info;

	if (root >= 0 && stat_beneath(root, name, &info) == 0)
		return node_of_stat(root, name, &info);
	node.is_cut_off = root >= 0 && (errno == ENOTDIR || errno == ELOOP);
	node.type = root < 0 || errno == ENOENT || node.is_cut_off ? NODE_ABSENT : NODE_UNKNOWN;
	return node;
}

struct node node_in_memory(const struct node *model, const char *bytes, size_t length)
{
	return (struct node){ NODE_FILE, model->mode, (int64_t)length, .modified_ns = INT64_MAX,
			      .bytes = bytes };
}

static bool is_on_disk(const struct node *node)
{
	return !node->store && !node->bytes;
}

int node_open(const struct node *node)
{
	scoped_fd int file = fs_open_beneath(node->root, node->name,
					     O_RDONLY | O_NONBLOCK | O_NOCTTY);
	struct stat info;

	if (file < 0 || fstat(file, &info) < 0)
		return -1;
	errno = EINVAL;
	return S_ISREG(info.st_mode) ? fd_take(&file) : -1;
}

static int stream_file(const struct node *node, content_fn *take, void *context)
{
	scoped_fd int file = node_open(node);
	char block[BLOCK_BYTES];
	ssize_t got = -1;

	while (file >= 0 && (got = read(file, block, sizeof(block))) > 0)
		if (take(context, block, (size_t)got) < 0)
			return -1;
	return (int)got;
}

/* Hands over a file's bytes, or a link's target, piece by piece. Sets errno. */
static int node_stream(const struct node *node, content_fn *take, void *context)
{
	if (!node_has_content(node))
		return 0;
	if (node->store)
		return node->store->read(node->store, node->number, take, context);
	if (node->bytes)
		return take(context, node->bytes, (size_t)node->size);
	if (node->type == NODE_FILE)
		return stream_file(node, take, context);

	scoped_fd int link = fs_open_beneath(node->root, node->name, O_PATH | O_NOFOLLOW);
	scoped_free char *target = link < 0 ? NULL : fs_read_link(link, "");

	return target ? take(context, target, strlen(target)) : -1;
}

struct reading {
	struct buf *out;
	size_t room;
};

static int append(void *context, const char *bytes, size_t length)
{
	struct reading *reading = context;

	errno = EFBIG;
	if (length > reading->room)
		return -1;
	reading->room -= length;
	buf_append(reading->out, bytes, length);
	return 0;
}

int node_read(const struct node *node, struct buf *out, size_t limit)
{
	return node_stream(node, append,
			   &(struct reading){ out, node->type == NODE_LINK ? SIZE_MAX : limit });
}

static int match_file(void *file, const char *bytes, size_t length)
{
	char block[BLOCK_BYTES];

	for (size_t at = 0; at < length; at += sizeof(block)) {
		size_t wanted = MIN(length - at, sizeof(block));

		if (read(*(int *)file, block, wanted) != (ssize_t)wanted ||
		    memcmp(block, bytes + at, wanted) != 0)
			return -1;
	}
	return 0;
}

static bool matches_file(const struct node *node, const struct node *on_disk)
{
	scoped_fd int file = node_open(on_disk);

	return file >= 0 && node_stream(node, match_file, &file) == 0 &&
	       read(file, &(char){ 0 }, 1) == 0;
}

bool node_is_like(const struct node *one, const struct node *other)
{
	scoped_buf struct buf first = { 0 };
	scoped_buf struct buf second = { 0 };

	if (one->type != other->type || !node_has_content(one))
		return one->type == other->type && one->type < NODE_SPECIAL;
	if (one->store && one->store == other->store)
		return one->number == other->number;
	if (one->type == NODE_FILE && one->size != other->size)
		return false;
	if (one->is_large && other->is_large && str_eq(one->name, other->name))
		return true;
	if (one->type == NODE_FILE && (is_on_disk(one) || is_on_disk(other)))
		return is_on_disk(other) ? matches_file(one, other) : matches_file(other, one);
	return node_read(one, &first, SIZE_MAX) == 0 && node_read(other, &second, SIZE_MAX) == 0 &&
	       first.length == second.length &&
	       memcmp(buf_text(&first), buf_text(&second), first.length) == 0;
}

/* A piece that is all zeros becomes a hole, as it may have been. */
static int write_piece(void *file, const char *bytes, size_t length)
{
	if (length >= 4096 && bytes[0] == 0 && memcmp(bytes, bytes + 1, length - 1) == 0) {
		off_t end = lseek(*(int *)file, (off_t)length, SEEK_CUR);

		return end < 0 ? -1 : ftruncate(*(int *)file, end);
	}
	return fd_write_all(*(int *)file, bytes, length);
}

static int copy_content(const struct node *node, int to)
{
	if (!is_on_disk(node))
		return node_stream(node, write_piece, &to);

	scoped_fd int from = node_open(node);
	return from < 0 ? -1 : fd_copy_file(from, to);
}

static int copy_file(const struct node *node, int dir, const char *name)
{
	scoped_fd int to = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	scoped_fd int large = node->is_large ? node_open(node) : -1;

	if (to < 0)
		return -1;
	if (large >= 0 && ioctl(to, FICLONE, large) == 0)
		return fchmod(to, node->mode);
	if (large >= 0) {
		unlinkat(dir, name, 0);
		if (linkat(node->root, node->name, dir, name, 0) == 0)
			return fchmod(large, node->mode);
		fd_close(&to);
		to = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	}
	return to < 0 || copy_content(node, to) < 0 ? -1 : fchmod(to, node->mode);
}

int node_copy(const struct node *node, int dir, const char *name)
{
	scoped_buf struct buf target = { 0 };

	if (node->type == NODE_LINK)
		return node_read(node, &target, 0) < 0 ? -1 :
							 symlinkat(buf_text(&target), dir, name);
	if (node->type != NODE_FOLDER)
		return copy_file(node, dir, name);

	scoped_fd int folder = mkdirat(dir, name, 0700) < 0 ? -1 : node_open_folder(dir, name);
	return folder < 0 ? -1 : fchmod(folder, node->mode);
}

int node_open_folder(int root, const char *path)
{
	return fs_open_beneath(root, path, O_RDONLY | O_DIRECTORY);
}

int node_list(int root, const char *path, struct strv *names)
{
	scoped_fd int folder = node_open_folder(root, path);

	return folder < 0 ? -1 : fs_list(folder, ".", names);
}

int64_t node_free_bytes(int dir, int64_t fallback)
{
	struct statvfs disk;

	return fstatvfs(dir, &disk) < 0 ? fallback : (int64_t)(disk.f_bavail * disk.f_frsize);
}

int node_open_parent(int root, const char *path)
{
	scoped_free char *parent = xstrndup(path, (size_t)(path_base(path) - path));

	return node_open_folder(root, parent);
}

char *node_path_below(const char *path, const char *name)
{
	return *path ? path_join(path, name) : xstrdup(name);
}

static int rank(char byte)
{
	if (byte == '/')
		return 1;
	return byte ? (unsigned char)byte + 1 : 0;
}

int node_path_order(const void *one, const void *other)
{
	const char *first = *(char *const *)one, *second = *(char *const *)other;

	while (*first && *first == *second)
		first++, second++;
	return rank(*first) - rank(*second);
}

/* What every group but the one that is mapped shows as. Ours must differ. */
#define OTHER_GROUPS 65534

static int enter_own_users(void)
{
	scoped_free char *user = xasprintf("%u %u 1", geteuid(), geteuid());
	scoped_free char *group = xasprintf("%u %u 1", getegid() == OTHER_GROUPS ? 0 : getegid(),
					    getegid());

	if (unshare(CLONE_NEWUSER) < 0)
		return -1;
	fs_write(AT_FDCWD, "/proc/self/setgroups", "deny");
	return fs_write(AT_FDCWD, "/proc/self/uid_map", user) < 0 ?
		       -1 :
		       fs_write(AT_FDCWD, "/proc/self/gid_map", group);
}

/* AppArmor grants the namespace and then refuses its ids, which leaves a process with no user. */
static bool may_enter_own_users(void)
{
	scoped_free char *restricted =
		fs_read_line(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns");

	if (!restricted || str_eq(restricted, "0"))
		return true;

	pid_t trial = spawn(&(struct spawn){ 0 }, IGNORED);
	if (trial == 0)
		_exit(enter_own_users() < 0 ? EXIT_FAILURE : 0);
	return trial > 0 && spawn_wait(trial) == 0;
}

void node_override_modes(void)
{
	static bool is_done;
	int at_parents_death = 0;

	if (is_done || geteuid() == 0 || !may_enter_own_users())
		return;
	/* A new namespace makes a process forget to die with its parent. */
	prctl(PR_GET_PDEATHSIG, &at_parents_death);
	is_done = enter_own_users() == 0;
	prctl(PR_SET_PDEATHSIG, at_parents_death);
}
