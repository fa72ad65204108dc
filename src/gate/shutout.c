#include "shutout.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "paddock/base/caller.h"
#include "paddock/base/fd.h"
#include "paddock/base/landlock.h"
#include "paddock/base/list.h"
#include "paddock/model/plan.h"
#include "paddock/wire/chore.h"

/* The length of the instruction that makes a call, and the places of registers in their set. */
#if defined(__x86_64__)
enum {
	CALL_BYTES = 2,
	COUNTER = 16,
	NUMBER = 10,
	OWN_NUMBER = 15,
	FIRST = 14,
	SECOND = 13,
	RESULT = 10
};
#elif defined(__aarch64__)
enum {
	CALL_BYTES = 4,
	COUNTER = 32,
	NUMBER = 8,
	OWN_NUMBER = 8,
	FIRST = 0,
	SECOND = 1,
	RESULT = 0
};
#else
enum { CALL_BYTES = 0, COUNTER = 0, NUMBER = 0, OWN_NUMBER = 0, FIRST = 0, SECOND = 0, RESULT = 0 };
#endif

#define AT_A_CALL (SIGTRAP | 0x80)

/*
 * A process whose system call is held, and that is made to make other calls and then that one
 * again. From the moment it is seized until it is let go, it dies with us. Each function on it
 * returns -1 with errno set.
 */
struct puppet {
	pid_t pid;
	elf_gregset_t registers; /* as its own call has left them */
	uint64_t blocked_signals;
	bool was_told_to_stop;
};

static long move_registers(const struct puppet *puppet, enum __ptrace_request way,
			   elf_greg_t *registers)
{
	return ptrace(way, puppet->pid, NT_PRSTATUS,
		      &(struct iovec){ registers, sizeof(elf_gregset_t) });
}

/* Returns the signal that it has stopped with. */
static int await_stop(struct puppet *puppet)
{
	int status;

	if (waitpid(puppet->pid, &status, __WALL) < 0)
		return -1;
	errno = ESRCH;
	puppet->was_told_to_stop |= WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP;
	return WIFSTOPPED(status) ? WSTOPSIG(status) : -1;
}

/* Before its call is answered. */
static int puppet_seize(struct puppet *puppet, pid_t pid)
{
	*puppet = (struct puppet){ .pid = pid };
	errno = ENOSYS;
	if (!CALL_BYTES ||
	    ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD) < 0)
		return -1;
	return (int)ptrace(PTRACE_INTERRUPT, pid, 0, 0);
}

/* After its call is answered. No handler of its own may run in between. */
static int puppet_await(struct puppet *puppet)
{
	const uint64_t all = UINT64_MAX;

	if (await_stop(puppet) < 0 ||
	    move_registers(puppet, PTRACE_GETREGSET, puppet->registers) < 0 ||
	    ptrace(PTRACE_GETSIGMASK, puppet->pid, sizeof(all), &puppet->blocked_signals) < 0)
		return -1;
	return (int)ptrace(PTRACE_SETSIGMASK, puppet->pid, sizeof(all), &all);
}

/* Its other arguments are 0. It stops as it enters the call, and as it leaves. */
static int puppet_call(struct puppet *puppet, long number, long argument)
{
	elf_gregset_t registers = { 0 };

	memcpy(registers, puppet->registers, sizeof(registers));
	registers[COUNTER] -= CALL_BYTES;
	registers[NUMBER] = (elf_greg_t)number;
	registers[FIRST] = (elf_greg_t)argument;
	registers[SECOND] = 0;
	if (move_registers(puppet, PTRACE_SETREGSET, registers) < 0)
		return -1;
	for (int stops = 0, cause; stops < 2; stops += cause == AT_A_CALL)
		if (ptrace(PTRACE_SYSCALL, puppet->pid, 0, 0) < 0 ||
		    (cause = await_stop(puppet)) < 0)
			return -1;
	if (move_registers(puppet, PTRACE_GETREGSET, registers) < 0)
		return -1;
	errno = -(int)registers[RESULT];
	return errno > 0 ? -1 : 0;
}

/* Lets it go. The answer may have overwritten the first argument. */
static int puppet_repeat(struct puppet *puppet, uint64_t first_argument)
{
	elf_gregset_t registers = { 0 };

	memcpy(registers, puppet->registers, sizeof(registers));
	registers[COUNTER] -= CALL_BYTES;
	registers[NUMBER] = puppet->registers[OWN_NUMBER];
	registers[FIRST] = (elf_greg_t)first_argument;
	if (move_registers(puppet, PTRACE_SETREGSET, registers) < 0 ||
	    ptrace(PTRACE_SETSIGMASK, puppet->pid, sizeof(puppet->blocked_signals),
		   &puppet->blocked_signals) < 0)
		return -1;
	if (puppet->was_told_to_stop)
		kill(puppet->pid, SIGSTOP);
	return (int)ptrace(PTRACE_DETACH, puppet->pid, 0, 0);
}

struct shutting {
	struct shutout *shutout;
	struct held_call call;
	struct chore chore;
	struct shutting *next;
};

struct shutout {
	const struct listener *listener;
	int ruleset;
	struct shutting *busy;
};

/* Nothing shows a process's layers, so we mark it by its limit on locks, which Linux ignores. */
static int64_t mark(void)
{
	struct rlimit own = { 0 };

	getrlimit(RLIMIT_LOCKS, &own);
	return (int64_t)MIN(own.rlim_max, (rlim_t)INT_MAX) - 1;
}

bool shutout_holds(pid_t pid)
{
	struct rlimit its;

	return prlimit(pid, RLIMIT_LOCKS, NULL, &its) == 0 && its.rlim_max < INT_MAX &&
	       (int64_t)its.rlim_max <= mark();
}

struct shutout *shutout_open(const struct listener *listener, int given, struct error *err)
{
	int ruleset = given >= 0 ? fd_dup(given) :
				   landlock_ruleset_without(listener->root, INSIDE_AGENTS_OWN, err);

	return ruleset < 0 ? NULL : NEW(struct shutout, listener, .ruleset = ruleset);
}

/* Only a process itself can take a layer, and no agent would, so it is made to. */
static int shut_out(const void *subject, struct message *result, struct error *err)
{
	const struct shutting *shutting = subject;
	const struct shutout *shutout = shutting->shutout;
	const struct rlimit marked = { (rlim_t)mark(), (rlim_t)mark() };
	struct puppet puppet;
	int ruleset = -1;

	(void)result;
	if (puppet_seize(&puppet, shutting->call.pid) < 0 ||
	    (ruleset = listener_answer_with(shutout->listener, shutting->call, shutout->ruleset)) <
		    0) {
		error_errno(err, "cannot trace it");
		return error_advise(err, "kernel.yama.ptrace_scope must be below 3");
	}

	bool is_done = puppet_await(&puppet) == 0 &&
		       puppet_call(&puppet, SYS_landlock_restrict_self, ruleset) == 0 &&
		       puppet_call(&puppet, SYS_close, ruleset) == 0 &&
		       prlimit(puppet.pid, RLIMIT_LOCKS, &marked, NULL) == 0 &&
		       shutout_holds(puppet.pid) &&
		       puppet_repeat(&puppet, shutting->call.first_argument) == 0;
	return is_done ? 0 : error_errno(err, "cannot confine it");
}

/* A caller that was left half done has been killed, as its tracer has ended. */
static void on_done(void *context, struct message *result, const struct error *err)
{
	struct shutting *shutting = context;
	const struct listener *listener = shutting->shutout->listener;

	if (!result) {
		scoped_free char *text =
			xasprintf("a command must be kept from the agent's login: %s", err->text);
		scoped_fd int process = caller_open(shutting->call.pid);

		if (listener_is_awaited(listener, shutting->call))
			caller_tell(process, text, true);
		listener_answer(listener, shutting->call, EPERM);
	}
	list_remove(&shutting->shutout->busy, shutting);
	free(shutting);
}

void shutout_apply(struct shutout *shutout, struct held_call call)
{
	const struct listener *listener = shutout->listener;
	struct shutting *shutting = NEW(struct shutting, shutout, call, .next = shutout->busy);
	struct chore_order order = { shut_out, shutting,
				     .needs = { shutout->ruleset, listener_fd(listener, call) } };
	struct error err;

	shutout->busy = shutting;
	if (chore_start(&shutting->chore, listener->loop, order, on_done, shutting, &err) < 0)
		on_done(shutting, NULL, &err);
}

void shutout_close(struct shutout *shutout)
{
	if (!shutout)
		return;
	list_each_safe(shutting, shutout->busy) {
		chore_cancel(&shutting->chore);
		free(shutting);
	}
	fd_close(&shutout->ruleset);
	free(shutout);
}
