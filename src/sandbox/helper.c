#include "paddock/sandbox/helper.h"

#include "paddock/base/landlock.h"
#include "paddock/base/mem.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/prctl.h>

static const char *const allowed[] = {
	"brk",	    "clock_gettime", "close",	       "exit",	       "exit_group", "fcntl",
	"fstat",    "futex",	     "getdents64",     "getpid",       "getrandom",  "gettid",
	"lseek",    "madvise",	     "memfd_create",   "mmap",	       "mprotect",   "mremap",
	"munmap",   "newfstatat",    "openat",	       "pread64",      "read",	     "recvmsg",
	"renameat", "renameat2",     "rt_sigprocmask", "rt_sigreturn", "sendmsg",    "unlinkat",
	"write",
};

int helper_confine(int readable, int writable, struct error *err)
{
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_errno(err, "cannot confine a helper");
	if (landlock_confine_helper(readable, writable, err) < 0)
		return -1;

	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result = filter ? 0 : -ENOMEM;

	for (size_t i = 0; result == 0 && i < ARRAY_LEN(allowed); i++)
		result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW,
						seccomp_syscall_resolve_name(allowed[i]), 0, NULL);
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result < 0 ? error_errno(err, "cannot confine a helper") : 0;
}
