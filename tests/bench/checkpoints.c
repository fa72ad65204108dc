/* Checkpoints and diffs in a large repository, beside what git takes to look at it. */
#include "bench.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define STATUS "git\tstatus\t--porcelain"
#define CHANGES 5
#define EDITS 1000
#define DIFFED_FILES 20000

static double change_then(const char *contender)
{
	for (int i = 0; i < CHANGES; i++)
		if (!repository_append(".", bench_random(LARGE_FILES)))
			return -1;
	if (str_eq(contender, STATUS))
		return time_command(contender);

	double before = hook_call(HOOK_COMMAND);
	if (str_eq(contender, HOOK_COMMAND) || before < 0)
		return before;
	if (!repository_append(".", bench_random(LARGE_FILES)))
		return -1;

	double after = hook_report();
	return after < 0 ? after : before + after;
}

int load_checkpoints(const char *unused)
{
	(void)unused;
	/* In this order, since the second leaves its calls open, and then no look follows one. */
	return hook_report() < 0 ||
	       !race((struct race){ "a call's checkpoint and last look", 40, 0, "both", STATUS,
				    change_then }) ||
	       !race((struct race){ "a checkpoint after 5 changes", 40, 0, HOOK_COMMAND, STATUS,
				    change_then });
}

int load_edits(const char *unused)
{
	(void)unused;
	for (int i = 0; i < EDITS; i++)
		if (!repository_append(".", bench_random(LARGE_FILES)) ||
		    hook_call(HOOK_COMMAND) < 0)
			return 1;
	return 0;
}

int load_changes(const char *unused)
{
	(void)unused;
	for (size_t i = 0; i < DIFFED_FILES; i++)
		if (!repository_append(".", i * (LARGE_FILES / DIFFED_FILES)))
			return 1;
	return 0;
}

static bool run_load(const struct bench *bench, const char *mode, const char *load)
{
	scoped_free char *command =
		xasprintf("%s\trun\t-T\t--name\t%s-%s\t--mode\t%s\t--read\t%s\t%s\t--%s",
			  bench->paddock, load, mode, mode, bench->self, bench->self, load);

	return show_command(command);
}

#define STORES "../.local/state/paddock/checkpoints"

/* What its files take on disk. */
static double store_megabytes(void)
{
	double bytes = 0;

	if (fs_exists(AT_FDCWD, STORES) && time_command("du\t-sB1\t" STORES) >= 0) {
		scoped_free char *line = fs_read_line(AT_FDCWD, "../printed");

		bytes = strtod(line, NULL);
	}
	return bytes / 1e6;
}

static bool measure_first(const char *launch)
{
	double before = store_megabytes(), taken = time_command(launch);

	printf("  %-32s %6d %9.0f %39.1f MB\n", "the very first checkpoint", 1, taken,
	       store_megabytes() - before);
	return taken >= 0;
}

static bool measure_room(const struct bench *bench)
{
	double before = store_megabytes();

	if (!run_load(bench, "live", "edits"))
		return false;
	printf("  %-32s %6d %49.1f MB\n", "checkpoints of one-line edits", EDITS,
	       store_megabytes() - before);
	return true;
}

static bool race_diffs(const struct bench *bench)
{
	static const char *const modes[] = { "worktree", "review", "live" };

	race_heading("diff of 20,000 of those files", "git diff");
	for (size_t i = 0; i < ARRAY_LEN(modes); i++)
		if (!run_load(bench, modes[i], "changes"))
			return false;
	for (size_t i = 0; i < ARRAY_LEN(modes); i++) {
		scoped_free char *title = xasprintf("in %s mode", modes[i]);
		scoped_free char *diff = xasprintf("%s\tdiff\tchanges-%s", bench->paddock,
						   modes[i]);

		if (!race((struct race){ title, 10, 0, diff, .theirs = "git\tdiff" }))
			return false;
	}
	return true;
}

static bool reset(void)
{
	return time_command("sh\t-ec\tgit reset -q --hard; sleep 1; git status; sync") >= 0;
}

static bool measure(const struct bench *bench)
{
	scoped_free char *launch = xasprintf("%s\trun\t-T\t/bin/true", bench->paddock);
	scoped_free char *wrapped = bwrap_command(bench, STATUS);

	race_heading("checkpoints, on 100,000 files", "git status");
	return reset() && measure_first(launch) &&
	       race((struct race){ "run true, beside it under bwrap", 40, 0, launch,
				   .theirs = wrapped }) &&
	       run_load(bench, "live", "checkpoints") && measure_room(bench) && reset() &&
	       race_diffs(bench) && reset();
}

bool bench_checkpoints(const struct bench *bench)
{
	scoped_free char *top = path_join(bench->home, "large");
	struct bench large = *bench;

	large.workspace = top;
	return repository_make(top, LARGE_FILES) && chdir(top) == 0 && measure(&large) &&
	       chdir(bench->workspace) == 0;
}
