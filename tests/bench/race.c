#include "bench.h"

#include "paddock/base/fs.h"
#include "paddock/base/mem.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

double percentile(double *values, int count, int percent)
{
	qsort(values, (size_t)count, sizeof(double), by_value);
	return values[MAX(MIN(count * percent / 100, count - 1), 0)];
}

size_t bench_random(size_t bound)
{
	static unsigned short seed[3] = { 1, 2, 3 };

	return (size_t)nrand48(seed) % bound;
}

/* Output goes to a file, since some programs do less when they see /dev/null. */
double time_command(const char *command)
{
	const char *complaints = getenv("PADDOCK_RUN") ? "/tmp/complaints" : "../complaints";
	scoped_strv struct strv argv = { 0 };
	posix_spawn_file_actions_t actions;
	int status = -1;
	pid_t pid;

	strv_split(&argv, command, "\t");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO,
					 getenv("PADDOCK_RUN") ? "/tmp/printed" : "../printed",
					 O_WRONLY | O_CREAT | O_TRUNC, 0600);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, complaints,
					 O_WRONLY | O_CREAT | O_TRUNC, 0600);

	double start = now_ms();
	if (posix_spawnp(&pid, argv.items[0], &actions, NULL, argv.items, environ) == 0)
		waitpid(pid, &status, 0);

	double taken = now_ms() - start;
	posix_spawn_file_actions_destroy(&actions);
	if (status == 0)
		return taken;

	scoped_free char *said = fs_read(AT_FDCWD, complaints, 65536);
	fprintf(stderr, "%sbench: %s failed, or is not installed\n", said ? said : "",
		argv.items[0]);
	return -1;
}

bool show_command(const char *command)
{
	scoped_strv struct strv argv = { 0 };
	int status = -1;
	pid_t pid;

	strv_split(&argv, command, "\t");
	return posix_spawn(&pid, argv.items[0], NULL, NULL, argv.items, environ) == 0 &&
	       waitpid(pid, &status, 0) == pid && status == 0;
}

void race_heading(const char *title, const char *peer)
{
	printf("\n%-34s %6s %9s %9s %9s %9s %7s\n", title, "rounds", "paddock", "p90", peer, "p90",
	       "ratio");
}

void race_report(const char *title, int rounds, double *ours, double *theirs)
{
	printf("  %-32s %6d %9.2f %9.2f %9.2f %9.2f %7.3f\n", title, rounds,
	       percentile(ours, rounds, 50), percentile(ours, rounds, 90),
	       percentile(theirs, rounds, 50), percentile(theirs, rounds, 90),
	       percentile(ours, rounds, 50) / percentile(theirs, rounds, 50));
}

bool race(struct race race)
{
	scoped_free double *all = xcalloc((size_t)race.rounds * 2, sizeof(double));
	double *times[] = { all, all + race.rounds };

	for (int turn = -2 * CLAMP(race.rounds / 10, 1, 10); turn < race.rounds * 2; turn++) {
		int who = (turn ^ turn >> 1) & 1;

		poll(NULL, 0, race.gap_ms);

		double taken = (race.turn ? race.turn : time_command)(who ? race.theirs :
									    race.ours);
		if (taken < 0)
			return false;
		if (turn >= 0)
			times[who][turn / 2] = taken;
	}
	race_report(race.title, race.rounds, times[0], times[1]);
	return true;
}
