#include "attributes.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "paddock/base/caller.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/sandbox/sandbox.h"

/* How a call names its file. Its other arguments follow. */
enum naming { BY_PATH, BY_PATH_OF_LINK, BY_FD, BY_FOLDER_AND_PATH };

static enum naming naming_of(int number)
{
#ifdef SYS_chmod
	if (number == SYS_chmod || number == SYS_chown)
		return BY_PATH;
	if (number == SYS_lchown)
		return BY_PATH_OF_LINK;
#endif
	if (number == SYS_fchmod || number == SYS_fchown)
		return BY_FD;
	return number == SYS_truncate ? BY_PATH : BY_FOLDER_AND_PATH;
}

static const __u64 *rest_of(const struct duty *duty)
{
	return duty->arguments + (naming_of(duty->number) == BY_FOLDER_AND_PATH ? 2 : 1);
}

static int open_named(const struct duty *duty, int dir, uint64_t address, int flags)
{
	struct caller_memory memory = { .pid = duty->call.pid };
	scoped_buf struct buf path = { 0 };

	if (!address && duty->number == SYS_utimensat && dir != AT_FDCWD)
		return duty_open_fd(duty, dir);
	if (caller_read_string(&memory, address, PATH_MAX, &path) < 0)
		return -1;
	if (path.length == 0 && (flags & AT_EMPTY_PATH))
		return duty_open_fd(duty, dir);
	return duty_open_path(duty, dir, buf_text(&path), !(flags & AT_SYMLINK_NOFOLLOW));
}

/* The file that a call is about, if the run may change it. Sets errno. */
static int open_subject(const struct duty *duty, int flags)
{
	enum naming naming = naming_of(duty->number);
	const __u64 *arguments = duty->arguments;
	scoped_fd int file = -1;

	if (naming == BY_FD)
		file = (int)arguments[0] < 0 ? (errno = EBADF, -1) :
					       duty_open_fd(duty, (int)arguments[0]);
	else if (naming == BY_FOLDER_AND_PATH)
		file = open_named(duty, (int)arguments[0], arguments[1], flags);
	else
		file = open_named(duty, AT_FDCWD, arguments[0],
				  naming == BY_PATH ? 0 : AT_SYMLINK_NOFOLLOW);
	if (file < 0)
		return -1;
	if (listener_is_awaited(duty->listener, duty->call) && duty_may_change(duty, file))
		return fd_take(&file);
	errno = EACCES;
	return -1;
}

/* It leads to that very file, even if that is a link. The caller owns it. */
static char *name_again(int file)
{
	return xasprintf("/proc/self/fd/%d", file);
}

int duty_change_mode(const struct duty *duty)
{
	scoped_fd int file = open_subject(duty, 0);
	scoped_free char *name = file < 0 ? NULL : name_again(file);

	return file < 0 || chmod(name, (mode_t)rest_of(duty)[0] & 07777) < 0 ? errno : 0;
}

/* A keeper that root has started could give a file to anybody. */
int duty_change_owner(const struct duty *duty)
{
	const __u64 *rest = rest_of(duty);
	uid_t owner = (uid_t)rest[0];
	gid_t group = (gid_t)rest[1];
	scoped_fd int file = open_subject(duty, duty->number == SYS_fchownat ? (int)rest[2] : 0);

	if (file < 0)
		return errno;
	if ((owner != (uid_t)-1 && owner != geteuid()) ||
	    (group != (gid_t)-1 && group != getegid() && !group_member(group)))
		return EPERM;
	return fchownat(file, "", owner, group, AT_EMPTY_PATH) < 0 ? errno : 0;
}

int duty_change_times(const struct duty *duty)
{
	struct caller_memory memory = { .pid = duty->call.pid };
	uint64_t address = duty->arguments[2];
	struct timespec times[2];

	if (address && caller_read(&memory, address, times, sizeof(times)) < 0)
		return errno;

	scoped_fd int file = open_subject(duty, (int)duty->arguments[3]);
	scoped_free char *name = file < 0 ? NULL : name_again(file);
	return file < 0 || utimensat(AT_FDCWD, name, address ? times : NULL, 0) < 0 ? errno : 0;
}

int duty_truncate(const struct duty *duty)
{
	int64_t limit = duty->with->run->plan.limits.disk, length = (int64_t)duty->arguments[1];
	scoped_fd int file = open_subject(duty, 0);
	scoped_free char *name = file < 0 ? NULL : name_again(file);

	if (file >= 0 && limit && length > limit)
		return EFBIG;
	return file < 0 || truncate(name, length) < 0 ? errno : 0;
}

/* A guardrail: all that a race could win is the names of files as they change. */
int duty_watch(const struct duty *duty)
{
	const struct reach *reach = &duty->with->sandbox->reach;
	scoped_fd int file = open_named(duty, AT_FDCWD, duty->arguments[1], 0);
	scoped_free char *path = file < 0 ? NULL : fs_path_of(file);

	if (!path || path_within_any(path, &reach->writable) ||
	    (path_within_any(path, &reach->readable) && !strv_contains(&reach->closed, path)))
		return DUTY_GOES_ON;
	return EACCES;
}

/*
 * The user's own terminals lie beside it in /dev/pts, so the run is handed the other end of each
 * that it makes. If it still has that number afterwards, nobody else had it meanwhile who has it
 * now.
 */
int duty_open_terminal(const struct duty *duty)
{
	int master = (int)duty->arguments[0], flags = (int)duty->arguments[2];
	long index = duty_read_fdinfo(duty, master, "\ntty-index:", 10);
	scoped_free char *path = xasprintf("/dev/pts/%ld", index);
	scoped_fd int end = index < 0 ? -1 :
					open(path, (flags & (O_ACCMODE | O_NONBLOCK)) | O_NOCTTY |
							   O_CLOEXEC);

	if (end < 0 || duty_read_fdinfo(duty, master, "\ntty-index:", 10) != index)
		return index < 0 ? EINVAL : EIO;
	return listener_give(duty->listener, duty->call, end, -1, flags & O_CLOEXEC) < 0 ?
		       errno :
		       DUTY_IS_ANSWERED;
}
