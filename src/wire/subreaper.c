#include "paddock/wire/subreaper.h"

#include "paddock/base/fd.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static bool reap(pid_t command, int *status)
{
	for (pid_t pid; (pid = waitpid(-1, status, WNOHANG | __WALL)) > 0;)
		if (pid == command)
			return true;
	return false;
}

int subreaper_await(int keeper, pid_t command, subreaper_order_fn *on_order, int *status,
		    struct error *err)
{
	sigset_t children;

	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);

	scoped_fd int ended = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
	struct pollfd events[] = { { keeper, POLLIN, 0 }, { ended, POLLIN, 0 } };

	while (!reap(command, status)) {
		scoped_message struct message order = { 0 };
		struct signalfd_siginfo info;

		if (ended < 0 || (poll(events, ARRAY_LEN(events), -1) < 0 && errno != EINTR))
			return error_errno(err, "cannot wait for the command");
		while (read(ended, &info, sizeof(info)) > 0)
			;
		if (!events[0].revents)
			continue;
		if (message_expect(keeper, MSG_SIGNAL, &order, err) < 0)
			return -1;
		on_order(command, order.body);
	}
	return 0;
}
