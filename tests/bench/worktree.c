/* A worktree run in a very large repository, beside git's own checkout of one. */
#include "bench.h"

#include <stdio.h>

#include "paddock/base/mem.h"

#define FILES 200000

static double add_worktree(void)
{
	static int count;
	scoped_free char *command =
		xasprintf("git\t-C\t../huge\tworktree\tadd\t-q\t--detach\t../huge-%d", count++);

	return time_command(command);
}

/* Each turn starts with the disk at rest. */
static double take_turn(const char *contender)
{
	if (time_command("sync") < 0)
		return -1;
	return *contender ? time_command(contender) : add_worktree();
}

static double take_turn_after_commit(const char *contender)
{
	for (int i = 0; *contender && i < 10; i++)
		if (!repository_append("../huge", bench_random(FILES)))
			return -1;
	if (*contender && time_command("git\t-C\t../huge\t-c\tgc.auto=0\tcommit\t-qam\tMore") < 0)
		return -1;
	return take_turn(contender);
}

bool bench_worktree(const struct bench *bench)
{
	scoped_free char *ours = xasprintf("%s\trun\t-d\t-C\t../huge\t--mode\tworktree\t/bin/true",
					   bench->paddock);
	double first = repository_make("../huge", FILES) ? take_turn(ours) : -1;

	if (first < 0)
		return false;
	race_heading("a worktree of 200,000 files", "git");
	printf("  %-32s %6d %9.2f\n", "the repository's first", 1, first);
	return race((struct race){ "a later one", 3, 1000, ours, "", take_turn }) &&
	       race((struct race){ "after a commit to 10 files", 3, 1000, ours, "",
				   take_turn_after_commit });
}
