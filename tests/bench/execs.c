/* What the exec gate costs, launch included, beside the same work with no sandbox. */
#include "bench.h"

#include "paddock/base/mem.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXECS 1000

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

static bool race_bare(const struct bench *bench, const char *title, int rounds, const char *command)
{
	scoped_free char *ours = xasprintf("%s\trun\t-T\t%s", bench->paddock, command);

	return race((struct race){ title, rounds, .ours = ours, .theirs = command });
}

bool bench_execs(const struct bench *bench)
{
	scoped_free char *configure = xasprintf(
		"sh\t-c\tmkdir compiled && cd compiled && tar -xzf \"$0\" --strip-components=1 && "
		"./configure --quiet\t%s",
		bench->archive);
	scoped_free char *compile =
		xasprintf("sh\t-c\tcd compiled && make -s clean && make -s -j %ld paddock",
			  sysconf(_SC_NPROCESSORS_ONLN));

	race_heading("execs", "bare");
	return race_bare(bench, "1,000 of /bin/true", 21, "./load\t--execs") &&
	       time_command(configure) >= 0 && race_bare(bench, "compiling Paddock", 3, compile) &&
	       time_command("rm\t-r\tcompiled") >= 0;
}
