#include "paddock/gate/listener.h"

#include "paddock/base/proc.h"
#include "paddock/gate/renames.h"
#include "paddock/gate/rules.h"

#include <errno.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>

/* Since Linux 6.6: the caller and we take turns on one CPU, which halves the cost of a held call.
 */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, uint64_t)
#define NOTIF_SYNC_WAKE_UP 1UL

static void describe(struct request *request, const struct seccomp_notif *notice,
		     const struct syscall_rule *rule)
{
	scoped_free char *foreign =
		rule ? NULL : seccomp_syscall_resolve_num_arch(notice->data.arch, notice->data.nr);
	struct proc_info caller;

	request->kind = KIND_SYSCALL;
	request->tool_name = xstrdup(rule ? rule->name : foreign ? foreign : "unknown");
	request->input = json_object_new_object();
	json_set_string(request->input, "syscall", request->tool_name);
	json_set_int(request->input, "pid", notice->pid);
	if (proc_read((pid_t)notice->pid, &caller))
		json_set_string(request->input, "process", caller.name);
}

bool listener_is_awaited(const struct listener *listener, struct held_call call)
{
	return watch_is_open(&listener->watch) &&
	       ioctl(listener->watch.fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) == 0;
}

void listener_answer(const struct listener *listener, struct held_call call, int code)
{
	struct seccomp_notif_resp answer = { .id = call.id, .error = -code };

	if (watch_is_open(&listener->watch))
		ioctl(listener->watch.fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

/* Letting it go on is safe whatever the caller does to its arguments: the pin is what holds. */
static void pass_rename(const struct listener *listener, const struct seccomp_notif *notice)
{
	struct seccomp_notif_resp go_on = { .id = notice->id,
					    .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
	struct held_call call = { notice->id, (pid_t)notice->pid };
	scoped_free char *path = rename_of_config(notice);

	if (!path || !listener_is_awaited(listener, call) ||
	    !listener->handlers->config_renamed(listener->context, call, path))
		ioctl(listener->watch.fd, SECCOMP_IOCTL_NOTIF_SEND, &go_on);
}

static void on_ready(void *context)
{
	struct listener *listener = context;
	struct pollfd state = { .fd = listener->watch.fd, .events = POLLIN };
	struct seccomp_notif notice = { 0 };
	scoped_request struct request request = { 0 };

	/* Receiving waits even on a non-blocking descriptor, so first see why we woke. */
	if (poll(&state, 1, 0) < 0 || !(state.revents & POLLIN)) {
		if (state.revents & POLLHUP)
			listener_close(listener);
		return;
	}
	if (ioctl(state.fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
		return;

	if (notice.data.arch == seccomp_arch_native() && notice.data.nr == rename_syscall()) {
		pass_rename(listener, &notice);
		return;
	}

	/* Described first, while the caller still waits and its pid is still its own. */
	const struct syscall_rule *rule = syscall_rule_find(&notice.data);
	describe(&request, &notice, rule);
	listener_answer(listener, (struct held_call){ .id = notice.id }, rule ? EPERM : ENOSYS);
	listener->handlers->refused(listener->context, &request,
				    rule ? rule->reason :
					   "only programs for the native architecture can run");
}

void listener_open(struct listener *listener, struct loop *loop, int fd,
		   const struct listener_handlers *handlers, void *context)
{
	listener->handlers = handlers;
	listener->context = context;
	ioctl(fd, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
	watch_open(&listener->watch, loop, fd, on_ready, listener);
	listener_hold(listener, false);
}

void listener_hold(struct listener *listener, bool held)
{
	watch_want(&listener->watch, held ? 0 : EPOLLIN);
}

void listener_close(struct listener *listener)
{
	watch_close(&listener->watch);
}
