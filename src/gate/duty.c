#include "duty.h"
#include "shutout.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/sandbox.h"

#include <errno.h>
#include <linux/openat2.h>
#include <seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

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

/* The caller's own link in /proc with which a path starts, as "fd/3" or "cwd", for us to own. */
static char *take_own_link(const struct duty *duty, const char **path)
{
	static const char *const streams[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
	scoped_free char *numbered = xasprintf("/proc/%d/", duty->call.pid);
	const char *const starts[] = { "/proc/self/", "/proc/thread-self/", numbered };
	const char *own = str_after(*path, "/dev/fd/") ? *path + strlen("/dev/") : NULL;

	for (size_t i = 0; i < ARRAY_LEN(streams); i++)
		if (str_eq(*path, streams[i]))
			return *path = "", xasprintf("fd/%zu", i);
	for (size_t i = 0; !own && i < ARRAY_LEN(starts); i++)
		own = str_after(*path, starts[i]);
	if (!own || !(str_after(own, "fd/") || path_within(own, "cwd")))
		return NULL;

	size_t length = strlen("fd/") + strcspn(own + strlen("fd/"), "/");
	*path = own + length + strspn(own + length, "/");
	return xstrndup(own, length);
}

/* Any other link in /proc would be followed with the keeper's rights, or be the keeper's. */
int duty_open_path(const struct duty *duty, int dir, const char *path, bool follows)
{
	struct open_how how = { O_PATH | O_CLOEXEC | (follows ? 0 : O_NOFOLLOW),
				.resolve = RESOLVE_NO_MAGICLINKS };
	scoped_free char *own = take_own_link(duty, &path);
	scoped_free char *link = own ? xasprintf("/proc/%d/%s", duty->call.pid, own) : NULL;
	scoped_fd int start = link	   ? open(link, O_PATH | O_CLOEXEC) :
			      *path == '/' ? -1 :
					     duty_open_fd(duty, dir);

	if (link && !*path)
		return fd_take(&start);
	return *path != '/' && start < 0 ?
		       -1 :
		       (int)syscall(SYS_openat2, start, path, &how, sizeof(how));
}

bool duty_may_change(const struct duty *duty, int file)
{
	const struct reach *reach = &duty->with->sandbox->reach;
	scoped_free char *path = fs_path_of(file);

	if (!path || (path_within_any(path, &reach->agents_own) && shutout_holds(duty->call.pid)))
		return false;
	return str_after(path, "/memfd:") || str_after(path, "pipe:") ||
	       str_after(path, "socket:") || path_within_any(path, &reach->writable);
}

long duty_read_fdinfo(const struct duty *duty, int fd, const char *label, int base)
{
	scoped_free char *path = xasprintf("/proc/%d/fdinfo/%d", duty->call.pid, fd);
	scoped_free char *text = fs_read(AT_FDCWD, path, 64 * KIB);
	const char *line = text ? strstr(text, label) : NULL;

	return line ? strtol(line + strlen(label), NULL, base) : -1;
}
