/* What a launch pays where its limits need a scope from systemd. */
#include "bench.h"

#include "paddock/base/mem.h"
#include "paddock/cgroup/scope.h"

#include <stdio.h>

static bool race_scope(const struct bench *bench)
{
	scoped_free char *with = xasprintf("env\t%s\trun\t-T\t/bin/true", bench->paddock);
	scoped_free char *without = xasprintf("env\tPADDOCK_CGROUP=none\t%s\trun\t-T\t/bin/true",
					      bench->paddock);

	race_heading("in a systemd scope", "without");
	return race((struct race){ "a launch", 40, .ours = with, .theirs = without });
}

bool bench_scope(const struct bench *bench)
{
	bool measured = true;

	if (bench->runtime)
		setenv("XDG_RUNTIME_DIR", bench->runtime, 1);
	if (scope_is_needed())
		measured = race_scope(bench);
	else
		puts("\nNo systemd grants scopes here; \"make bench-vm\" measures one in a guest.");
	unsetenv("XDG_RUNTIME_DIR");
	return measured;
}
