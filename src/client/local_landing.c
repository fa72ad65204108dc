#include "local_landing.h"

#include "local_checks.h"
#include "local_runs.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/checkpoint/blame.h"
#include "paddock/files/node.h"
#include "paddock/files/owners.h"
#include "paddock/landing/alter.h"
#include "paddock/landing/merge.h"
#include "paddock/landing/review.h"
#include "paddock/store/folder.h"
#include "paddock/wire/chore.h"
#include "paddock/workspace/skipworktree.h"

#define ORIGINS_MAX 1000

/* What a chore works on. */
struct subject_run {
	const struct run *run;
	int dir;
	json_object *order;
	const struct strv *earlier;
	const char *path;
};

static int check_worktree(const struct run *run, struct error *err)
{
	if (run->plan.mode == MODE_WORKTREE)
		return 0;
	if (run->plan.mode == MODE_LIVE)
		return error_set(
			err,
			"%s is in live mode: its changes are in your own files already, and "
			"only a worktree has a branch of its own",
			run->plan.name);
	return error_set(err, "%s is in %s mode, and only a worktree has a branch of its own%s",
			 run->plan.name, run_mode_names[run->plan.mode],
			 run->plan.mode == MODE_REVIEW ? "; \"paddock apply\" brings its changes" :
							 "");
}

static int alter_apart(const void *context, json_object *result, struct error *err)
{
	const struct subject_run *subject = context;
	scoped_owners pid_t helper = owners_begin();

	node_override_modes();

	int status = alter_run(subject->run, subject->dir, -1, subject->order, result, err);
	skip_worktree_end(subject->run, subject->dir, &(int){ -1 });
	return status;
}

static int alter_here(const struct run *run, int dir, json_object *order, json_object **result,
		      struct error *err)
{
	scoped_fd int lock = folder_lock_work(dir, err);

	json_release(result);
	return lock < 0 ? -1 :
			  chore_do(alter_apart, &(struct subject_run){ run, dir, .order = order },
				   FDS(dir, lock), result, err);
}

/* With no `edit`, it syncs. Sets `*result` as chore_do() does. */
static int alter(const struct client *client, const struct run *run, const struct file_edit *edit,
		 struct progress progress, json_object **result, struct error *err)
{
	scoped_fd int dir = local_open_work(client, run, err);
	scoped_json json_object *order = message_new(MSG_ALTER);
	scoped_run struct run ended = { 0 };

	if (dir < 0)
		return -1;
	if (run->status.checkpoints == 0)
		return error_set(
			err,
			"%s takes no checkpoints, so a change to its files could not be taken back",
			run->plan.name);

	int status = alter_make_order(order, dir, edit, err);
	if (status == 0 && !run_is_live(run))
		status = alter_here(run, dir, order, result, err);
	else if (status == 0 &&
		 (status = local_ask_to_alter(client, run, json_object_get(order), progress, result,
					      err)) < 0 &&
		 local_outwait(client, run, &ended, err) == 0)
		status = alter_here(&ended, dir, order, result, err);
	alter_drop_order(order, dir);
	local_survey_again(client, run);
	return status;
}

int local_sync(const struct client *client, const struct run *run, struct progress progress,
	       struct sync_result *result, struct error *err)
{
	scoped_json json_object *fields = NULL;
	int status = check_worktree(run, err) < 0 ?
			     -1 :
			     alter(client, run, NULL, progress, &fields, err);

	fields_read(sync_result_fields, result, fields);
	return status;
}

int local_edit(const struct client *client, const struct run *run, const struct file_edit *edit,
	       struct progress progress, struct error *err)
{
	scoped_json json_object *fields = NULL;

	return alter(client, run, edit, progress, &fields, err);
}

typedef int land_fn(const struct run *run, int run_dir, int lock, const struct landing_order *order,
		    struct landing *landing, struct error *err);

static int land(land_fn *act, const struct client *client, const struct run *run,
		const struct landing_order *order, struct landing *landing, struct error *err)
{
	scoped_fd int dir = check_worktree(run, err) < 0 ? -1 : local_open_work(client, run, err);
	scoped_fd int lock = dir < 0 ? -1 : folder_lock_work(dir, err);

	if (lock < 0)
		return -1;

	int status = act(run, dir, lock, order, landing, err);
	fd_close(&lock);
	if (!order->is_preview)
		local_survey_again(client, run);
	return status;
}

int local_merge(const struct client *client, const struct run *run,
		const struct landing_order *order, struct landing *landing, struct error *err)
{
	return land(merge_run, client, run, order, landing, err);
}

int local_publish(const struct client *client, const struct run *run,
		  const struct landing_order *order, struct landing *landing, struct error *err)
{
	return land(publish_run, client, run, order, landing, err);
}

int local_pack_work(const struct client *client, const struct run *run, const char *fingerprint,
		    struct packed_work *packed, struct error *err)
{
	scoped_fd int dir = check_worktree(run, err) < 0 ? -1 : local_open_work(client, run, err);
	scoped_fd int lock = dir < 0 ? -1 : folder_lock_work(dir, err);

	if (lock < 0)
		return -1;
	node_override_modes();
	return pack_run(run, dir, fingerprint, packed, err);
}

int local_follow_pull(const struct client *client, const struct run *run, struct error *err)
{
	scoped_fd int dir = local_open_work(client, run, err);
	int status = dir < 0 ? -1 : publish_follow(run, dir, err);

	if (dir >= 0)
		local_survey_again(client, run);
	return status;
}

int local_review(const struct client *client, const struct run *run,
		 const struct review_order *order, struct review *review, struct error *err)
{
	scoped_fd int dir = local_open_work(client, run, err);

	return dir < 0 ? -1 : review_update(run, dir, order, review, err);
}

int local_read_file(const struct client *client, const struct run *run, const char *path,
		    struct buf *text, struct error *err)
{
	scoped_fd int dir = local_open_work(client, run, err);

	return dir < 0 ? -1 : review_read_file(run, dir, path, text, err);
}

static int blame_apart(const void *context, json_object *result, struct error *err)
{
	const struct subject_run *subject = context;
	scoped_blame struct blame blame = { 0 };

	node_override_modes();
	if (history_blame(subject->run, subject->dir, subject->earlier, subject->path, &blame,
			  err) < 0)
		return -1;
	fields_write(blame_fields, &blame, result);
	return 0;
}

/* Appends those whose work it has taken over, the oldest first. */
static void list_origins(const struct client *client, const struct run *run, int depth,
			 struct strv *ids)
{
	scoped_run struct run earlier = { 0 };

	if (!run->plan.origin || depth == ORIGINS_MAX ||
	    local_load(client, run->plan.origin, &earlier, IGNORED) < 0)
		return;
	list_origins(client, &earlier, depth + 1, ids);
	strv_push(ids, earlier.id);
}

int local_blame(const struct client *client, const struct run *run, const char *path,
		struct blame *blame, struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	scoped_strv struct strv earlier = { 0 };
	scoped_json json_object *result = NULL;

	if (dir < 0)
		return -1;
	local_catch_up(client, run);
	list_origins(client, run, 0, &earlier);
	if (chore_do(blame_apart, &(struct subject_run){ run, dir, .earlier = &earlier, path },
		     FDS(dir), &result, err) < 0)
		return -1;
	fields_read(blame_fields, blame, result);
	return 0;
}

int local_put_away(const struct client *client, const struct run *run, bool is_away,
		   struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);

	if (dir < 0)
		return -1;
	unlinkat(dir, FOLDER_PUT_AWAY, 0);
	return is_away ? fs_replace(dir, FOLDER_PUT_AWAY, "", 0, err) : 0;
}
