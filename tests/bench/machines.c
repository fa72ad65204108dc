/* One dashboard for ten machines with fifty idle runs each. All are on this one, behind a command
 * that counts their bytes. */
#include "bench.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/proc.h"
#include "session.h"

#define MACHINES 10
#define RUNS_EACH 50
#define SETTLE_MS 12000
#define WATCH_MS 20000
#define KEYS 41
#define REQUESTS 21

/* In each, $0 is Paddock, and the folders lie beside the workspace. */
#define EACH_MACHINE "top=$(realpath ..); for m in $(seq %d); do "
#define START                                                                                      \
	EACH_MACHINE "\"$0\" machine add m$m --program $0 -- sh -c 'tee -a $0.bytes | "            \
		     "PADDOCK_HOME=$0 \"$@\" "                                                     \
		     "| tee -a $0.bytes' $top/m$m && "                                             \
		     "for n in $(seq %d); do PADDOCK_HOME=$top/m$m \"$0\" run -d -T --rm --mode "  \
		     "scratch sleep 300 2>/dev/null || exit; done; done"
#define END                                                                                        \
	EACH_MACHINE "\"$0\" machine rm m$m; export PADDOCK_HOME=$top/m$m; \"$0\" ls --json | jq " \
		     "-r .id | xargs -r \"$0\" kill; done"

static double count_bytes(void)
{
	double sum = 0;
	struct stat info;

	for (int i = 1; i <= MACHINES; i++) {
		scoped_free char *path = xasprintf("../m%d.bytes", i);

		sum += stat(path, &info) < 0 ? 0 : (double)info.st_size;
	}
	return sum;
}

static void add_courier(void *context, const struct proc_info *info)
{
	if (str_eq(info->name, "paddock-courier"))
		*(double *)context += (double)info->cpu_us / 1000;
}

static double count_cpu_ms(const struct session *session)
{
	double sum = session_cpu_ms(session);

	proc_walk(getpid(), add_courier, &sum);
	return sum;
}

static bool rest(struct session *session, double for_ms)
{
	for (double started_ms = now_ms(); now_ms() - started_ms < for_ms;)
		if (!session_read(session, 20))
			return false;
	return true;
}

/* Each line on a pipe has a run there ask, as in asking.c. */
static bool time_requests(const struct bench *bench, struct session *session, double *times)
{
	scoped_free char *asker = xasprintf(
		"env\tPADDOCK_HOME=../m1\t%s\trun\t-d\t-T\t--rm\t--timeout\t5m\tsh\t-c\twhile read "
		"-r line; do paddock host true; done <>go",
		bench->paddock);
	scoped_free char *denying = xasprintf("sh\t-c\texport PADDOCK_HOME=../m1; \"$0\" deny "
					      "$(\"$0\" requests --json | jq -r .id)\t%s",
					      bench->paddock);
	bool is_done = mkfifo("go", 0600) == 0 && time_command(asker) >= 0 &&
		       session_await(session, "501 live", true) >= 0;

	for (int i = 0; is_done && i < REQUESTS; i++) {
		session->mark_ms = now_ms();
		is_done = fs_write(AT_FDCWD, "go", "\n") == 0 &&
			  (times[i] = session_await(session, "1 WAITING", true)) >= 0 &&
			  time_command(denying) >= 0 &&
			  session_await(session, "WAITING", false) >= 0 && rest(session, 200);
	}
	return unlink("go") == 0 && is_done;
}

static bool measure(const struct bench *bench)
{
	scoped_session struct session session;
	double keys[KEYS], requests[REQUESTS];
	double opened_ms = session_start(&session, bench->paddock) ?
				   session_await(&session, "500 live", true) :
				   -1;

	if (opened_ms < 0 || !rest(&session, SETTLE_MS))
		return false;

	double cpu_ms = count_cpu_ms(&session), bytes = count_bytes();
	if (!rest(&session, WATCH_MS))
		return false;
	printf("  all are shown after %.0f ms; idle, the dashboard and its couriers use %.1f%% of "
	       "a core, and a machine %.0f bytes a second\n",
	       opened_ms, 100 * (count_cpu_ms(&session) - cpu_ms) / WATCH_MS,
	       (count_bytes() - bytes) / MACHINES / (WATCH_MS / 1000.0));
	for (int i = 0; i < KEYS; i++)
		if (!rest(&session, 100) || (keys[i] = time_a_key(&session)) < 0)
			return false;
	if (!time_requests(bench, &session, requests))
		return false;
	printf("  a key takes %.1f ms (at most %.1f), and a request is on the screen after %.1f ms "
	       "(at most %.1f)\n",
	       percentile(keys, KEYS, 50), percentile(keys, KEYS, 100),
	       percentile(requests, REQUESTS, 50), percentile(requests, REQUESTS, 100));
	return true;
}

bool bench_machines(const struct bench *bench)
{
	scoped_free char *start = xasprintf("sh\t-c\t" START "\t%s", MACHINES, RUNS_EACH,
					    bench->paddock);
	scoped_free char *end = xasprintf("sh\t-c\t" END "\t%s", MACHINES, bench->paddock);

	puts("\n10 machines with 50 runs each");

	bool is_done = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && time_command(start) >= 0 &&
		       measure(bench);
	time_command(end);
	proc_kill_descendants();
	prctl(PR_SET_CHILD_SUBREAPER, 0);
	return is_done;
}
