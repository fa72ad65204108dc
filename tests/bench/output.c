/* 200 MB of a compiler's output: on pipes beside tee, and on a pty beside tmux. */

#include "session.h"

#include <stdio.h>
#include <unistd.h>

#define KEYS_MAX 1000

static double key_times[KEYS_MAX];
static int key_count;

static double flood_dashboard(const char *paddock)
{
	scoped_free char *start = xasprintf("%s\trun\t-d\t-t\t--rm\tcat\tprinted", paddock);
	scoped_session struct session session;

	if (!session_start(&session, paddock) || session_await(&session, "0 live", true) < 0)
		return -1;

	double started_ms = now_ms();
	if (time_command(start) < 0 || session_await(&session, "1 live", true) < 0)
		return -1;
	while (!strstr(buf_text(&session.screen), "0 live")) {
		if (!session_read(&session, 20))
			return -1;
		if (now_ms() - session.mark_ms > 100 && key_count < KEYS_MAX &&
		    (key_times[key_count++] = time_a_key(&session)) < 0)
			return -1;
	}
	return now_ms() - started_ms;
}

static double flood(const char *contender)
{
	return str_after(contender, "all of it") ? time_to_screen(contender) :
						   flood_dashboard(contender);
}

bool bench_output(const struct bench *bench)
{
	scoped_free char *piped = xasprintf(
		"sh\t-c\t\"$0\" run -T --rm cat printed | cat >/dev/null\t%s", bench->paddock);
	const char *tee = "sh\t-c\tcat printed | tee ../copy | cat >/dev/null; rm ../copy";
	const char *tmux = "all of it\ttmux\t-S\t../tmux\t-f\t/dev/null\tnew\tcat printed; echo "
			   "all of it; sleep 1";

	race_heading("200 MB of output", "peer");

	bool is_done = time_command("sh\t-c\t./load --print >printed") >= 0 &&
		       race((struct race){ "on pipes, recorded; tee", 21, .ours = piped,
					   .theirs = tee }) &&
		       race((struct race){ "on a pty, watched; tmux", 3, 1200, bench->paddock, tmux,
					   flood });
	if (is_done)
		printf("  meanwhile %d keys took %.1f ms (at most %.1f)\n", key_count,
		       percentile(key_times, key_count, 50), percentile(key_times, key_count, 100));
	return unlink("printed") == 0 && is_done;
}
