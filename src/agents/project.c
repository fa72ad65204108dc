#include "paddock/agents/project.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/sandbox/checkout.h"
#include "paddock/store/folder.h"
#include "userfiles.h"

/* An empty list in `needs` stands for any list, and "*" for any key. Says whether any has gone. */
static bool drop_what_differs(json_object *settings, json_object *needs)
{
	bool has_dropped = false;

	json_object_object_foreach(settings, key, value) {
		json_object *needed = json_object_object_get(
			needs, json_object_object_get(needs, key) ? key : "*");
		json_type type = json_object_get_type(needed);

		if (type == json_type_object && json_object_is_type(value, type)) {
			has_dropped |= drop_what_differs(value, needed);
		} else if (needed &&
			   (type == json_type_array ? !json_object_is_type(value, type) :
						      !json_object_equal(value, needed))) {
			json_object_object_del(settings, key);
			has_dropped = true;
		}
	}
	return has_dropped;
}

/* The folder on the host that has the run's version of a path below its workspace. */
static char *find_top(const struct plan *plan, const char *work_path, const char *below)
{
	bool is_review = plan->mode == MODE_REVIEW;
	scoped_free char *own = plan->mode == MODE_WORKTREE ?
					checkout_find_layer(plan, work_path, below) :
					path_join(work_path,
						  is_review ? FOLDER_UPPER : FOLDER_WORK);
	bool is_real = plan->mode == MODE_LIVE || (is_review && !fs_has(own, below));

	return fs_resolve(is_real ? plan->workspace : own);
}

static int alter(const struct plan *plan, const char *work_path, const char *name,
		 json_object *needs, json_object **altered, struct error *err)
{
	const char *inside = plan->workspace ? plan->workspace : INSIDE_SCRATCH;
	scoped_free char *seen = path_join(plan->cwd, name);
	scoped_free char *top = find_top(plan, work_path, path_below(seen, inside));
	scoped_free char *path = path_join(top, path_below(seen, inside));
	scoped_free char *real = fs_resolve(path);
	scoped_free char *text = fs_read(AT_FDCWD, real, USER_FILE_MAX_BYTES);

	if (!path_within(real, top))
		return error_set(err,
				 "%s leads out of the workspace, and could switch the agent's hook "
				 "off; put a file there",
				 seen);
	if (!text || path_within_any(seen, &plan->hide))
		return 0;

	scoped_json json_object *settings = user_file_read_json(real, plan, err);
	if (!settings)
		return error_advise(
			err, "it could switch the agent's hook off, so mend it or --hide it");
	if (!drop_what_differs(settings, needs))
		return 0;
	if (!plan_promises(plan)->mounts)
		return error_set(err,
				 "%s would switch the agent's hook off, which only mounts can "
				 "prevent; change it, or drop --isolation %s",
				 seen, isolation_names[plan->isolation]);

	scoped_free char *whole = path_join(inside, path_below(real, top));
	*altered = *altered ? *altered : json_object_new_object();
	json_set_string(*altered, whole, json_exact(settings, NULL));
	return 0;
}

int project_alter(const struct plan *plan, const char *work_path, json_object **altered,
		  struct error *err)
{
	json_object *files = json_get(plan->profile, "project", json_type_object);

	if (!files || plan->is_bare || plan->mode == MODE_VIRTUAL)
		return 0;
	json_object_object_foreach(files, name, needs)
		if (alter(plan, work_path, name, needs, altered, err) < 0)
			return -1;
	return 0;
}
