/* A run's mounts, and its having only one user and one group, make some calls fail oddly. */
#include "preload.h"

#include <alloca.h>
#include <endian.h>
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define NOBODY 65534

/* The keeper can cross from one mount to another, and change git's pinned settings. */
static int renamed(int result, int from_dir, const char *from, int to_dir, const char *to,
		   unsigned flags)
{
	if (result == 0 || (errno != EXDEV && errno != EBUSY))
		return result;
	return UNINTERRUPTED(
		syscall(SYS_renameat2, from_dir, from, to_dir, to, flags, PRELOAD_MARK));
}

EXPORTED int rename(const char *old, const char *new)
{
	return renamed(UNINTERRUPTED(NEXT(rename)(old, new)), AT_FDCWD, old, AT_FDCWD, new, 0);
}

EXPORTED int renameat(int oldfd, const char *old, int newfd, const char *new)
{
	return renamed(UNINTERRUPTED(NEXT(renameat)(oldfd, old, newfd, new)), oldfd, old, newfd,
		       new, 0);
}

EXPORTED int renameat2(int oldfd, const char *old, int newfd, const char *new, unsigned flags)
{
	return renamed(UNINTERRUPTED(syscall(SYS_renameat2, oldfd, old, newfd, new, flags, 0)),
		       oldfd, old, newfd, new, flags);
}

/* A mount point cannot be removed. The keeper takes a rename of one to itself for that wish. */
static int removed(int result, int dir, const char *path)
{
	if (result == 0 || errno != EBUSY)
		return result;
	result = renamed(result, dir, path, dir, path, RENAME_NOREPLACE);
	if (result < 0 && errno != ENOTEMPTY)
		errno = EBUSY;
	return result;
}

EXPORTED int rmdir(const char *path)
{
	return removed(NEXT(rmdir)(path), AT_FDCWD, path);
}

EXPORTED int unlinkat(int fd, const char *name, int flag)
{
	int result = NEXT(unlinkat)(fd, name, flag);

	return flag & AT_REMOVEDIR ? removed(result, fd, name) : result;
}

/* The inodes that the last link's two names show. They differ if an overlay had to copy the file
 * up. */
static struct {
	dev_t device;
	ino_t old, new;
} last_link;

static int linked(int result, int from_dir, const char *from, int to_dir, const char *to, int flags)
{
	struct stat old, new;

	if (result < 0 && errno == EXDEV)
		result = UNINTERRUPTED(
			syscall(SYS_linkat, from_dir, from, to_dir, to, flags, PRELOAD_MARK));
	if (result == 0 && flags == 0 &&
	    syscall(SYS_newfstatat, from_dir, from, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
	    syscall(SYS_newfstatat, to_dir, to, &new, AT_SYMLINK_NOFOLLOW) == 0)
		last_link = (__typeof__(last_link)){ new.st_dev, old.st_ino, new.st_ino };
	return result;
}

static ino_t as_before_link(dev_t device, ino_t inode)
{
	bool is_that = device == last_link.device && inode == last_link.new;

	last_link.new = 0;
	return is_that ? last_link.old : inode;
}

/* Git looks at each link that a local clone makes, and gives up if the inode is another. */
#define LOOKING(name, type)                                                                        \
	EXPORTED int name(const char *file, type buf)                                              \
	{                                                                                          \
		int result = NEXT(name)(file, buf);                                                \
                                                                                                   \
		if (result == 0 && last_link.new)                                                  \
			buf->st_ino = as_before_link(buf->st_dev, buf->st_ino);                    \
		return result;                                                                     \
	}

LOOKING(lstat, struct stat *)
LOOKING(lstat64, struct stat64 *)

EXPORTED int link(const char *from, const char *to)
{
	return linked(NEXT(link)(from, to), AT_FDCWD, from, AT_FDCWD, to, 0);
}

EXPORTED int linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
	return linked(NEXT(linkat)(fromfd, from, tofd, to, flags), fromfd, from, tofd, to, flags);
}

/* The keeper lists such a call as blocked, with the reason. Once is enough for a program. */
static void report(long call, bool *has_reported)
{
	if (!*has_reported)
		(void)UNINTERRUPTED(syscall(call, -1, 0, 0, 0, 0, PRELOAD_MARK));
	*has_reported = true;
}

/* The kernel calls an id that the run does not have invalid. */
static int not_permitted(int result)
{
	if (result < 0 && errno == EINVAL)
		errno = EPERM;
	return result;
}

/* Outside, root could have done it, and so could a member of that group. */
static int owned(int result, uid_t owner, gid_t group)
{
	static bool has_reported;

	if (result < 0 && errno == EINVAL &&
	    (geteuid() == 0 || owner == geteuid() || (owner == (uid_t)-1 && group != NOBODY))) {
		report(SYS_fchownat, &has_reported);
		errno = EINVAL;
	}
	return not_permitted(result);
}

EXPORTED int chown(const char *file, uid_t owner, gid_t group)
{
	return owned(NEXT(chown)(file, owner, group), owner, group);
}

EXPORTED int lchown(const char *file, uid_t owner, gid_t group)
{
	return owned(NEXT(lchown)(file, owner, group), owner, group);
}

EXPORTED int fchown(int fd, uid_t owner, gid_t group)
{
	return owned(NEXT(fchown)(fd, owner, group), owner, group);
}

EXPORTED int fchownat(int fd, const char *file, uid_t owner, gid_t group, int flag)
{
	int result = NEXT(fchownat)(fd, file, owner, group, flag);

	return flag & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) ? result : owned(result, owner, group);
}

#define SETTING_IDS(name, parameters, ...)                                                         \
	EXPORTED int name parameters                                                               \
	{                                                                                          \
		return not_permitted(NEXT(name)(__VA_ARGS__));                                     \
	}

SETTING_IDS(setuid, (uid_t uid), uid)
SETTING_IDS(seteuid, (uid_t uid), uid)
SETTING_IDS(setreuid, (uid_t ruid, uid_t euid), ruid, euid)
SETTING_IDS(setresuid, (uid_t ruid, uid_t euid, uid_t suid), ruid, euid, suid)
SETTING_IDS(setgid, (gid_t gid), gid)
SETTING_IDS(setegid, (gid_t gid), gid)
SETTING_IDS(setregid, (gid_t rgid, gid_t egid), rgid, egid)
SETTING_IDS(setresgid, (gid_t rgid, gid_t egid, gid_t sgid), rgid, egid, sgid)

/*
 * After a failure: copies an access list without the users and groups that the run does not have,
 * and returns the copy's size. 0 if that is not what was wrong.
 */
static size_t drop_strangers(const char *name, const char *list, size_t size, char *copy)
{
	static bool has_reported;
	size_t length = sizeof(struct posix_acl_xattr_header);

	if (errno != EINVAL || size < length ||
	    strncmp(name, "system.posix_acl_", strlen("system.posix_acl_")) != 0)
		return 0;
	memcpy(copy, list, length);
	for (size_t at = length; at + sizeof(struct posix_acl_xattr_entry) <= size;
	     at += sizeof(struct posix_acl_xattr_entry)) {
		struct posix_acl_xattr_entry entry;

		memcpy(&entry, list + at, sizeof(entry));
		memcpy(copy + length, &entry, sizeof(entry));
		if (le16toh(entry.e_tag) == ACL_USER ?
			    le32toh(entry.e_id) == geteuid() :
			    le16toh(entry.e_tag) != ACL_GROUP || le32toh(entry.e_id) == getegid())
			length += sizeof(entry);
	}
	if (length < size)
		report(SYS_fsetxattr, &has_reported);
	errno = EINVAL;
	return length < size ? length : 0;
}

#define SETTING_ATTRIBUTE(function, file_type, file)                                               \
	EXPORTED int function(file_type file, const char *name, const void *value, size_t size,    \
			      int flags)                                                           \
	{                                                                                          \
		int result = NEXT(function)(file, name, value, size, flags);                       \
		char *copy = result < 0 && errno == EINVAL && size <= UINT16_MAX ? alloca(size) :  \
										   NULL;           \
		size_t length = copy ? drop_strangers(name, value, size, copy) : 0;                \
                                                                                                   \
		return length ? NEXT(function)(file, name, copy, length, flags) : result;          \
	}

SETTING_ATTRIBUTE(setxattr, const char *, path)
SETTING_ATTRIBUTE(lsetxattr, const char *, path)
SETTING_ATTRIBUTE(fsetxattr, int, fd)
