#include "paddock/gate/renames.h"

#include "paddock/base/path.h"
#include "paddock/gate/caller.h"

#include <limits.h>
#include <sys/syscall.h>

#if defined(SYS_rename)
enum { RENAME = SYS_rename, FROM_ARGUMENT = 0, TO_ARGUMENT = 1 };
#elif defined(SYS_renameat)
enum { RENAME = SYS_renameat, FROM_ARGUMENT = 1, TO_ARGUMENT = 3 };
#else
enum { RENAME = SYS_renameat2, FROM_ARGUMENT = 1, TO_ARGUMENT = 3 };
#endif

int rename_syscall(void)
{
	return RENAME;
}

char *rename_of_config(const struct seccomp_notif *notice)
{
	struct caller_memory memory = { .pid = (pid_t)notice->pid };
	scoped_buf struct buf to = { 0 };
	scoped_buf struct buf from = { 0 };

	if (caller_read_string(&memory, notice->data.args[TO_ARGUMENT], PATH_MAX, &to) < 0 ||
	    (!str_eq(path_base(buf_text(&to)), "config") &&
	     !str_eq(path_base(buf_text(&to)), "config.worktree")) ||
	    caller_read_string(&memory, notice->data.args[FROM_ARGUMENT], PATH_MAX, &from) < 0 ||
	    !str_after(buf_text(&from), to.data) || !str_eq(from.data + to.length, ".lock"))
		return NULL;

	scoped_free char *cwd = caller_link(memory.pid, "cwd");
	return cwd ? path_absolute(cwd, to.data) : NULL;
}
