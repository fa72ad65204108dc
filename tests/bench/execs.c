/* What the exec gate costs, launch included, beside the same work with no sandbox. */
#include "bench.h"

#include "paddock/base/fs.h"
#include "paddock/base/mem.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXECS 1000
#define COMPILES 5

int load_execs(const char *unused)
{
	char program[] = "/bin/true";
	int status = 0;
	pid_t pid;

	(void)unused;
	for (int i = 0; i < EXECS && status == 0; i++)
		if (posix_spawn(&pid, program, NULL, NULL, (char *[]){ program, NULL }, environ) !=
			    0 ||
		    waitpid(pid, &status, 0) < 0)
			return 1;
	return status != 0;
}

static char *in_a_run(const struct bench *bench, const char *command)
{
	return xasprintf("%s\trun\t-T\t%s", bench->paddock, command);
}

/* The commands that build it all again: one for each module, and one that links. */
static void list_steps(struct strv *steps)
{
	long cores = sysconf(_SC_NPROCESSORS_ONLN);
	scoped_strv struct strv modules = { 0 };

	fs_list_folders(AT_FDCWD, "compiled/src", &modules);
	for (size_t i = 0; i < modules.count; i++)
		strv_adopt(steps,
			   xasprintf("sh\t-ec\tcd compiled; set -- $(find src/%s -name '*.o'); "
				     "[ $# = 0 ] || { rm \"$@\"; make -s -j %ld \"$@\"; }",
				     modules.items[i], cores));
	strv_push(steps, "sh\t-ec\tcd compiled; rm paddock libpaddock.a; make -s paddock");
}

/*
 * A machine's speed drifts more during a whole build than a sandbox costs, so the turns are taken
 * step by step. A second bare build shows how much of the drift is left.
 */
static bool race_compiles(const struct bench *bench)
{
	enum { SANDBOXED, BARE, BARE_AGAIN, CONTENDERS };
	double totals[CONTENDERS][COMPILES] = { 0 };
	scoped_strv struct strv steps = { 0 };

	list_steps(&steps);
	for (size_t at = 0; at < COMPILES * steps.count; at++) {
		const char *bare = steps.items[at % steps.count];
		scoped_free char *ours = in_a_run(bench, bare);
		size_t first = bench_random(CONTENDERS);

		for (size_t turn = 0; turn < CONTENDERS; turn++) {
			size_t who = (first + turn) % CONTENDERS;
			double taken = time_command(who == SANDBOXED ? ours : bare);

			if (taken < 0)
				return false;
			totals[who][at / steps.count] += taken;
		}
	}
	race_report("compiling Paddock", COMPILES, totals[SANDBOXED], totals[BARE]);
	race_report("the same, both bare", COMPILES, totals[BARE_AGAIN], totals[BARE]);
	return true;
}

bool bench_execs(const struct bench *bench)
{
	static const char execs[] = "./load\t--execs";
	scoped_free char *ours = in_a_run(bench, execs);

	race_heading("execs", "bare");
	return race((struct race){ "1,000 of /bin/true", 21, .ours = ours, .theirs = execs });
}

bool bench_compiles(const struct bench *bench)
{
	scoped_free char *build = xasprintf(
		"sh\t-c\tmkdir compiled && cd compiled && tar -xzf \"$0\" --strip-components=1 && "
		"./configure --quiet && make -s -j \"$(nproc)\" paddock\t%s",
		bench->archive);

	race_heading("a build", "bare");
	return time_command(build) >= 0 && race_compiles(bench) &&
	       time_command("rm\t-r\tcompiled") >= 0;
}
