#include "listener.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "arguments.h"
#include "filter.h"
#include "paddock/base/clock.h"
#include "paddock/base/list.h"
#include "paddock/base/proc.h"
#include "paddock/inbox/inbox.h"

/* Since Linux 6.6: the caller and we take turns on one CPU, which halves a held call's cost. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, uint64_t)
#define NOTIF_SYNC_WAKE_UP 1UL
#define STREAK_CALLS 32
#define STREAK_GAP_MS 4

struct ear {
	struct listener *listener;
	struct watch watch;
	int number;
	bool passes_exec;
	int streak; /* of calls that have come close together */
	int64_t last_ms;
	struct ear *next;
};

int listener_fd(const struct listener *listener, struct held_call call)
{
	list_each(ear, listener->ears)
		if (ear->number == call.ear)
			return ear->watch.fd;
	return -1;
}

static int tell_kernel(const struct listener *listener, struct held_call call,
		       unsigned long request, void *subject)
{
	return ioctl(listener_fd(listener, call), request, subject);
}

struct request syscall_request(const char *name, pid_t pid)
{
	struct request request = { .kind = KIND_SYSCALL,
				   .tool_name = xstrdup(name),
				   .input = json_object_new_object() };
	struct proc_info caller;

	json_set_string(request.input, "syscall", name);
	json_set_int(request.input, "pid", pid);
	if (proc_read(pid, &caller))
		json_set_string(request.input, "process", caller.name);
	return request;
}

bool listener_is_awaited(const struct listener *listener, struct held_call call)
{
	return tell_kernel(listener, call, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0;
}

void listener_answer(const struct listener *listener, struct held_call call, int code)
{
	struct seccomp_notif_resp answer = { .id = call.id, .error = -code };

	tell_kernel(listener, call, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

int listener_give(const struct listener *listener, struct held_call call, int fd, int place,
		  bool closes_on_exec)
{
	struct seccomp_notif_addfd gift = {
		call.id, place < 0 ? SECCOMP_ADDFD_FLAG_SEND : SECCOMP_ADDFD_FLAG_SETFD,
		(uint32_t)fd, (uint32_t)MAX(place, 0), closes_on_exec ? O_CLOEXEC : 0
	};

	return tell_kernel(listener, call, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
}

int listener_answer_with(const struct listener *listener, struct held_call call, int fd)
{
	return listener_give(listener, call, fd, -1, true);
}

bool listener_is_abandoned(const struct listener *listener, struct held_call call)
{
	return !listener_is_awaited(listener, call) || proc_is_told_to_end(call.pid);
}

void listener_continue(const struct listener *listener, struct held_call call)
{
	struct seccomp_notif_resp answer = { .id = call.id,
					     .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };

	tell_kernel(listener, call, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

/* Each of these says whether the call is seen to. */

/* Letting it go on is safe whatever the caller does to its arguments: the mounts are what holds. */
static bool take_move(const struct listener *listener, const struct seccomp_notif *notice,
		      struct held_call call)
{
	SCOPED(move_free) struct move move = { 0 };

	return move_read(notice, listener->root, &move) && listener_is_awaited(listener, call) &&
	       listener->handlers->moves(listener->context, call, &move);
}

static bool take_exec(const struct listener *listener, const struct seccomp_notif *notice,
		      struct held_call call)
{
	scoped_json json_object *input = json_object_new_object();
	int failure = exec_read(notice, listener->root, input);

	if (failure)
		listener_answer(listener, call, failure);
	return failure || !listener_is_awaited(listener, call) ||
	       listener->handlers->executes(listener->context, call, input);
}

/* Likewise safe: the run's own network leads nowhere. */
static bool take_connect(const struct listener *listener, const struct seccomp_notif *notice,
			 struct held_call call)
{
	SCOPED(connect_call_close) struct connect_call connect = { .process = -1, .socket = -1 };

	return connect_read(notice, &connect) && listener_is_awaited(listener, call) &&
	       listener->handlers->connects(listener->context, call, &connect);
}

static const char *explain(const struct syscall_rule *rule, const struct request *request)
{
	const char *process = json_get_string(request->input, "process", "");

	if (!rule)
		return "only programs for the native architecture can run";
	if (str_eq(rule->reason, NESTED) &&
	    (strcasestr(process, "chrom") || str_eq(process, "headless_shell") ||
	     str_eq(process, "electron")))
		return "Chromium's own sandbox cannot nest in a run's; start the run with "
		       "--browser and connect "
		       "to $PADDOCK_BROWSER, or give Chromium --no-sandbox";
	return rule->reason;
}

static bool refuse(const struct listener *listener, const struct seccomp_notif *notice,
		   struct held_call call)
{
	const struct syscall_rule *rule = syscall_rule_find(&notice->data);
	scoped_free char *foreign =
		rule ? NULL : seccomp_syscall_resolve_num_arch(notice->data.arch, notice->data.nr);
	const char *name = rule ? rule->name : foreign;
	/* Described first, while the caller still waits and its pid is still its own. */
	scoped_request struct request request = syscall_request(name ? name : "unknown", call.pid);

	listener_answer(listener, call, rule ? EPERM : ENOSYS);
	inbox_refuse(listener->inbox, &request, BY_SANDBOX, explain(rule, &request));
	return true;
}

static bool take(const struct listener *listener, const struct seccomp_notif *notice,
		 struct held_call call)
{
	int number = notice->data.arch == seccomp_arch_native() ? notice->data.nr : -1;

	if (number >= 0 && listener->handlers->calls(listener->context, notice, call))
		return true;
	if (number == SYS_execve || number == SYS_execveat)
		return take_exec(listener, notice, call);
	if (number == SYS_connect)
		return take_connect(listener, notice, call);
	return move_is_call(number) ? take_move(listener, notice, call) :
				      refuse(listener, notice, call);
}

static void close_ear(struct ear *ear)
{
	list_remove(&ear->listener->ears, ear);
	watch_close(&ear->watch);
	free(ear);
}

/* Taking turns also draws a parallel build's jobs to one CPU, so it is only for streaks. */
static void pace_wakeups(struct ear *ear)
{
	int64_t now_ms = clock_awake_ms();
	bool took_turns = ear->streak == STREAK_CALLS;

	if (ear->last_ms && now_ms - ear->last_ms > STREAK_GAP_MS)
		ear->streak = 0;
	else
		ear->streak = MIN(ear->streak + 1, STREAK_CALLS);
	ear->last_ms = now_ms;
	if (took_turns != (ear->streak == STREAK_CALLS))
		ioctl(ear->watch.fd, NOTIF_SET_FLAGS, took_turns ? 0 : NOTIF_SYNC_WAKE_UP);
}

static void on_ready(void *context)
{
	struct ear *ear = context;
	const struct listener *listener = ear->listener;
	struct pollfd state = { .fd = ear->watch.fd, .events = POLLIN };
	struct seccomp_notif notice = { 0 };
	bool passes = ear->passes_exec;

	/* Receiving waits even on a non-blocking descriptor, so first see why we woke. */
	if (poll(&state, 1, 0) < 0 || !(state.revents & POLLIN)) {
		if (state.revents & POLLHUP)
			close_ear(ear);
		return;
	}
	if (ioctl(state.fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
		return;
	ear->passes_exec = false;
	pace_wakeups(ear);

	struct held_call call = { notice.id, (pid_t)notice.pid, ear->number, notice.data.args[0] };
	if ((passes && notice.data.nr == SYS_execve) || !take(listener, &notice, call))
		listener_continue(listener, call);
}

void listener_serve(struct listener *listener)
{
	on_ready(listener->ears);
}

void listener_add(struct listener *listener, int fd, bool passes_exec)
{
	struct ear *ear = NEW(struct ear, listener, .number = ++listener->ear_count,
			      .passes_exec = passes_exec, .streak = STREAK_CALLS,
			      .next = listener->ears);

	listener->ears = ear;
	ioctl(fd, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
	watch_open(&ear->watch, listener->loop, fd, on_ready, ear);
	listener_hold(listener, listener->is_held);
}

void listener_hold(struct listener *listener, bool held)
{
	listener->is_held = held;
	list_each(ear, listener->ears)
		watch_want(&ear->watch, held ? 0 : EPOLLIN);
}

void listener_close(struct listener *listener)
{
	list_each_safe(ear, listener->ears)
		close_ear(ear);
}
