/* The dashboard when idle and when it opens, and seeking in a recording. */
#include "session.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/model/run.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDLE_RUNS 100
#define IDLE_MS 10000
#define ENDED_RUNS 10000
#define RECORDED_BYTES 200000000
#define SEEKS 21

static bool use_state(const struct bench *bench, const char *name)
{
	scoped_free char *path = path_join(bench->home, name);

	return setenv("PADDOCK_HOME", path, 1) == 0;
}

static double cpu_while_idle(const char *command)
{
	scoped_session struct session session;
	double before = -1;

	if (!session_start(&session, command) || session_await(&session, "CPU", true) < 0)
		return -1;
	while (now_ms() - session.mark_ms < SECOND_MS + IDLE_MS && session_read(&session, 50))
		if (before < 0 && now_ms() - session.mark_ms >= SECOND_MS)
			before = session_cpu_ms(&session);
	return before < 0 ? -1 : session_cpu_ms(&session) - before;
}

static bool race_idle(const struct bench *bench)
{
	scoped_free char *start = xasprintf("sh\t-c\tfor n in $(seq %d); do \"$0\" run -d -T "
					    "--mode scratch sleep 200 || exit; done\t%s",
					    IDLE_RUNS, bench->paddock);
	scoped_free char *end = xasprintf("sh\t-c\t\"$0\" kill $(\"$0\" ls --json | jq -r .id)\t%s",
					  bench->paddock);
	bool done = use_state(bench, "idle") && time_command(start) >= 0 &&
		    race((struct race){ "CPU in 10 s, 100 idle runs; htop", 3,
					.ours = bench->paddock, .theirs = "htop",
					.turn = cpu_while_idle });

	return time_command(end) >= 0 && done;
}

/* One real run's record, in many folders. */
static bool make_ended_runs(const struct bench *bench)
{
	scoped_free char *command = xasprintf("%s\trun\t-T\ttrue", bench->paddock);
	scoped_strv struct strv ids = { 0 };
	struct error err;

	if (!use_state(bench, "ended") || time_command(command) < 0 ||
	    fs_list(AT_FDCWD, "../ended/runs", &ids) < 0)
		return false;

	scoped_free char *record = xasprintf("../ended/runs/%s/run.json", ids.items[0]);
	for (int i = 1; i < ENDED_RUNS; i++) {
		char id[RUN_ID_SIZE];

		run_id_make(id, 1700000000000 + i * MINUTE_MS, (uint32_t)i);

		scoped_free char *folder = xasprintf("../ended/runs/%s", id);
		scoped_free char *copy = path_join(folder, "run.json");
		if (mkdir(folder, 0700) < 0 || tree_copy(record, AT_FDCWD, copy, &err) < 0)
			return false;
	}
	return true;
}

static bool race_opening(const struct bench *bench)
{
	scoped_free char *ours = xasprintf("%d ended\t%s", ENDED_RUNS, bench->paddock);

	return make_ended_runs(bench) &&
	       race((struct race){ "opening, 10,000 ended; htop", 21, .ours = ours,
				   .theirs = "CPU\thtop", .turn = time_to_screen });
}

int load_print(const char *unused)
{
	(void)unused;
	for (int line = 0, total = 0; total < RECORDED_BYTES; line++)
		total += printf("line %08d \033[32mok\033[m compiling "
				"\033[1msrc/module%zu/file.c\033[m with the usual flags\n",
				line, bench_random(1000));
	return 0;
}

/* Says how long the first whole line on the screen took to become another. */
static double seek(struct session *session, char tenth)
{
	const char *line = strstr(buf_text(&session->screen), "\nline ");
	scoped_free char *before = line ? xstrndup(line, strlen("\nline 00000000")) : NULL;

	session_type(session, (char[]){ tenth, '\0' });
	return before ? session_await(session, before, false) : -1;
}

static bool measure_seeking(const struct bench *bench)
{
	scoped_free char *record = xasprintf(
		"sh\t-c\t\"$0\" wait $(\"$0\" run -d -t ./load --print)\t%s", bench->paddock);
	scoped_free char *replay = xasprintf("%s\treplay\t--from\t1h\tlast", bench->paddock);
	double times[SEEKS];

	if (!use_state(bench, "recorded") || time_command(record) < 0)
		return false;

	scoped_session struct session session;
	bool done = session_start(&session, replay) &&
		    session_await(&session, "\nline ", true) >= 0;
	for (int i = 0; done && i < SEEKS; i++) {
		times[i] = seek(&session, "7193852"[i % 7]);
		done = times[i] >= 0 && session_read(&session, 100);
	}
	if (done)
		printf("  a seek in a recording of 200 MB takes %.1f ms (at most %.1f)\n",
		       percentile(times, SEEKS, 50), percentile(times, SEEKS, 99));
	return done;
}

bool bench_dashboard(const struct bench *bench)
{
	race_heading("dashboard", "peer");
	return race_idle(bench) && race_opening(bench) && measure_seeking(bench) &&
	       unsetenv("PADDOCK_HOME") == 0;
}
