#include "paddock/wire/subreaper.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/proc.h"
#include "paddock/base/units.h"

static bool reap(struct subreaper *subreaper)
{
	pid_t pid;

	for (int status; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
		if (pid != subreaper->command)
			continue;
		if (!WIFSTOPPED(status)) {
			subreaper->status = status;
			return true;
		}
		if (subreaper->reports_stops)
			message_post(subreaper->keeper, message_new(MSG_SUSPENDED));
	}
	return pid < 0 && subreaper->command == AWAIT_ALL;
}

int subreaper_await(struct subreaper *subreaper, struct error *err)
{
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);

	scoped_fd int ended = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
	struct pollfd events[] = { { subreaper->keeper, POLLIN, 0 }, { ended, POLLIN, 0 } };
	while (!reap(subreaper)) {
		scoped_message struct message order = { 0 };
		struct signalfd_siginfo info;

		if (ended < 0 || (poll(events, ARRAY_LEN(events), -1) < 0 && errno != EINTR))
			return error_errno(err, "cannot wait for the command");
		while (read(ended, &info, sizeof(info)) > 0)
			;
		if (!events[0].revents)
			continue;
		if (message_receive(subreaper->keeper, &order, err) < 0)
			return -1;
		subreaper->obey(subreaper, &order);
	}
	return 0;
}

struct newcomers {
	pid_t command, after;
	int number;
};

static void signal_one(void *context, const struct proc_info *info)
{
	kill(info->pid, ((const struct newcomers *)context)->number);
}

/* What an older child starts, as a server its workers, is spared with it. */
static void signal_if_new(void *context, const struct proc_info *info)
{
	const struct newcomers *newcomers = context;

	if (info->pid <= newcomers->after ||
	    (info->parent != newcomers->command && info->parent != getpid()))
		return;
	proc_walk(info->pid, signal_one, context);
	signal_one(context, info);
}

void subreaper_pass_signal(struct subreaper *subreaper, struct message *order)
{
	int number = (int)json_get_int(order->body, "number", SIGKILL);
	pid_t after = (pid_t)json_get_int(order->body, "afterPid", 0);

	if (json_get_bool(order->body, "all")) {
		proc_signal_descendants(number);
		proc_signal_descendants(SIGCONT);
	} else if (after > subreaper->command) {
		proc_walk(getpid(), signal_if_new,
			  &(struct newcomers){ subreaper->command, after, number });
		kill(subreaper->command, number);
	} else if (kill(-subreaper->command, number) < 0) {
		kill(subreaper->command, number);
	}
}

json_object *subreaper_report(const struct subreaper *subreaper)
{
	json_object *report = message_new(MSG_EXITED);
	struct rusage used;

	getrusage(RUSAGE_CHILDREN, &used);
	json_set_int(report, "status", subreaper->status);
	json_set_int(report, "cpuUs",
		     (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * INT64_C(1000000) +
			     used.ru_utime.tv_usec + used.ru_stime.tv_usec);
	json_set_int(report, "largest", used.ru_maxrss * KIB);
	return report;
}
