/* An apply and a rewind of many files, beside git's checkout of as many. */
#include "bench.h"

#include "paddock/base/mem.h"

#include <unistd.h>

#define FILES 20000
#define CHECKOUT "git\tcheckout\t-q\t--\t."

int load_all_changed(const char *unused)
{
	(void)unused;
	for (size_t i = 0; i < FILES; i++)
		if (!repository_append(".", i))
			return 1;
	return 0;
}

static const struct bench *setting;

/* A contender is git's command, or the mode of a run and Paddock's command for it. */
static double change_all_then(const char *contender)
{
	bool is_git = str_eq(contender, CHECKOUT), is_apply = str_eq(contender, "apply");
	scoped_free char *run = xasprintf("%s\trun\t-T\t--mode\t%s\t--read\t%s\t%s\t--all-changed",
					  setting->paddock, is_apply ? "review" : "live",
					  setting->self, setting->self);
	scoped_free char *command = xasprintf("%s\t%s\tlast", setting->paddock, contender);

	if (is_git ? load_all_changed(NULL) != 0 : time_command(run) < 0)
		return -1;
	sync();
	return time_command(is_git ? CHECKOUT : command);
}

bool bench_many(const struct bench *bench)
{
	setting = bench;
	race_heading("20,000 changed files", "checkout");
	return repository_make("../many", FILES) && chdir("../many") == 0 &&
	       race((struct race){ "rewind", 3, 0, "rewind", CHECKOUT, change_all_then }) &&
	       race((struct race){ "apply", 3, 0, "apply", CHECKOUT, change_all_then }) &&
	       chdir(bench->workspace) == 0;
}
