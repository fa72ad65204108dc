#include "worker.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "paddock/agents/shellcall.h"
#include "paddock/base/fs.h"
#include "paddock/base/proc.h"
#include "paddock/base/user.h"
#include "paddock/cgroup/cgroup.h"
#include "paddock/model/job.h"
#include "paddock/sandbox/sandbox.h"
#include "paddock/steward/steward.h"
#include "paddock/wire/socket.h"

#define GRACE_MS (2 * SECOND_MS)

int steward_prepare(struct steward_link *steward, struct strv *argv, int stdio[3],
		    struct error *err)
{
	if (sandbox_name_paddock(&steward->with->run->plan, argv, err) < 0)
		return -1;
	strv_push(argv, STEWARD_COMMAND);
	if (socket_pair(&steward->socket, &stdio[0], err) < 0)
		return -1;
	fd_set_nonblocking(steward->socket);
	stdio[1] = fd_dup(stdio[0]);
	stdio[2] = fd_dup(stdio[0]);
	return 0;
}

static int send_order(struct steward_link *steward, const int *fds, size_t count, struct error *err)
{
	scoped_strv struct strv argv = { 0 };
	int stdio[3];

	if (steward->socket >= 0 &&
	    message_send(steward->socket, message_new(MSG_SPAWN), fds, count, err) == 0)
		return 0;
	fd_close(&steward->socket);
	if (steward_prepare(steward, &argv, stdio, err) < 0)
		return -1;

	int started = steward->start(steward->context, &argv, stdio, err);
	for (size_t i = 0; i < ARRAY_LEN(stdio); i++)
		fd_close(&stdio[i]);
	return started < 0 ? -1 :
			     message_send(steward->socket, message_new(MSG_SPAWN), fds, count, err);
}

void worker_close(struct worker *worker)
{
	if (!worker->steward)
		return;
	/* The run may have stopped the shepherd, which then would not see its link close. */
	if (worker->process >= 0)
		pidfd_send_signal(worker->process, SIGKILL, NULL, 0);
	fd_close(&worker->process);
	peer_close(&worker->link);
	timer_stop(&worker->grace);
	*worker = (struct worker){ 0 };
}

static void finish(struct worker *worker, struct ending ending)
{
	struct worker was = *worker;
	const struct part_context *with = worker->steward->with;

	if (worker->ordered_end != END_EXIT)
		ending.reason = worker->ordered_end;
	else if (with->ordered_end != END_EXIT && ending.exit_code > STATUS_SIGNAL_BASE)
		ending.reason = with->ordered_end;
	else if (ending.exit_code == STATUS_SIGNAL_BASE + SIGKILL &&
		 cgroup_hits(with->cgroup).oom_kills > worker->oom_kills)
		ending.reason = END_OOM;
	if (ending.reason == END_TIMEOUT)
		ending.exit_code = STATUS_TIMED_OUT;
	worker_close(worker);
	was.ended(was.context, &ending);
}

static void fail(struct worker *worker, const char *problem)
{
	finish(worker, (struct ending){ END_EXIT, STATUS_PADDOCK_FAILED, .problem = problem });
}

static pid_t pid_behind(int process)
{
	scoped_free char *path = xasprintf("/proc/self/fdinfo/%d", process);
	scoped_free char *text = fs_read(AT_FDCWD, path, 4 * KIB);
	const char *line = text ? strstr(text, "\nPid:") : NULL;

	return line ? (pid_t)MAX(strtol(line + strlen("\nPid:"), NULL, 10), 0) : 0;
}

static void note_start(struct worker *worker, struct message *message)
{
	worker->process = message_take_fd(message, 0);
	worker->pid = pid_behind(worker->process);
}

pid_t worker_pid(struct worker *worker)
{
	scoped_message struct message message = { 0 };
	struct msghdr next = { 0 };
	int link = worker->link.watch.fd;

	/* Only that report bears a descriptor. Any other may end the job, and is the loop's to
	 * take. */
	if (worker_is_running(worker) && worker->process < 0 &&
	    recvmsg(link, &next, MSG_PEEK) >= 0 && (next.msg_flags & MSG_CTRUNC) &&
	    message_receive(link, &message, IGNORED) == 0 && message.type == MSG_STARTED)
		note_start(worker, &message);
	return worker->pid;
}

static void on_message(void *context, struct message *message)
{
	struct worker *worker = context;
	int status = (int)json_get_int(message->body, "status", 0);

	if (message->type == MSG_STARTED && worker->process < 0) {
		note_start(worker, message);
		return;
	}
	fd_close(&worker->process);
	if (message->type != MSG_EXITED) {
		fail(worker, json_get_string(message->body, "text", "it could not start"));
		return;
	}
	struct usage usage = { .cpu_us = json_get_int(message->body, "cpuUs", 0),
			       .memory_peak = json_get_int(message->body, "largest", 0) };
	finish(worker, (struct ending){ WIFSIGNALED(status) ? END_SIGNAL : END_EXIT,
					proc_exit_status(status), .usage = usage });
}

static void on_gone(void *context)
{
	struct worker *worker = context;

	if (worker->process >= 0) {
		finish(worker,
		       (struct ending){ END_SIGNAL, .exit_code = STATUS_SIGNAL_BASE + SIGKILL });
		return;
	}
	fd_close(&worker->steward->socket);
	fail(worker, "Paddock's helper in the sandbox was killed, or has no room; try again");
}

void worker_signal(struct worker *worker, int number)
{
	peer_send(&worker->link, message_signal(number, false));
}

void worker_signal_newest(struct worker *worker, int number, int64_t after_pid)
{
	json_object *order = message_signal(number, false);

	json_set_int(order, "afterPid", after_pid);
	peer_send(&worker->link, order);
}

static void on_grace_over(void *context)
{
	struct worker *worker = context;

	if (worker->was_killed) {
		on_gone(worker);
		return;
	}
	worker->was_killed = true;
	peer_send(&worker->link, message_signal(SIGKILL, true));
	timer_start(&worker->grace, GRACE_MS);
}

void worker_stop(struct worker *worker, enum end_reason reason)
{
	if (!worker_is_running(worker) || worker->was_killed ||
	    (worker->ordered_end != END_EXIT && reason != END_KILLED))
		return;
	worker->ordered_end = reason;
	if (reason == END_KILLED) {
		on_grace_over(worker);
		return;
	}
	peer_send(&worker->link, message_signal(SIGTERM, true));
	timer_start(&worker->grace, GRACE_MS);
}

int worker_start(struct worker *worker, struct steward_link *steward, json_object *order,
		 struct fd_list given, worker_end_fn *ended, void *context, struct error *err)
{
	static const struct peer_handlers handlers = { on_message, on_gone };
	scoped_fd int packed = message_pack(json_object_get(order), err);
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;

	if (packed < 0 || socket_pair(&ours, &theirs, err) < 0)
		return -1;

	int fds[WIRE_MAX_FDS] = { [STEWARD_LINK] = theirs, [STEWARD_ORDER] = packed };
	memcpy(fds + STEWARD_STDIO, given.items, given.count * sizeof(int));
	if (send_order(steward, fds, STEWARD_STDIO + given.count, err) < 0)
		return -1;
	*worker = (struct worker){ steward, .process = -1,
				   .oom_kills = cgroup_hits(steward->with->cgroup).oom_kills,
				   .ended = ended, .context = context };
	timer_init(&worker->grace, steward->with->loop, on_grace_over, worker);
	peer_open(&worker->link, steward->with->loop, fd_take(&ours), &handlers, worker);
	return 0;
}

void worker_measure(const struct worker *worker, struct usage *usage)
{
	struct usage now = { usage->at_ms, .memory_peak = usage->memory_peak };
	struct proc_info own;

	if (!worker->pid || !proc_read(worker->pid, &own))
		return;
	shell_call_measure(worker->pid, &now);
	now.memory = MAX(now.memory - own.resident, 0);
	now.pids = MAX(now.pids - 1, 0);
	now.memory_peak = MAX(now.memory_peak, now.memory);
	*usage = now;
}
