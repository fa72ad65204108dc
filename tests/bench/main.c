/* Runs the benchmarks that are named, or all. */
#include "bench.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/user.h"

#include <stdio.h>
#include <unistd.h>

static const struct {
	const char *name;
	bool (*measure)(const struct bench *bench);
} benchmarks[] = {
	{ "launch", bench_launch },
	{ "execs", bench_execs },
	{ "compiles", bench_compiles },
	{ "hook", bench_hook },
	{ "relay", bench_relay },
	{ "rules", bench_rules },
	{ "logs", bench_logs },
	{ "dashboard", bench_dashboard },
	{ "checkpoints", bench_checkpoints },
	{ "secrets", bench_secrets },
	{ "review", bench_review },
	{ "service", bench_service },
	{ "output", bench_output },
	{ "asking", bench_asking },
	{ "crowd", bench_crowd },
	{ "team", bench_team },
	{ "scope", bench_scope },
	{ "worktree", bench_worktree },
	{ "web", bench_web },
	{ "systems", bench_systems },
	{ "machines", bench_machines },
	{ "many", bench_many },
	{ "suite", bench_suite },
};

static const struct {
	const char *option;
	int (*work)(const char *argument);
} loads[] = {
	{ "--renames", load_renames },
	{ "--execs", load_execs },
	{ "--hooks", load_hooks },
	{ "--download", load_download },
	{ "--print", load_print },
	{ "--checkpoints", load_checkpoints },
	{ "--edits", load_edits },
	{ "--changes", load_changes },
	{ "--all-changed", load_all_changed },
};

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

static bool make_setting(const struct bench *bench)
{
	static const char identity[] = "[user]\n\tname = Bench\n\temail = bench@example.org\n";
	scoped_free char *settings = path_join(bench->home, ".gitconfig");
	struct error err;
	scoped_free char *self = own_program(&err);

	return (clearenv() | setenv("HOME", bench->home, 1) | setenv("LANG", "C.UTF-8", 1) |
		setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1)) == 0 &&
	       freopen("/dev/null", "r", stdin) &&
	       fs_replace(AT_FDCWD, settings, identity, strlen(identity), &err) == 0 &&
	       fill_workspace(bench->workspace) && self &&
	       tree_copy(self, AT_FDCWD, bench->self, &err) == 0 && chdir(bench->workspace) == 0 &&
	       time_command("git\tinit\t-q\t-b\tmain") >= 0;
}

static bool measure(const struct bench *bench, char *const *names, size_t count)
{
	size_t done = 0;

	setlinebuf(stdout);
	printf("Medians in ms unless marked, as uid %u\n", geteuid());
	for (size_t i = 0; i < ARRAY_LEN(benchmarks); i++) {
		if (count > 0 &&
		    str_index((const char *const *)names, count, benchmarks[i].name) < 0)
			continue;
		if (!benchmarks[i].measure(bench))
			return false;
		done++;
	}
	if (done < count)
		fputs("bench: some of those are no benchmarks\n", stderr);
	return done >= count;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc > 1 && i < ARRAY_LEN(loads); i++)
		if (str_eq(argv[1], loads[i].option))
			return loads[i].work(argv[2]);

	/* Not in /tmp, which is often in memory, as no real workspace or state folder is. */
	char name[] = "bench-XXXXXX";
	scoped_free char *home = argc >= 3 && argv[1][0] == '/' && mkdtemp(name) ?
					 realpath(name, NULL) :
					 NULL;
	struct error err;

	if (!home) {
		fputs("usage: bench /path/to/paddock /path/to/paddock.tar.gz [NAME...]\n", stderr);
		return 2;
	}

	scoped_free char *workspace = path_join(home, "shop");
	scoped_free char *self = path_join(workspace, "load");
	const struct bench bench = { argv[1],
				     argv[2],
				     self,
				     home,
				     workspace,
				     getenv("XDG_RUNTIME_DIR"),
				     getenv("SUITE"),
				     getenv("SUITE_FOLDER") };
	bool done = make_setting(&bench) && measure(&bench, argv + 3, (size_t)argc - 3);

	return tree_remove(AT_FDCWD, home, &err) < 0 || !done;
}
