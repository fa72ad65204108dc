#include "paddock/client/rerun.h"

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/client/paths.h"
#include "paddock/client/planning.h"
#include "paddock/client/review.h"
#include "paddock/model/credential.h"
#include "paddock/sandbox/shares.h"
#include "paddock/store/folder.h"

/* The run may have put links in their places. */
static int check_paths(struct plan *plan, const char *key, struct strv *paths, struct error *err)
{
	scoped_strv struct strv before = *paths;
	char source[] = "its plan";

	*paths = (struct strv){ 0 };
	for (size_t i = 0; i < before.count; i++)
		if (plan_add_path(plan,
				  &(struct setting){ key_by_path(key), before.items[i], source },
				  true, err) < 0)
			return -1;
	return 0;
}

static int check_workspace(const struct plan *plan, struct error *err)
{
	scoped_fd int folder = plan->workspace ?
				       fs_open_exact(plan->workspace, O_PATH | O_DIRECTORY) :
				       -1;

	if (plan->workspace && folder < 0)
		return error_errno(err, "cannot use its workspace %s", plan->workspace);
	return plan->workspace && plan_has_walls(plan) ? share_check(plan->workspace, err) : 0;
}

static int check_keys(const struct plan *plan, struct error *err)
{
	json_object *written;

	json_each(written, plan->credentials)
	{
		const char *name = credential_of(written).env, *key = user_getenv(name);

		if (!key || strlen(key) < SECRET_MIN_BYTES)
			return error_set(err, "the run used the key in %s; set that again", name);
	}
	return 0;
}

int plan_rerun(struct plan *plan, const struct client *client, const struct run *run,
	       const struct strv *command, struct error *err)
{
	scoped_json json_object *stored = plan_to_json(&run->plan);
	scoped_fd int dir = client_open_folder(client, run->id, err);
	scoped_free char *heir = fs_read_line(dir, FOLDER_HEIR);

	if (run_is_live(run))
		return error_set(err, "%s has not ended; \"paddock stop %s\" ends it",
				 run->plan.name, run_short_id(run->id));
	if (heir && run_id_is_valid(heir))
		return error_set(err, "its work went on in run %s; rerun that", run_short_id(heir));
	if (apply_is_interrupted(dir))
		return error_set(
			err, "an apply of it was interrupted; \"paddock apply %s\" finishes that",
			run_short_id(run->id));
	if (run->plan.key && command->count == 0)
		return error_set(
			err, "%s has no command of its own; give one, or \"paddock open\" its key",
			run->plan.name);
	if (dir < 0 || plan_from_json(plan, stored, err) < 0)
		return -1;
	if (command->count > 0) {
		plan->is_bare = !str_eq(path_base(command->items[0]),
					json_get_string(plan->profile, "program", ""));
		strv_free(&plan->command);
		strv_extend(&plan->command, command);
	}
	str_replace(&plan->origin, run->id);
	strv_free(&plan->inputs);
	free(TAKE(plan->key));
	plan_note_unset_secrets(plan);
	if (check_workspace(plan, err) < 0 || check_keys(plan, err) < 0 ||
	    check_paths(plan, "files.read", &plan->read, err) < 0)
		return -1;
	return check_paths(plan, "files.write", &plan->write, err);
}
