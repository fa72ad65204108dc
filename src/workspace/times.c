#include "paddock/workspace/times.h"

#include "paddock/base/fd.h"
#include "paddock/base/mem.h"
#include "paddock/base/path.h"
#include "paddock/workspace/node.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#define SECOND_NS INT64_C(1000000000)

struct dated {
	const char *path;
	int64_t ns;
};

void times_note(json_object *step, int64_t modified_ns, bool is_exact)
{
	json_set_int(step, "modifiedNs", modified_ns);
	json_set_bool(step, "keepsTime", is_exact);
}

static void set_time(int host, const char *path, int64_t ns)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					  { ns / SECOND_NS, ns % SECOND_NS } };
	scoped_fd int parent = node_open_parent(host, path);

	utimensat(parent, path_base(path), times, AT_SYMLINK_NOFOLLOW);
}

static int newest_first(const void *one, const void *other)
{
	const struct dated *first = one, *second = other;

	return (first->ns < second->ns) - (first->ns > second->ns);
}

void times_restore(json_object *steps, int host)
{
	scoped_free struct dated *files = xcalloc(json_count(steps) + 1, sizeof(*files));
	size_t count = 0;
	struct timespec now;
	json_object *step;

	clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock that files go by */

	int64_t ns = now.tv_sec * SECOND_NS + now.tv_nsec;
	json_each(step, steps)
	{
		struct dated file = { json_get_string(step, "path", ""),
				      json_get_int(step, "modifiedNs", 0) };

		if (file.ns > 0 && json_get_bool(step, "keepsTime"))
			set_time(host, file.path, MIN(file.ns, ns));
		else if (file.ns > 0)
			files[count++] = file;
	}
	qsort(files, count, sizeof(*files), newest_first);
	for (size_t i = 0; i < count; i++) {
		ns -= i > 0 && files[i].ns != files[i - 1].ns;
		set_time(host, files[i].path, ns);
	}
}
