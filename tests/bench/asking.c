/* From a request to the screen, and from the key that allows it to the command's first act. */

#include "session.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fd.h"

#define ROUNDS 21
#define CARD_WAKES_MS 500

/* Each line on the first pipe has the run ask; the host's command then writes to the second. */
#define ASKER "while read -r line; do paddock host cp /etc/passwd \"$PWD/started\"; done <>go"

static bool rest(struct session *session, int rest_ms)
{
	for (double until_ms = now_ms() + rest_ms; now_ms() < until_ms;)
		if (!session_read(session, 10))
			return false;
	return true;
}

static bool ask_once(struct session *session, double *shown_ms, double *started_ms)
{
	scoped_fd int go = open("go", O_WRONLY | O_CLOEXEC);
	scoped_fd int started = open("started", O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	session->mark_ms = now_ms();
	if (fd_write_all(go, "\n", 1) < 0 ||
	    (*shown_ms = session_await(session, "1 WAITING", true)) < 0)
		return false;
	session_type(session, "a");
	if (!rest(session, CARD_WAKES_MS))
		return false;
	session_type(session, "y");
	rest(session, CARD_WAKES_MS);
	session_type(session, "\r");
	if (poll(&(struct pollfd){ started, .events = POLLIN }, 1, 10000) != 1)
		return false;
	*started_ms = now_ms() - session->mark_ms;
	return session_await(session, "1 WAITING", false) >= 0 && rest(session, 200);
}

bool bench_asking(const struct bench *bench)
{
	scoped_free char *start =
		xasprintf("%s\trun\t-d\t-T\t--rm\t--name\tasker\t--timeout\t5m\tsh\t-c\t" ASKER,
			  bench->paddock);
	scoped_free char *end = xasprintf("%s\tkill\tasker", bench->paddock);
	double shown[ROUNDS], started[ROUNDS];
	scoped_session struct session session;
	bool is_done = session_start(&session, bench->paddock) && mkfifo("go", 0600) == 0 &&
		       mkfifo("started", 0600) == 0 && time_command(start) >= 0 &&
		       session_await(&session, "1 live", true) >= 0;

	for (int i = 0; is_done && i < ROUNDS; i++)
		is_done = ask_once(&session, &shown[i], &started[i]);
	if (is_done)
		printf("\na host command, %d times\n  from starting \"paddock host\" to the "
		       "screen: %.1f ms (p90 %.1f)\n"
		       "  from the key to the command, with the journal synced: %.1f ms (p90 "
		       "%.1f)\n",
		       ROUNDS, percentile(shown, ROUNDS, 50), percentile(shown, ROUNDS, 90),
		       percentile(started, ROUNDS, 50), percentile(started, ROUNDS, 90));
	return time_command(end) >= 0 && unlink("go") == 0 && unlink("started") == 0 && is_done;
}
