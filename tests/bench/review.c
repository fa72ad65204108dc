/* Review mode in a large repository, beside the same in a small one. */
#include "bench.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define FILES 100000
#define FOLDER_FILES 20

static bool write_files(const char *top, int count)
{
	struct error err;

	for (int i = 0; i < count; i++) {
		scoped_free char *folder = xasprintf("%s/part-%d/piece-%d", top, i / 1000,
						     i / FOLDER_FILES);
		scoped_free char *file = xasprintf("%s/file-%d.c", folder, i);

		if (i % FOLDER_FILES == 0 && fs_make_folders(folder, &err) < 0)
			return false;

		FILE *out = fopen(file, "we");
		if (!out || (fprintf(out, "int number = %d;\n", i % 100) < 0) | fclose(out))
			return false;
	}
	return true;
}

static bool make_repository(const char *top, int count)
{
	scoped_free char *commit = xasprintf(
		"sh\t-ec\tcd %s; git init -q; git add .; git -c gc.auto=0 commit -qm Start; sync",
		top);

	return write_files(top, count) && time_command(commit) >= 0;
}

/* The run is named after its folder and the number of files that it changes. */
static bool change_files(const struct bench *bench, const char *name, int count)
{
	scoped_free char *run =
		xasprintf("%s\trun\t-C\t../%s\t--name\t%s-%d\t--mode\treview\tsh\t-ec\t"
			  "for f in $(ls part-0/*/* | head -n %d); do echo more >> $f; done",
			  bench->paddock, name, name, count, count);

	return time_command(run) >= 0;
}

static bool race_words(const struct bench *bench, struct race plan)
{
	scoped_free char *ours = xasprintf("%s\t%s", bench->paddock, plan.ours);
	scoped_free char *theirs = xasprintf("%s\t%s", bench->paddock, plan.theirs);

	plan.ours = ours;
	plan.theirs = theirs;
	return race(plan);
}

bool bench_review(const struct bench *bench)
{
	struct error err;

	if (!make_repository("../large", FILES) || !make_repository("../small", 100) ||
	    fs_make_folders("../empty", &err) < 0 || !change_files(bench, "large", 10) ||
	    !change_files(bench, "small", 10) || !change_files(bench, "large", 100) ||
	    !change_files(bench, "small", 100))
		return false;
	race_heading("review mode, on 100,000 files", "few files");
	return race_words(bench,
			  (struct race){
				  "a launch, beside no files", 100, 0,
				  .ours = "run\t-C\t../large\t--mode\treview\t/bin/true",
				  .theirs = "run\t-C\t../empty\t--mode\treview\t/bin/true" }) &&
	       race_words(bench,
			  (struct race){ "diff of 10, beside 10 of 100", 30, 0,
					 .ours = "diff\tlarge-10", .theirs = "diff\tsmall-10" }) &&
	       race_words(bench,
			  (struct race){ "diff of 100, beside 100 of 100", 10, 0,
					 .ours = "diff\tlarge-100", .theirs = "diff\tsmall-100" });
}
