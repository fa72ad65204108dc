#include "homecoming.h"

#include <unistd.h>

#include "far_work.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/client/feed.h"
#include "paddock/client/planning.h"
#include "paddock/git/user.h"
#include "travel.h"

#define ORIGINS_MAX 1000
#define PACK_MAX_BYTES GIB
#define PACK_NAME "work.pack"

/* Its arguments are the head, and the commit that has all. */
#define UNPACKING                                                                                  \
	"git index-pack --strict --stdin < \"${" RUN_DIR_VARIABLE ":-" INSIDE_ROOT                 \
	"}/inbox/" PACK_NAME "\" > /dev/null\n"                                                    \
	"git add -A\ngit read-tree -u --reset \"$2\"\ngit reset -q \"$1\""

struct homecoming {
	const struct client *client;
	const struct run *run;
	struct travel travel;
	struct run copy;		    /* with no id if it has none yet */
	char fingerprint[FINGERPRINT_SIZE]; /* of the far work, as the copy has it */
	struct packed_work work;
	char *folder; /* for the pack */
	int pack;
	int64_t pack_bytes;
};

static void homecoming_free(struct homecoming *home)
{
	travel_free(&home->travel);
	run_free(&home->copy);
	packed_work_free(&home->work);
	if (home->folder) {
		fd_close(&home->pack);
		tree_remove(AT_FDCWD, home->folder, IGNORED);
	}
	free(home->folder);
}

#define scoped_homecoming SCOPED(homecoming_free)

static const struct client *here_of(const struct homecoming *home)
{
	return far_of(home->client)->here;
}

/* A run that goes on from another has its work, and so its copy. */
static void find_copy(struct homecoming *home)
{
	scoped_run struct run earlier = { 0 };
	const struct run *run = home->run;
	json_object *note;

	for (int i = 0;
	     !(note = json_get(home->travel.copies, run->id, json_type_object)) && i < ORIGINS_MAX;
	     i++) {
		scoped_free char *origin = run->plan.origin ? xstrdup(run->plan.origin) : NULL;

		if (origin && (note = json_get(home->travel.copies, origin, json_type_object)))
			break;
		if (!origin || home->client->ops->load(home->client, origin, &earlier, IGNORED) < 0)
			return;
		run = &earlier;
	}
	if (note && here_of(home)->ops->load(here_of(home), json_get_string(note, "id", ""),
					     &home->copy, IGNORED) == 0)
		str_copy(home->fingerprint, FINGERPRINT_SIZE,
			 json_get_string(note, "fingerprint", ""));
}

static bool has_travelled(struct homecoming *home)
{
	if (!travel_find(&home->travel, far_of(home->client), home->run))
		return false;
	find_copy(home);
	return true;
}

static int take_piece(void *context, json_object *news, const struct buf *piece)
{
	struct homecoming *home = context;

	(void)news;
	home->pack_bytes += (int64_t)piece->length;
	return home->pack_bytes > PACK_MAX_BYTES ?
		       -1 :
		       fd_write_all(home->pack, piece->data, piece->length);
}

static int fetch(struct homecoming *home, const char *fingerprint, bool only_looks,
		 struct error *err)
{
	scoped_far_call struct far_call call = { far_ask("pack", home->run), .news = take_piece,
						 .context = home };
	struct packed_work *work = &home->work;

	home->pack = -1;
	home->folder = path_for_temporary("paddock-work");

	scoped_fd int dir = mkdtemp(home->folder) ? fs_open_folder(AT_FDCWD, home->folder) : -1;
	if ((home->pack = openat(dir, PACK_NAME, O_WRONLY | O_CREAT | O_CLOEXEC, 0600)) < 0)
		return error_errno(err, "cannot make %s", home->folder);
	json_set_string(call.asked, "fingerprint", fingerprint);
	json_set_bool(call.asked, "onlyLooks", only_looks);
	if (far_call(far_of(home->client), &call, err) < 0)
		return -1;
	if (!call.result)
		return error_set(err, "its work has over 1G, or %s has no room for it",
				 home->folder);
	fields_read(packed_work_fields, work, call.result);
	if (!is_commit_id(work->base) || !is_commit_id(work->head) || !is_commit_id(work->whole) ||
	    !strv_contains(&home->travel.branches, work->branch))
		return error_set(err, "its work is on no branch that was sent there");
	return 0;
}

static int plan_copy(const struct homecoming *home, struct plan *plan, struct error *err)
{
	const struct packed_work *work = &home->work;
	scoped_free char *name = xasprintf("%.40s@%s", home->run->plan.name,
					   far_of(home->client)->machine.name);
	scoped_strv struct strv command = { 0 };
	const char *const words[] = { "sh", "-ec", (UNPACKING), "sh", work->head, work->whole };

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		strv_push(&command, words[i]);
	if (*home->copy.id)
		return here_of(home)->ops->plan_rerun(here_of(home), &home->copy, &command, plan,
						      err);
	if (user_git_do(home->travel.workspace, "cat-file -e", WORDS(work->base), IGNORED) < 0)
		return error_set(err, "it builds on %.12s, which %s no longer has", work->base,
				 home->travel.workspace);
	strv_extend(&plan->command, &command);
	plan->ignores_files = true;
	plan->fork = (struct forking){ .commit = xstrdup(work->base),
				       .branch = xstrdup(work->branch) };
	if (plan_set(plan, "workspace", home->travel.workspace, err) < 0 ||
	    plan_set(plan, "mode", "worktree", err) < 0 || plan_set(plan, "net", "none", err) < 0 ||
	    plan_set(plan, "name", name, err) < 0 || plan_take_users_walls(plan, err) < 0 ||
	    plan_resolve(plan, err) < 0)
		return -1;
	strv_push(&plan->tasking.bring, "!*");
	str_replace(&plan->task,
		    home->run->speech.task ? home->run->speech.task : home->run->plan.task);
	return 0;
}

static void ignore_notice(void *context, const char *text)
{
	(void)context, (void)text;
}

static int note_copy(struct homecoming *home, const char *id, const char *fingerprint,
		     struct error *err)
{
	scoped_fd int lock = travel_reload(&home->travel, far_of(home->client), err);

	if (lock < 0)
		return -1;

	json_object *note = json_part(home->travel.copies, home->run->id);

	json_set_string(note, "id", id);
	json_set_string(note, "fingerprint", fingerprint);
	str_copy(home->fingerprint, FINGERPRINT_SIZE, fingerprint);
	return travel_save(&home->travel, far_of(home->client), err);
}

static int unpack(struct homecoming *home, struct error *err)
{
	const struct client *here = here_of(home);
	scoped_plan struct plan plan = { 0 };
	struct launch launch = { &plan, LAUNCH_DETACHED, .notice = ignore_notice };
	char id[RUN_ID_SIZE];

	if (plan_copy(home, &plan, err) < 0)
		return -1;
	strv_free(&plan.inputs);
	strv_adopt(&plan.inputs, path_join(home->folder, PACK_NAME));

	scoped_fd int socket = here->ops->launch(here, &launch, id, err);
	if (socket < 0 || note_copy(home, id, "", err) < 0 ||
	    here->ops->load(here, id, &home->copy, err) < 0 ||
	    await_end(here, &home->copy, NULL, err) < 0 ||
	    here->ops->load(here, id, &home->copy, err) < 0)
		return -1;
	if (home->copy.status.exit_code != 0)
		return error_set(err, "git would not take its work; \"paddock logs %s\" says why",
				 run_short_id(id));
	return note_copy(home, id, home->work.fingerprint, err);
}

/* What a person has been shown, by its `fingerprint`, is what lands: the machine can only say that
 * it has changed. */
static int bring(struct homecoming *home, const char *fingerprint, struct error *err)
{
	bool is_known = fingerprint && *home->copy.id && str_eq(fingerprint, home->fingerprint);

	if (fingerprint && !is_known && *home->fingerprint)
		return error_set(err,
				 "its work has changed meanwhile, so nothing was done; look again");
	if (fetch(home, fingerprint, is_known, err) < 0)
		return -1;
	is_known |= *home->fingerprint && str_eq(home->work.fingerprint, home->fingerprint);
	return is_known || unpack(home, err) == 0 ? 0 : error_context(err, "cannot bring it here");
}

static int land(struct homecoming *home, bool is_pull, const struct landing_order *order,
		struct landing *landing, struct error *err)
{
	const struct client *here = here_of(home);
	struct landing_order ours = *order;

	if (bring(home, order->fingerprint, err) < 0)
		return -1;
	ours.fingerprint = NULL;

	int result = (is_pull ? here->ops->publish : here->ops->merge)(here, &home->copy, &ours,
								       landing, err);
	scoped_free char *of_copy = xasprintf("paddock sync %s", run_short_id(home->copy.id));
	scoped_free char *of_run = xasprintf("paddock --on %s sync %s", home->run->plan.machine,
					     run_short_id(home->run->id));
	scoped_free char *problem = result < 0 ? str_substitute(err->text, of_copy, of_run) : NULL;

	str_copy(landing->fingerprint, FINGERPRINT_SIZE, home->fingerprint);
	strv_extend(&landing->notes, &home->work.notes);
	if (problem)
		str_copy(err->text, sizeof(err->text), problem);
	else if (!order->is_preview && !run_is_live(home->run))
		far_put_away(home->client, home->run, true, IGNORED);
	return result;
}

int homecoming_merge(const struct client *client, const struct run *run,
		     const struct landing_order *order, struct landing *landing, struct error *err)
{
	scoped_homecoming struct homecoming home = { client, .run = run };

	return has_travelled(&home) ? land(&home, false, order, landing, err) :
				      far_merge(client, run, order, landing, err);
}

int homecoming_publish(const struct client *client, const struct run *run,
		       const struct landing_order *order, struct landing *landing,
		       struct error *err)
{
	scoped_homecoming struct homecoming home = { client, .run = run };

	return has_travelled(&home) ? land(&home, true, order, landing, err) :
				      far_publish(client, run, order, landing, err);
}

int homecoming_apply(const struct client *client, const struct run *run,
		     const struct selection *selection, struct outcome *outcome, struct error *err)
{
	scoped_homecoming struct homecoming home = { client, .run = run };

	if (!has_travelled(&home))
		return far_apply(client, run, selection, outcome, err);
	if (!selection && !*home.copy.id)
		return error_set(err, "nothing of %s has been applied or merged here",
				 run->plan.name);
	if (selection && bring(&home, NULL, err) < 0)
		return -1;
	return here_of(&home)->ops->apply(here_of(&home), &home.copy, selection, outcome, err);
}

/* The copy follows, so that both build on the same commit. Its files are replaced before anything
 * lands. */
int homecoming_sync(const struct client *client, const struct run *run, struct progress progress,
		    struct sync_result *result, struct error *err)
{
	scoped_homecoming struct homecoming home = { client, .run = run };
	scoped_sync_result struct sync_result ours = { 0 };

	if (has_travelled(&home) && travel_refresh(&home.travel, far_of(client), err) < 0)
		return -1;
	if (far_sync(client, run, progress, result, err) < 0)
		return -1;
	if (!*home.copy.id)
		return 0;
	if (note_copy(&home, home.copy.id, "", err) < 0)
		return -1;
	return here_of(&home)->ops->sync(here_of(&home), &home.copy, (struct progress){ 0 }, &ours,
					 err);
}

int homecoming_follow_pull(const struct client *client, const struct run *run, struct error *err)
{
	scoped_homecoming struct homecoming home = { client, .run = run };

	if (has_travelled(&home) && *home.copy.id)
		return here_of(&home)->ops->follow_pull(here_of(&home), &home.copy, err);

	scoped_far_call struct far_call call = { .asked = far_ask("followPull", run) };
	return far_call(far_of(client), &call, err);
}

/* A pull request's come to the copy, which has no agent. */
static int pass_comments_on(struct homecoming *home, struct error *err)
{
	const struct client *here = here_of(home);
	scoped_review struct review waiting = { 0 };
	scoped_review struct review there = { 0 };
	scoped_review struct review left = { 0 };
	scoped_fd int lock = travel_reload(&home->travel, far_of(home->client), err);

	if (lock < 0)
		return -1;
	here->ops->review(here, &home->copy, &(struct review_order){ 0 }, &waiting, IGNORED);

	struct review_order order = { REVIEW_COMMENT, waiting.comments,
				      .count = waiting.comment_count };
	if (order.count == 0)
		return 0;
	if (far_review(home->client, home->run, &order, &there, err) < 0)
		return -1;
	order.verb = REVIEW_REMOVE;
	return here->ops->review(here, &home->copy, &order, &left, err);
}

int homecoming_review(const struct client *client, const struct run *run,
		      const struct review_order *order, struct review *review, struct error *err)
{
	scoped_homecoming struct homecoming home = { client, .run = run };

	if (order->verb == REVIEW_READ && has_travelled(&home) && *home.copy.id &&
	    pass_comments_on(&home, err) < 0)
		return -1;
	return far_review(client, run, order, review, err);
}

int homecoming_bring(const struct client *client, const struct run *run, struct error *err)
{
	scoped_homecoming struct homecoming home = { client, .run = run };

	if (!has_travelled(&home))
		return 0;
	return bring(&home, NULL, err) < 0 ? -1 : 1;
}
