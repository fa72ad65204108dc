/*
 * Times the launch of /bin/true by Paddock and by bubblewrap, from spawn to exit. The two take
 * turns, in an order that alternates, so that each meets the other's aftermath equally often.
 */
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/user.h"

#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WARM_UP 10
#define RENAMES 1000

enum { PADDOCK, BWRAP, CONTENDERS };

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Returns a negative time if the command fails. */
static double time_command(const struct strv *argv)
{
	double start = now_ms();
	int status = -1;
	pid_t pid;

	if (posix_spawnp(&pid, argv->items[0], NULL, NULL, argv->items, environ) == 0)
		waitpid(pid, &status, 0);
	if (status != 0)
		fprintf(stderr, "bench: %s failed, or is not installed\n", argv->items[0]);
	return status == 0 ? now_ms() - start : -1;
}

static int by_value(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static bool compare(const char *title, const struct strv commands[CONTENDERS], int rounds,
		    int gap_ms)
{
	scoped_free double *all = xcalloc((size_t)rounds * CONTENDERS, sizeof(double));
	double *times[CONTENDERS] = { all, all + rounds };

	for (int turn = -WARM_UP * CONTENDERS; turn < rounds * CONTENDERS; turn++) {
		int who = (turn ^ turn >> 1) & 1;

		poll(NULL, 0, gap_ms);

		double taken = time_command(&commands[who]);
		if (taken < 0)
			return false;
		if (turn >= 0)
			times[who][turn / CONTENDERS] = taken;
	}
	printf("%-14s %6d", title, rounds);
	for (int who = 0; who < CONTENDERS; who++) {
		qsort(times[who], (size_t)rounds, sizeof(double), by_value);
		printf(" %8.2f %7.2f", times[who][rounds / 2], times[who][rounds * 9 / 10]);
	}
	printf(" %7.2f\n", times[PADDOCK][rounds / 2] / times[BWRAP][rounds / 2]);
	return fflush(stdout) == 0;
}

/* As in a small project: 8 folders of 4, with 8 files in each. */
static bool fill_workspace(const char *workspace)
{
	struct error err;

	for (int i = 0; i < 8 * 4 * 8; i++) {
		scoped_free char *folder = xasprintf("%s/part-%d/piece-%d", workspace, i / 32,
						     i / 8 % 4);
		scoped_free char *file = xasprintf("%s/file-%d.c", folder, i % 8);

		if (fs_make_folders(folder, &err) < 0 ||
		    fs_replace(AT_FDCWD, file, "", 0, &err) < 0)
			return false;
	}
	return true;
}

/* A home and a state folder of its own, and a git repository as the workspace. */
static bool make_setting(const char *folder, const char *workspace)
{
	static const char identity[] = "[user]\n\tname = Bench\n\temail = bench@example.org\n";
	scoped_free char *settings = path_join(folder, ".gitconfig");
	scoped_strv struct strv init = { 0 };
	struct error err;

	strv_split(&init, "git init -q -b main", " ");
	return (setenv("HOME", folder, 1) | setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1) |
		unsetenv("PADDOCK_HOME") | unsetenv("XDG_STATE_HOME") |
		unsetenv("XDG_CONFIG_HOME")) == 0 &&
	       freopen("/dev/null", "r", stdin) &&
	       fs_replace(AT_FDCWD, settings, identity, strlen(identity), &err) == 0 &&
	       fill_workspace(workspace) && chdir(workspace) == 0 && time_command(&init) >= 0;
}

static int rename_often(void)
{
	for (int i = 0; i < RENAMES / 2; i++)
		if (rename("part-0", "moved") < 0 || rename("moved", "part-0") < 0)
			return 1;
	return 0;
}

/* In a git repository, each rename() of a run waits for its keeper to look at it. */
static bool compare_renames(struct strv commands[CONTENDERS])
{
	struct error err;
	scoped_free char *self = own_program(&err);

	/* Into the workspace, which is all that both are sure to see. */
	if (!self || tree_copy(self, AT_FDCWD, "renamer", &err) < 0)
		return false;
	for (int who = 0; who < CONTENDERS; who++) {
		str_replace(&commands[who].items[commands[who].count - 1], "./renamer");
		strv_push(&commands[who], "--rename");
	}
	return compare("1000 renames", commands, 30, 0);
}

static bool measure(const char *paddock, const char *folder)
{
	scoped_free char *workspace = path_join(folder, "shop");
	struct strv commands[CONTENDERS] = { 0 };

	strv_push(&commands[PADDOCK], paddock);
	strv_split(&commands[PADDOCK], "run -T /bin/true", " ");
	strv_split(&commands[BWRAP],
		   "bwrap --unshare-all --die-with-parent --new-session --ro-bind / / --proc /proc "
		   "--dev /dev --tmpfs /tmp --bind",
		   " ");
	strv_push(&commands[BWRAP], workspace);
	strv_push(&commands[BWRAP], workspace);
	strv_push(&commands[BWRAP], "/bin/true");

	printf("Launch of /bin/true, in ms, as uid %u\n", geteuid());
	printf("%-14s %6s %8s %7s %8s %7s %7s\n", "", "rounds", "paddock", "p90", "bwrap", "p90",
	       "ratio");
	fflush(stdout);

	bool done = make_setting(folder, workspace) && compare("back to back", commands, 500, 0) &&
		    compare("100 ms apart", commands, 100, 100) && compare_renames(commands);
	strv_free(&commands[PADDOCK]);
	strv_free(&commands[BWRAP]);
	return done;
}

int main(int argc, char **argv)
{
	if (argc == 2 && str_eq(argv[1], "--rename"))
		return rename_often();

	/* Here and not in /tmp, which is often in memory, as no real workspace or state folder is.
	 */
	char name[] = "bench-XXXXXX";
	scoped_free char *folder = argc == 2 && argv[1][0] == '/' && mkdtemp(name) ?
					   realpath(name, NULL) :
					   NULL;
	struct error err;

	if (!folder) {
		fputs("usage: launch /path/to/paddock, in a folder that you can write\n", stderr);
		return 2;
	}

	bool done = measure(argv[1], folder);
	return tree_remove(AT_FDCWD, folder, &err) < 0 || !done;
}
