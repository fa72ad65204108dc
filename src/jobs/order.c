#include "order.h"

#include <limits.h>

#include "paddock/agents/targets.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/model/job.h"
#include "paddock/sandbox/sandbox.h"

/* Where a path leads as far as it exists, for a process whose root is `root`. */
static char *follow(int root, const char *path)
{
	scoped_fd int file = fs_open_in_root(root, path, O_PATH);
	scoped_free char *link = xasprintf("/proc/self/fd/%d", file);
	char *real = file < 0 ? NULL : fs_read_link(AT_FDCWD, link);

	if (real || str_eq(path, "/"))
		return real ? real : xstrdup(path);

	scoped_free char *written = xstrndup(path, (size_t)MAX(path_base(path) - path - 1, 1));
	scoped_free char *parent = follow(root, written);
	scoped_free char *whole = path_absolute(parent, *path_base(path) ? path_base(path) : ".");
	scoped_fd int folder = fs_open_in_root(root, parent, O_PATH | O_DIRECTORY);
	scoped_free char *target = folder < 0 ? NULL : fs_read_link(folder, path_base(path));
	return target ? path_absolute(parent, target) : TAKE(whole);
}

static char *make_whole(const struct sandbox *sandbox, const char *written)
{
	if (str_eq(written, "~") || str_after(written, "~/"))
		return xasprintf("%s%s", sandbox->home, written + 1);
	return *written == '/' ? xstrdup(written) : path_join(sandbox->cwd, written);
}

/* Inside the walls the kernel decides. Rules on paths, and runs without walls, need more. */
static int settle_path(struct request *request, json_object *order, const struct part_context *with,
		       struct error *err)
{
	int kind = job_kind_of(order);
	const struct run *run = with->run;
	const char *written = json_get_string(order, "path", "");
	bool has_walls = plan_promises(&run->plan)->files;

	if (!*written || strlen(written) >= PATH_MAX)
		return error_set(err, "the path is %s", *written ? "too long" : "empty");

	scoped_free char *named = make_whole(with->sandbox, written);
	scoped_free char *path = run_path_as_seen(run, named);
	scoped_free char *seen = has_walls ? follow(with->sandbox->handles[HANDLE_ROOT], path) :
					     fs_resolve(path);
	scoped_free char *real = run_path_as_planned(run, seen);
	scoped_json json_object *targets = json_object_new_array();
	json_object *target = json_object_new_object();
	bool writes = kind == JOB_WRITE || kind == JOB_EDIT || kind == JOB_MAKE_DIR;

	json_set_string(order, "path", path);
	json_set_strv(request->input, INPUT_PATHS, &(struct strv){ &real, 1 });
	json_set_string(target, "path", real);
	json_set_bool(target, "writes", writes);
	json_object_array_add(targets, target);
	if (!has_walls || (writes && run->plan.confines_tools))
		return targets_judge(run, targets, &request->flags, err);
	return 0;
}

/* Its words may take several times their room once they are quoted. */
static int check_size(json_object *input, struct error *err)
{
	size_t size;

	json_exact(input, &size);
	if (size > JOB_ORDER_MAX_BYTES)
		json_object_object_del(input, "argv");
	json_exact(input, &size);
	if (size <= JOB_ORDER_MAX_BYTES + 8 * KIB)
		return 0;
	json_abridge(input, KIB);
	return error_set(err, "it is too long to show to anybody; put it in a file instead");
}

int job_order_read(struct request *request, json_object *order, const struct part_context *with,
		   struct error *err)
{
	int kind = job_kind_of(order);
	const char *trace = json_get_string(order, "traceId", NULL);

	request->kind = KIND_TOOL;
	request->tool_name = xstrdup(kind < 0 ? "unknown" : job_kind_names[kind]);
	request->input = job_describe(order);
	request->is_unwalled = !plan_is_sandboxed(&with->run->plan);
	request->trace_id = trace ? xstrndup(trace, JOB_TRACE_MAX_BYTES) : NULL;
	if (kind < 0)
		return error_set(err, "this run's keeper does not know that kind of job");
	if (json_get_string(order, "cwd", NULL)) {
		scoped_free char *seen = run_path_as_seen(with->run,
							  json_get_string(order, "cwd", ""));

		json_set_string(order, "cwd", seen);
	}
	if (kind == JOB_CODE && language_find(json_get_string(order, "language", ""), err) < 0)
		return -1;
	if (job_is_on_files((enum job_kind)kind) && settle_path(request, order, with, err) < 0)
		return -1;
	return check_size(request->input, err);
}
