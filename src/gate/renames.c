#include "paddock/gate/renames.h"

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/gate/caller.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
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

const int rename_calls[] = {
#ifdef SYS_rename
	SYS_rename,
#endif
#ifdef SYS_renameat
	SYS_renameat,
#endif
	SYS_renameat2
};
const size_t rename_call_count = ARRAY_LEN(rename_calls);

char *rename_of_folder(const struct seccomp_notif *notice, int root, bool is_other)
{
	const __u64 *arguments = notice->data.args + (is_other ? 2 : 0);
	bool has_dir = notice->data.nr != RENAME || FROM_ARGUMENT > 0;
	struct caller_memory memory = { .pid = (pid_t)notice->pid };
	scoped_buf struct buf path = { 0 };

	if ((is_other &&
	     (notice->data.nr != SYS_renameat2 || !(notice->data.args[4] & RENAME_EXCHANGE))) ||
	    caller_read_string(&memory, arguments[has_dir], PATH_MAX, &path) < 0 ||
	    path.length == 0)
		return NULL;

	scoped_free char *link = has_dir && (int)arguments[0] != AT_FDCWD ?
					 xasprintf("fd/%d", (int)arguments[0]) :
					 xstrdup("cwd");
	scoped_free char *from = path.data[0] == '/' ? xstrdup("") : caller_link(memory.pid, link);
	scoped_free char *whole = from ? xasprintf("%s/%s", from, path.data) : NULL;
	scoped_fd int folder =
		whole ? fs_open_in_root(root, whole, O_PATH | O_NOFOLLOW | O_DIRECTORY) : -1;
	scoped_free char *found = xasprintf("/proc/self/fd/%d", folder);

	return folder < 0 ? NULL : fs_read_link(AT_FDCWD, found);
}
