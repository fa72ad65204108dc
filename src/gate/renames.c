#include "paddock/gate/renames.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"

#include <limits.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#if defined(SYS_rename)
enum { RENAME = SYS_rename, FROM_ARGUMENT = 0, TO_ARGUMENT = 1 };
#elif defined(SYS_renameat)
enum { RENAME = SYS_renameat, FROM_ARGUMENT = 1, TO_ARGUMENT = 3 };
#else
enum { RENAME = SYS_renameat2, FROM_ARGUMENT = 1, TO_ARGUMENT = 3 };
#endif

#define PAGE_BYTES 4096

int rename_syscall(void)
{
	return RENAME;
}

/* In two parts, since the page after the string's first may not be mapped. */
static bool read_path(const struct seccomp_notif *notice, int argument, char path[PATH_MAX])
{
	uintptr_t address = (uintptr_t)notice->data.args[argument];
	size_t first = MIN(PAGE_BYTES - address % PAGE_BYTES, (size_t)PATH_MAX);
	struct iovec ours = { path, PATH_MAX };
	// NOLINTBEGIN(performance-no-int-to-ptr): addresses in another process
	struct iovec theirs[] = { { (void *)address, first },
				  { (void *)(address + first), PATH_MAX - first } };
	// NOLINTEND(performance-no-int-to-ptr)
	ssize_t got = process_vm_readv((pid_t)notice->pid, &ours, 1, theirs, ARRAY_LEN(theirs), 0);

	return got > 0 && memchr(path, '\0', (size_t)got);
}

char *rename_of_config(const struct seccomp_notif *notice)
{
	char to[PATH_MAX], from[PATH_MAX];

	if (!read_path(notice, TO_ARGUMENT, to) ||
	    (!str_eq(path_base(to), "config") && !str_eq(path_base(to), "config.worktree")) ||
	    !read_path(notice, FROM_ARGUMENT, from) || !str_after(from, to) ||
	    !str_eq(from + strlen(to), ".lock"))
		return NULL;

	scoped_free char *link = xasprintf("/proc/%u/cwd", notice->pid);
	scoped_free char *cwd = fs_read_link(AT_FDCWD, link);
	return cwd ? path_absolute(cwd, to) : NULL;
}
