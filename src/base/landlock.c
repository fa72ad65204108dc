#include "paddock/base/landlock.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's interface is spelled out here, since distributions' headers lag behind it. */
#define ASK_VERSION 1U
#define RULE_PATH_BENEATH 1

enum {
	EXECUTE = 1 << 0,
	WRITE_FILE = 1 << 1,
	READ_FILE = 1 << 2,
	READ_DIR = 1 << 3,
	REMOVE_FILE = 1 << 5,
	MAKE_CHAR = 1 << 6,
	MAKE_FILE = 1 << 8,
	MAKE_BLOCK = 1 << 11,
	ALL_OF_ABI_1 = (1 << 13) - 1,
	REFER = 1 << 13,     /* ABI 2 */
	TRUNCATE = 1 << 14,  /* ABI 3 */
	IOCTL_DEV = 1 << 15, /* ABI 5 */
	READ_RIGHTS = EXECUTE | READ_FILE | READ_DIR,
	FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV,
};

enum { SCOPE_ABSTRACT_SOCKETS = 1 << 0, SCOPE_SIGNALS = 1 << 1 }; /* ABI 6 */

struct ruleset_attributes {
	uint64_t handled_files, handled_network, scoped;
};

struct path_rule {
	uint64_t allowed;
	int32_t fd;
} __attribute__((packed));

int landlock_abi(void)
{
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);

	/* Version 1 forbids every rename between folders, which no build survives. */
	return abi < 2 ? 0 : (int)abi;
}

static long add_rule(int ruleset, int fd, uint64_t rights)
{
	struct path_rule rule = { rights, fd };
	struct stat info;

	if (fstat(fd, &info) == 0 && !S_ISDIR(info.st_mode))
		rule.allowed &= FILE_RIGHTS;
	return syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0);
}

static int allow(int ruleset, const char *path, uint64_t rights, struct error *err)
{
	scoped_fd int fd = fs_open_exact(path, O_PATH | O_NOFOLLOW);

	/* One that cannot be opened lies under a mask. */
	if (fd >= 0 && add_rule(ruleset, fd, rights) < 0)
		return error_errno(err, "cannot add a Landlock rule for %s", path);
	return 0;
}

static int allow_each(int ruleset, const struct strv *paths, uint64_t rights, struct error *err)
{
	strv_each(path, paths)
		if (allow(ruleset, path, rights, err) < 0)
			return -1;
	return 0;
}

int landlock_apply(int ruleset, struct error *err)
{
	if (syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
		return error_errno(err, "cannot apply Landlock");
	return 0;
}

static uint64_t all_rights(int abi)
{
	return ALL_OF_ABI_1 | REFER | (abi >= 3 ? TRUNCATE : 0) | (abi >= 5 ? IOCTL_DEV : 0);
}

static int create_ruleset(int abi, bool is_scoped, struct error *err)
{
	struct ruleset_attributes attributes = {
		.handled_files = all_rights(abi),
		.scoped = abi >= LANDLOCK_SCOPES && is_scoped ?
				  SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS :
				  0,
	};
	int ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0);

	return ruleset < 0 ? error_errno(err, "cannot create a Landlock ruleset") : ruleset;
}

int landlock_confine_helper(int readable, int writable, struct error *err)
{
	int abi = landlock_abi();
	uint64_t writing = all_rights(abi) & (WRITE_FILE | TRUNCATE | MAKE_FILE | REMOVE_FILE);
	scoped_fd int ruleset = abi ? create_ruleset(abi, true, err) : -1;

	if (ruleset < 0)
		return abi ? -1 : 0;
	if ((readable >= 0 && add_rule(ruleset, readable, READ_FILE | READ_DIR) < 0) ||
	    (writable >= 0 && add_rule(ruleset, writable, writing) < 0))
		return error_errno(err, "cannot add a Landlock rule");
	return landlock_apply(ruleset, err);
}

int landlock_confine(const struct strv *writable, struct error *err)
{
	int abi = landlock_abi();
	uint64_t all = all_rights(abi);
	scoped_fd int ruleset = abi ? create_ruleset(abi, true, err) : -1;

	if (ruleset < 0)
		return abi ? -1 : 0;
	if (allow(ruleset, "/", READ_RIGHTS, err) < 0 ||
	    allow(ruleset, "/dev", all & FILE_RIGHTS, err) < 0 ||
	    allow(ruleset, "/proc", all & (WRITE_FILE | TRUNCATE), err) < 0 ||
	    allow_each(ruleset, writable, all & ~(uint64_t)(MAKE_CHAR | MAKE_BLOCK), err) < 0)
		return -1;
	return landlock_apply(ruleset, err);
}

int landlock_confine_to(const struct strv *readable, const struct strv *writable, struct error *err)
{
	int abi = landlock_abi();
	uint64_t writing = all_rights(abi) & ~(uint64_t)(EXECUTE | MAKE_CHAR | MAKE_BLOCK);
	scoped_fd int ruleset = abi ? create_ruleset(abi, true, err) : -1;

	if (ruleset < 0)
		return abi ? -1 : 0;
	if (allow_each(ruleset, readable, READ_RIGHTS, err) < 0 ||
	    allow_each(ruleset, writable, writing, err) < 0)
		return -1;
	return landlock_apply(ruleset, err);
}

static int allow_all_but(int ruleset, uint64_t rights, int dir, const char *closed)
{
	scoped_strv struct strv names = { 0 };

	if (fs_list(dir, ".", &names) < 0)
		return -1;
	strv_each(name, &names) {
		scoped_fd int entry = fs_open_beneath(dir, name, O_PATH | O_NOFOLLOW);
		const char *rest = path_below(closed, name);

		if (entry < 0 || (!rest && add_rule(ruleset, entry, rights) < 0) ||
		    (rest && *rest && allow_all_but(ruleset, rights, entry, rest) < 0))
			return -1;
	}
	return 0;
}

/* Listing stays open, or the folders on the way could not be listed either. */
int landlock_ruleset_without(int root, const char *closed, struct error *err)
{
	struct ruleset_attributes attributes = {
		.handled_files = all_rights(landlock_abi()) & ~(uint64_t)(READ_DIR | IOCTL_DEV)
	};
	scoped_fd int ruleset = (int)syscall(SYS_landlock_create_ruleset, &attributes,
					     sizeof(attributes), 0);

	if (ruleset < 0 || allow_all_but(ruleset, attributes.handled_files, root, closed + 1) < 0)
		return error_errno(err, "cannot create a Landlock ruleset");
	return fd_take(&ruleset);
}

int landlock_close_folder(const char *closed, struct error *err)
{
	if (!fs_exists(AT_FDCWD, closed))
		return 0;

	scoped_fd int root = fs_open_folder(AT_FDCWD, "/");
	scoped_fd int ruleset = landlock_ruleset_without(root, closed, err);
	return ruleset < 0 ? -1 : landlock_apply(ruleset, err);
}

int landlock_begin(bool is_scoped, struct error *err)
{
	int abi = landlock_abi();

	return abi ? create_ruleset(abi, is_scoped, err) :
		     error_set(err, "this kernel has no Landlock of version 2 or later, or it is "
				    "switched off");
}

int landlock_allow_open(int ruleset, int fd, enum landlock_access access, struct error *err)
{
	uint64_t all = all_rights(landlock_abi()) & ~(uint64_t)(MAKE_CHAR | MAKE_BLOCK);
	const uint64_t rights[] = { [ACCESS_LIST] = READ_DIR,
				    [ACCESS_READ] = READ_RIGHTS,
				    [ACCESS_DEVICE] = all & FILE_RIGHTS,
				    [ACCESS_UNLISTED] = all & ~(uint64_t)READ_DIR,
				    [ACCESS_ALL] = all };

	return add_rule(ruleset, fd, rights[access]) < 0 && errno != ENOMSG ?
		       error_errno(err, "cannot add a Landlock rule") :
		       0;
}

int landlock_allow(int ruleset, const char *path, enum landlock_access access,
		   const struct strv *closed, struct error *err)
{
	scoped_fd int fd = fs_open_exact(path, O_PATH | O_NOFOLLOW);
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv within = { 0 };

	if (closed)
		strv_each(each, closed)
			if (path_within(each, path))
				strv_push(&within, each);
	if (fd < 0 || strv_contains(&within, path))
		return 0;
	if (within.count == 0)
		return landlock_allow_open(ruleset, fd, access, err) < 0 ?
			       error_context(err, "%s", path) :
			       0;
	fs_list(fd, ".", &names);
	strv_each(name, &names) {
		scoped_free char *entry = path_join(path, name);

		if (landlock_allow(ruleset, entry, access, &within, err) < 0)
			return -1;
	}
	return 0;
}
