#include "duty.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/sandbox.h"

#include <errno.h>
#include <seccomp.h>

int duty_refuse(const struct duty *duty, int failure, const char *reason)
{
	scoped_free char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, duty->number);
	scoped_request struct request request = syscall_request(name ? name : "unknown",
								duty->call.pid);

	inbox_refuse(duty->with->inbox, &request, BY_SANDBOX, reason);
	return failure;
}

int duty_open_fd(const struct duty *duty, int fd)
{
	scoped_free char *link = fd == AT_FDCWD ? xasprintf("/proc/%d/cwd", duty->call.pid) :
						  xasprintf("/proc/%d/fd/%d", duty->call.pid, fd);
	int file = open(link, O_PATH | O_CLOEXEC);

	errno = file < 0 && errno == ENOENT ? EBADF : errno;
	return file;
}

int duty_open_path(const struct duty *duty, int dir, const char *path, bool follows)
{
	const char *own = str_after(path, "/proc/self/");

	own = str_after(path, "/dev/fd/") ? path + strlen("/dev/") : own;

	scoped_free char *named = own ? xasprintf("/proc/%d/%s", duty->call.pid, own) :
					xstrdup(path);
	scoped_fd int start = *named == '/' ? -1 : duty_open_fd(duty, dir);

	if (*named != '/' && start < 0)
		return -1;
	return openat(start, named, O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW));
}

bool duty_may_change(const struct duty *duty, int file)
{
	scoped_free char *path = fs_path_of(file);

	return path && (str_after(path, "/memfd:") || str_after(path, "pipe:") ||
			str_after(path, "socket:") ||
			path_within_any(path, &duty->with->sandbox->reach.writable));
}

long duty_read_fdinfo(const struct duty *duty, int fd, const char *label, int base)
{
	scoped_free char *path = xasprintf("/proc/%d/fdinfo/%d", duty->call.pid, fd);
	scoped_free char *text = fs_read(AT_FDCWD, path, 64 * KIB);
	const char *line = text ? strstr(text, label) : NULL;

	return line ? strtol(line + strlen(label), NULL, base) : -1;
}
