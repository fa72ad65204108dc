#include "deputy.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "attributes.h"
#include "paddock/base/landlock.h"
#include "paddock/base/proc.h"
#include "paddock/sandbox/sandbox.h"
#include "sockets.h"

#define ANCESTORS_MAX 4096
#define IOPRIO_OF_PROCESS 1

/* Those from fchmodat2() on came after these rules were written, but for a few that are harmless.
 */
#define FIRST_NEW_CALL 452
#define LAST_NEW_CALL 511
static const int harmless_new_calls[] = { 453, 454, 455, 456,
					  462 }; /* stacks, futexes and mseal() */

#define SHARED "it would be shared with the user's own programs, as the run has no namespaces"

struct deputy {
	const struct part_context *with;
	const struct listener *listener;
	struct network *network;
	struct connecting *connecting;
	int *numbers; /* of the calls in the table */
};

static bool is_runs(const struct duty *duty, pid_t pid)
{
	struct proc_info info;

	for (int i = 0; i < ANCESTORS_MAX && pid > 1 && proc_read(pid, &info);
	     i++, pid = info.parent)
		if (info.parent == duty->with->sandbox->init)
			return true;
	return false;
}

struct group_search {
	pid_t group;
	bool is_found;
};

static void look_for_member(void *context, const struct proc_info *info)
{
	struct group_search *search = context;

	search->is_found |= getpgid(info->pid) == search->group;
}

/* A group lies in one session, and all in the run's sessions but init are the run's. */
static bool is_runs_group(const struct duty *duty, pid_t group)
{
	struct group_search search = { group ? group : getpgid(duty->call.pid), false };

	proc_walk(duty->with->sandbox->init, look_for_member, &search);
	return search.is_found && search.group != getpgid(duty->with->sandbox->init);
}

/* A number in a register cannot change once it has been checked. */
static int check_process(const struct duty *duty, pid_t pid)
{
	if (pid == 0 || is_runs(duty, pid))
		return DUTY_GOES_ON;
	return pid < 0 || !proc_read(pid, &(struct proc_info){ 0 }) ? ESRCH : EPERM;
}

static int check_first(const struct duty *duty)
{
	return check_process(duty, (pid_t)duty->arguments[0]);
}

static int check_target(const struct duty *duty, pid_t target)
{
	if (target > 0)
		return check_process(duty, target);
	if (target == -1)
		return EPERM;
	return is_runs_group(duty, -target) ? DUTY_GOES_ON : ESRCH;
}

static int check_kill(const struct duty *duty)
{
	return check_target(duty, (pid_t)duty->arguments[0]);
}

static int check_owner(const struct duty *duty)
{
	return (pid_t)duty->arguments[2] ? check_target(duty, (pid_t)duty->arguments[2]) :
					   DUTY_GOES_ON;
}

static int check_priority(const struct duty *duty)
{
	return (int)duty->arguments[0] == PRIO_PROCESS ?
		       check_process(duty, (pid_t)duty->arguments[1]) :
		       EPERM;
}

static int check_disk_priority(const struct duty *duty)
{
	return (int)duty->arguments[0] == IOPRIO_OF_PROCESS ?
		       check_process(duty, (pid_t)duty->arguments[1]) :
		       EPERM;
}

static int refuse_shared(const struct duty *duty)
{
	return duty_refuse(duty, ENOSYS, SHARED);
}

#define TEST(index, bits, wanted)                                                                  \
	{                                                                                          \
		(index), SCMP_CMP_MASKED_EQ, (bits), (wanted)                                      \
	}
#define INT_IS(index, wanted) TEST(index, UINT32_MAX, wanted)
#define IS_GIVEN(index)                                                                            \
	{                                                                                          \
		(index), SCMP_CMP_NE, 0, 0                                                         \
	}
/* Whatever the size and the direction that are coded in it. */
#define CONTROL(type, number) TEST(1, 0xffff, (type) << 8 | (number))

enum when { ALWAYS, IF_NETWORK_IS_JUDGED, IF_NO_TRUNCATION, IF_NO_SCOPES };

/* A call is held for its handler. With none it returns `failure` at once, which may be 0. */
static const struct row {
	const char *name;
	duty_fn *handler;
	int failure;
	enum when when;
	struct scmp_arg_cmp tests[2];
} rows[] = {
	{ "socket", .handler = duty_make_socket },
	{ "socketpair", .handler = duty_make_pair },
	{ "listen", .handler = duty_listen },
	{ "connect", .handler = duty_connect },
	/* Each would connect with no connect(). */
	{ "sendto",
	  .failure = EOPNOTSUPP,
	  IF_NETWORK_IS_JUDGED,
	  { TEST(3, MSG_FASTOPEN, MSG_FASTOPEN) } },
	{ "sendmsg",
	  .failure = EOPNOTSUPP,
	  IF_NETWORK_IS_JUDGED,
	  { TEST(2, MSG_FASTOPEN, MSG_FASTOPEN) } },
	{ "sendmmsg",
	  .failure = EOPNOTSUPP,
	  IF_NETWORK_IS_JUDGED,
	  { TEST(3, MSG_FASTOPEN, MSG_FASTOPEN) } },
	{ "setsockopt",
	  .failure = EOPNOTSUPP,
	  IF_NETWORK_IS_JUDGED,
	  { INT_IS(1, IPPROTO_TCP), INT_IS(2, TCP_FASTOPEN_CONNECT) } },
	/* It would share a port with a server of the user's. */
	{ "setsockopt",
	  .failure = 0,
	  IF_NETWORK_IS_JUDGED,
	  { INT_IS(1, SOL_SOCKET), INT_IS(2, SO_REUSEPORT) } },
	/* The C library's resolver sets these on what it takes for a UDP socket. */
	{ "setsockopt",
	  .failure = 0,
	  IF_NETWORK_IS_JUDGED,
	  { INT_IS(1, IPPROTO_IP), INT_IS(2, IP_RECVERR) } },
	{ "setsockopt",
	  .failure = 0,
	  IF_NETWORK_IS_JUDGED,
	  { INT_IS(1, IPPROTO_IPV6), INT_IS(2, IPV6_RECVERR) } },

	{ "chmod", .handler = duty_change_mode },
	{ "fchmod", .handler = duty_change_mode },
	{ "fchmodat", .handler = duty_change_mode },
	{ "chown", .handler = duty_change_owner },
	{ "lchown", .handler = duty_change_owner },
	{ "fchown", .handler = duty_change_owner },
	{ "fchownat", .handler = duty_change_owner },
	{ "utimensat", .handler = duty_change_times },
	{ "utime", .failure = ENOSYS },
	{ "utimes", .failure = ENOSYS },
	{ "futimesat", .failure = ENOSYS },
	{ "setxattr", .failure = EOPNOTSUPP },
	{ "lsetxattr", .failure = EOPNOTSUPP },
	{ "fsetxattr", .failure = EOPNOTSUPP },
	{ "removexattr", .failure = EOPNOTSUPP },
	{ "lremovexattr", .failure = EOPNOTSUPP },
	{ "fremovexattr", .failure = EOPNOTSUPP },
	{ "getxattr", .failure = EOPNOTSUPP },
	{ "lgetxattr", .failure = EOPNOTSUPP },
	{ "listxattr", .failure = EOPNOTSUPP },
	{ "llistxattr", .failure = EOPNOTSUPP },
	{ "inotify_add_watch", .handler = duty_watch },
	{ "fanotify_init", .failure = EPERM },
	{ "ioctl", duty_open_terminal, .tests = { INT_IS(1, TIOCGPTPEER) } },
	/* These change a file or a folder that is only open to be read: its flags, version, verity
	 * and encryption, and btrfs's volumes. */
	{ "ioctl", .failure = EPERM, .tests = { CONTROL('f', 2) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL('f', 4) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL('f', 19) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL('f', 133) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL('v', 2) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL('X', 32) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL(0x94, 1) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL(0x94, 14) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL(0x94, 15) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL(0x94, 23) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL(0x94, 24) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL(0x94, 26) } },
	{ "ioctl", .failure = EPERM, .tests = { CONTROL(0x94, 63) } },

	{ "truncate", duty_truncate, .when = IF_NO_TRUNCATION },
	{ "open", .failure = EACCES, IF_NO_TRUNCATION, { TEST(1, O_TRUNC | O_ACCMODE, O_TRUNC) } },
	{ "openat",
	  .failure = EACCES,
	  IF_NO_TRUNCATION,
	  { TEST(2, O_TRUNC | O_ACCMODE, O_TRUNC) } },
	/* Landlock checks nothing of a file that is opened neither to be read nor to be written. */
	{ "open", .failure = EACCES, .tests = { TEST(1, O_ACCMODE, O_ACCMODE) } },
	{ "openat", .failure = EACCES, .tests = { TEST(2, O_ACCMODE, O_ACCMODE) } },
	{ "openat2", .failure = ENOSYS },

	{ "prlimit64", check_first, .tests = { IS_GIVEN(0) } },
	{ "sched_setaffinity", check_first, .tests = { IS_GIVEN(0) } },
	{ "sched_setattr", check_first, .tests = { IS_GIVEN(0) } },
	{ "sched_setparam", check_first, .tests = { IS_GIVEN(0) } },
	{ "sched_setscheduler", check_first, .tests = { IS_GIVEN(0) } },
	{ "setpriority", .handler = check_priority },
	{ "ioprio_set", .handler = check_disk_priority },
	{ "kill", check_kill, .when = IF_NO_SCOPES },
	{ "tkill", check_first, .when = IF_NO_SCOPES },
	{ "tgkill", check_first, .when = IF_NO_SCOPES },
	{ "rt_sigqueueinfo", check_first, .when = IF_NO_SCOPES },
	{ "rt_tgsigqueueinfo", check_first, .when = IF_NO_SCOPES },
	{ "pidfd_send_signal", .failure = ENOSYS, .when = IF_NO_SCOPES },
	{ "fcntl", check_owner, 0, IF_NO_SCOPES, { INT_IS(1, F_SETOWN) } },
	{ "fcntl", .failure = EPERM, IF_NO_SCOPES, { INT_IS(1, F_SETOWN_EX) } },
	{ "ioctl", .failure = EPERM, IF_NO_SCOPES, { INT_IS(1, FIOSETOWN) } },
	{ "ioctl", .failure = EPERM, IF_NO_SCOPES, { INT_IS(1, SIOCSPGRP) } },

	{ "shmget", .handler = refuse_shared },
	{ "semget", .handler = refuse_shared },
	{ "msgget", .handler = refuse_shared },
	{ "mq_open", .handler = refuse_shared },
	{ "shmat", .failure = ENOSYS },
	{ "shmctl", .failure = ENOSYS },
	{ "semop", .failure = ENOSYS },
	{ "semtimedop", .failure = ENOSYS },
	{ "semctl", .failure = ENOSYS },
	{ "msgsnd", .failure = ENOSYS },
	{ "msgrcv", .failure = ENOSYS },
	{ "msgctl", .failure = ENOSYS },
	{ "mq_unlink", .failure = ENOSYS },
};

static unsigned count_tests(const struct row *row)
{
	return row->tests[1].op ? 2 : row->tests[0].op != 0;
}

static int refuse_new_calls(scmp_filter_ctx filter)
{
	int result = 0;

	for (int number = FIRST_NEW_CALL; result == 0 && number <= LAST_NEW_CALL; number++) {
		bool is_harmless = false;

		for (size_t i = 0; i < ARRAY_LEN(harmless_new_calls); i++)
			is_harmless |= number == harmless_new_calls[i];
		if (!is_harmless)
			result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), number, 0);
	}
	return result;
}

int deputy_add_rules(scmp_filter_ctx filter, bool has_hosts_network)
{
	int abi = landlock_abi(), result = refuse_new_calls(filter);
	const bool holds[] = { [ALWAYS] = true,
			       [IF_NETWORK_IS_JUDGED] = !has_hosts_network,
			       [IF_NO_TRUNCATION] = abi < LANDLOCK_TRUNCATION,
			       [IF_NO_SCOPES] = abi < LANDLOCK_SCOPES };

	for (const struct row *row = rows; result == 0 && row < rows + ARRAY_LEN(rows); row++) {
		int number = seccomp_syscall_resolve_name(row->name);

		if (number == __NR_SCMP_ERROR)
			return -ENOSYS;
		/* One below zero is a call that this architecture lacks. */
		if (number >= 0 && holds[row->when])
			result = seccomp_rule_add_array(
				filter,
				row->handler ? SCMP_ACT_NOTIFY :
					       SCMP_ACT_ERRNO((unsigned)row->failure),
				number, count_tests(row), row->tests);
	}
	return result;
}

struct deputy *deputy_open(const struct part_context *with, const struct listener *listener,
			   struct network *network)
{
	struct deputy *deputy = NEW(struct deputy, with, listener, network,
				    .numbers = xcalloc(ARRAY_LEN(rows), sizeof(int)));

	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		deputy->numbers[i] = rows[i].handler ? seccomp_syscall_resolve_name(rows[i].name) :
						       -1;
	return deputy;
}

/* The usual filter holds some of these calls too, with other arguments. */
static bool fits(const struct row *row, const struct seccomp_data *call)
{
	const struct scmp_arg_cmp *test = &row->tests[0];

	return test->op != SCMP_CMP_MASKED_EQ ||
	       (call->args[test->arg] & test->datum_a) == test->datum_b;
}

bool deputy_take(struct deputy *deputy, const struct seccomp_notif *notice, struct held_call call)
{
	const struct duty duty = {
		deputy->with, deputy->listener, deputy->network,  &deputy->connecting,
		call,	      notice->data.nr,	notice->data.args
	};
	size_t at = 0;

	while (at < ARRAY_LEN(rows) &&
	       !(deputy->numbers[at] == duty.number && fits(&rows[at], &notice->data)))
		at++;
	if (at == ARRAY_LEN(rows))
		return false;

	int outcome = rows[at].handler(&duty);
	if (outcome == DUTY_GOES_ON)
		listener_continue(deputy->listener, call);
	else if (outcome != DUTY_IS_ANSWERED)
		listener_answer(deputy->listener, call, outcome);
	return true;
}

void deputy_close(struct deputy *deputy)
{
	if (!deputy)
		return;
	duty_end_connects(&deputy->connecting);
	free(deputy->numbers);
	free(deputy);
}
