#include "paddock/gate/listener.h"

#include "paddock/base/proc.h"
#include "paddock/gate/rules.h"

#include <errno.h>
#include <poll.h>
#include <seccomp.h>
#include <sys/ioctl.h>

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

	const struct syscall_rule *rule = syscall_rule_find(&notice.data);
	struct seccomp_notif_resp answer = { .id = notice.id, .error = rule ? -EPERM : -ENOSYS };

	/* Described first, while the caller still waits and its pid is still its own. */
	describe(&request, &notice, rule);
	ioctl(state.fd, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	listener->refused(listener->context, &request,
			  rule ? rule->reason :
				 "only programs for the native architecture can run");
}

void listener_open(struct listener *listener, struct loop *loop, int fd, refusal_fn *refused,
		   void *context)
{
	listener->refused = refused;
	listener->context = context;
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
