/* The CPU that a project's own tests take in a run, beside that outside. */
#include "bench.h"

#include "paddock/base/fs.h"

#include <stdio.h>
#include <unistd.h>

/* Of the whole machine, so that the keeper and the kernel's own threads count too. */
static double busy_ms(void)
{
	enum { IDLE = 4, WAITING, STOLEN = 8 };
	scoped_free char *line = fs_read_line(AT_FDCWD, "/proc/stat");
	scoped_strv struct strv ticks = { 0 };
	double sum = 0;

	strv_split(&ticks, line, " ");
	for (size_t i = 1; i < STOLEN; i++)
		sum += i == IDLE || i == WAITING ? 0 : strtod(ticks.items[i], NULL);
	return sum * 1000 / (double)sysconf(_SC_CLK_TCK);
}

static double take_cpu(const char *command)
{
	double before = busy_ms();

	return time_command(command) < 0 ? -1 : busy_ms() - before;
}

bool bench_suite(const struct bench *bench)
{
	if (!bench->suite_folder || !bench->suite)
		return puts("\nSUITE='a command' SUITE_FOLDER=/its/project measures that project's "
			    "tests.") >= 0;

	scoped_free char *bare = xasprintf("env\t-C\t%s\tsh\t-c\t%s", bench->suite_folder,
					   bench->suite);
	scoped_free char *ours = xasprintf("env\t-C\t%s\t%s\trun\t-T\tsh\t-c\t%s",
					   bench->suite_folder, bench->paddock, bench->suite);

	race_heading("a project's tests", "bare");
	return race((struct race){ "CPU of the whole machine", 3, 0, ours, bare, take_cpu });
}
