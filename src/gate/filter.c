#include "filter.h"

#include <errno.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "arguments.h"
#include "paddock/base/fd.h"
#include "paddock/base/preload.h"

#ifdef __s390__
#define CLONE_FLAGS_ARGUMENT 1
#else
#define CLONE_FLAGS_ARGUMENT 0
#endif

/* The kernel reads these arguments as 32 bits, so the upper half must not hide them. */
#define INT_IS(index, wanted) .argument = (index), .mask = UINT32_MAX, .value = (wanted)
#define HAS_BIT(index, bit) .argument = (index), .mask = (bit), .value = (bit)

#define MOUNTS "a run cannot change its mounts"
#define KERNEL "a run cannot load code into the kernel or restart it"
#define KEYRINGS "the kernel's keyrings are shared with the host"
#define MACHINE "this would change or watch the whole machine"
#define TYPING "a run cannot type into a terminal"

const struct syscall_rule syscall_rules[] = {
	/* A filter cannot see these calls' arguments. Programs try them first, then fall back. */
	{ .name = "clone3" },
	{ .name = "io_uring_setup" },
	{ .name = "io_uring_enter" },
	{ .name = "io_uring_register" },

	{ "clone", NESTED, HAS_BIT(CLONE_FLAGS_ARGUMENT, CLONE_NEWUSER) },
	{ "clone", NESTED, HAS_BIT(CLONE_FLAGS_ARGUMENT, CLONE_NEWNS) },
	{ "unshare", NESTED, HAS_BIT(0, CLONE_NEWUSER) },
	{ "unshare", NESTED, HAS_BIT(0, CLONE_NEWNS) },
	{ .name = "setns", NESTED },

	{ .name = "mount", MOUNTS },
	{ .name = "umount2", MOUNTS },
	{ .name = "pivot_root", MOUNTS },
	{ .name = "chroot", MOUNTS },
	{ .name = "open_tree", MOUNTS },
	{ .name = "move_mount", MOUNTS },
	{ .name = "fsopen", MOUNTS },
	{ .name = "fsconfig", MOUNTS },
	{ .name = "fsmount", MOUNTS },
	{ .name = "fspick", MOUNTS },
	{ .name = "mount_setattr", MOUNTS },
	{ .name = "open_by_handle_at", "a run opens files by their paths only" },

	{ .name = "bpf", KERNEL },
	{ .name = "init_module", KERNEL },
	{ .name = "finit_module", KERNEL },
	{ .name = "delete_module", KERNEL },
	{ .name = "kexec_load", KERNEL },
	{ .name = "kexec_file_load", KERNEL },
	{ .name = "reboot", KERNEL },

	{ .name = "add_key", KEYRINGS },
	{ .name = "request_key", KEYRINGS },
	{ .name = "keyctl", KEYRINGS },

	{ .name = "acct", MACHINE },
	{ .name = "clock_settime", MACHINE },
	{ .name = "settimeofday", MACHINE },
	{ .name = "swapon", MACHINE },
	{ .name = "swapoff", MACHINE },
	{ .name = "syslog", MACHINE },
	{ .name = "quotactl", MACHINE },
	{ .name = "perf_event_open", "performance counters open much of the kernel to a run" },
	{ .name = "userfaultfd", "it lets a program stall the kernel" },

	{ "fchownat",
	  "a run has only your user and your main group, so a file cannot be given to another; do "
	  "that outside",
	  INT_IS(5, PRELOAD_MARK) },
	{ "fsetxattr",
	  "a run has only your user and your main group, so an access list was set without the "
	  "others; add those outside",
	  INT_IS(5, PRELOAD_MARK) },

	{ "ioctl", TYPING, INT_IS(1, TIOCSTI) },
	{ "ioctl", TYPING, INT_IS(1, TIOCLINUX) },
	{ "socket", "vsock reaches past the run's network namespace", INT_IS(0, AF_VSOCK) },
};

const size_t syscall_rule_count = ARRAY_LEN(syscall_rules);

const struct syscall_rule *syscall_rule_find(const struct seccomp_data *call)
{
	if (call->arch != seccomp_arch_native())
		return NULL;
	for (size_t i = 0; i < syscall_rule_count; i++) {
		const struct syscall_rule *rule = &syscall_rules[i];

		if ((call->args[rule->argument] & rule->mask) == rule->value &&
		    seccomp_syscall_resolve_name(rule->name) == call->nr)
			return rule;
	}
	return NULL;
}

/* libseccomp's level for kernels with notification. Naming it saves a dozen probing calls. */
#define API_LEVEL_NOTIFY 5

static int add_rule(scmp_filter_ctx filter, const struct syscall_rule *rule)
{
	int number = seccomp_syscall_resolve_name(rule->name);
	struct scmp_arg_cmp test = { rule->argument, SCMP_CMP_MASKED_EQ, rule->mask, rule->value };

	if (number == __NR_SCMP_ERROR)
		return -ENOSYS;
	return seccomp_rule_add_array(filter,
				      rule->reason ? SCMP_ACT_NOTIFY : SCMP_ACT_ERRNO(ENOSYS),
				      number, rule->mask ? 1 : 0, &test);
}

static int hold(scmp_filter_ctx filter, int number)
{
	return seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, number, 0, NULL);
}

static int hold_if_marked(scmp_filter_ctx filter, int number)
{
	const struct scmp_arg_cmp marked = { 5, SCMP_CMP_MASKED_EQ, UINT32_MAX, PRELOAD_MARK };

	return seccomp_rule_add_array(filter, SCMP_ACT_NOTIFY, number, 1, &marked);
}

static int add_holds(scmp_filter_ctx filter, struct filter_holds holds)
{
	int result = hold(filter, SCMP_SYS(execve));

	if (result == 0)
		result = hold(filter, SCMP_SYS(execveat));
	if (result == 0)
		result = hold_if_marked(filter, SCMP_SYS(linkat));
	if (result == 0 && !holds.renames)
		result = hold_if_marked(filter, SCMP_SYS(renameat2));
	for (size_t i = 0; result == 0 && holds.renames && i < rename_call_count; i++)
		result = hold(filter, rename_calls[i]);
	return result == 0 && holds.connects && !holds.add_deputys_rules ?
		       hold(filter, SCMP_SYS(connect)) :
		       result;
}

int filter_compile(struct filter_holds holds, struct error *err)
{
	scoped_fd int program = memfd_create("paddock-filter", MFD_CLOEXEC);

	if (program < 0)
		return error_errno(err, "cannot build the seccomp filter");
	seccomp_api_set(API_LEVEL_NOTIFY);

	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	/* Rules for other architectures are slow to build, so all their calls are refused. */
	int result = filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_NOTIFY) :
			      -ENOMEM;

	/* A tree of tests loads sooner than a list, since the kernel tries every call on it. */
	if (result == 0)
		result = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
	for (size_t i = 0; result == 0 && i < syscall_rule_count; i++)
		if (!holds.add_deputys_rules || (syscall_rules[i].value != PRELOAD_MARK &&
						 !str_eq(syscall_rules[i].name, "socket")))
			result = add_rule(filter, &syscall_rules[i]);
	if (result == 0 && holds.add_deputys_rules)
		result = holds.add_deputys_rules(filter, holds.has_hosts_network);
	if (result == 0)
		result = add_holds(filter, holds);
	if (result == 0)
		result = seccomp_export_bpf(filter, program);
	seccomp_release(filter);
	errno = -result;
	return result < 0 ? error_errno(err, "cannot build the seccomp filter") : fd_take(&program);
}
