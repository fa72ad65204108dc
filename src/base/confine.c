#include "paddock/base/confine.h"

#include <errno.h>
#include <seccomp.h>
#include <sys/prctl.h>

#include "paddock/base/landlock.h"
#include "paddock/base/library.h"

static const char for_all[] =
	"brk clock_gettime close exit exit_group fcntl fstat futex getdents64 getpid getrandom "
	"gettid lseek madvise mmap mprotect mremap munmap newfstatat openat pread64 read recvmsg "
	"rt_sigprocmask rt_sigreturn sendmsg write";
static const char for_helpers[] = "memfd_create renameat renameat2 unlinkat";

static const char for_talkers[] =
	"eventfd2 getpeername getsockname getsockopt pipe2 poll ppoll recvfrom restart_syscall "
	"rt_sigaction sendto setsockopt shutdown sigaltstack writev";

static int allow_only(const char *more, struct error *err)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	scoped_strv struct strv names = { 0 };
	int result = filter ? 0 : -ENOMEM;

	strv_split(&names, for_all, " ");
	strv_split(&names, more, " ");
	for (size_t i = 0; result == 0 && i < names.count; i++)
		result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW,
						seccomp_syscall_resolve_name(names.items[i]), 0,
						NULL);
	/* Some versions of libcurl connect a socket that they are told is connected. */
	if (result == 0 && more == for_talkers)
		result = seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(connect), 0,
						NULL);
	if (result == 0)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result < 0 ? error_errno(err, "cannot confine a helper") : 0;
}

static int prepare(struct error *err)
{
	library_load("libseccomp");
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_errno(err, "cannot confine a helper");
	return 0;
}

int confine_helper(int readable, int writable, struct error *err)
{
	if (prepare(err) < 0 || landlock_confine_helper(readable, writable, err) < 0)
		return -1;
	return allow_only(for_helpers, err);
}

int confine_talker(const struct strv *readable, struct error *err)
{
	if (prepare(err) < 0 || landlock_confine_to(readable, &(struct strv){ 0 }, err) < 0)
		return -1;
	return allow_only(for_talkers, err);
}
