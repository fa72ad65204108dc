#include "paddock/landing/merge.h"

#include <inttypes.h>

#include "forge.h"
#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/git/refs.h"
#include "paddock/git/user.h"
#include "paddock/landing/review.h"
#include "paddock/store/task.h"
#include "paddock/wire/chore.h"
#include "series.h"

struct publishing {
	const struct run *run;
	int run_dir;
	const struct landing_order *order;
	struct pull pull; /* as it was before */
};

static void publishing_free(struct publishing *publishing)
{
	pull_free(&publishing->pull);
}

/* One that the run has made itself has a name that its agent chose for this. */
static char *own_branch(const struct work *work)
{
	const char *ref = work->head_branch, *name = ref ? str_after(ref, GIT_BRANCHES) : NULL;
	scoped_free char *users = name ? git_ref_read(work->workspace.git.common, ref) : NULL;

	return name && !users ? xstrdup(name) : NULL;
}

/* The commits that were pushed stay. If a sync has come since, the next is a merge. */
static int draft_series(const struct publishing *publishing, struct landing *landing,
			json_object *result, struct error *err)
{
	const struct pull *last = &publishing->pull;
	scoped_work struct work work = { 0 };
	scoped_merged struct merged joined = { 0 };

	if (work_load(&work, publishing->run, publishing->run_dir, landing, err) < 0 ||
	    work_check_whole(&work, publishing->order, landing, err) < 0)
		return -1;

	const char *base = changes_base(&work.changes);
	struct series_plan plan = { last->commit ? last->commit : base, work.tree,
				    .landed = last->head, .order = publishing->order };
	if (last->commit && !str_eq(last->base, base)) {
		if (plumbing_merge(&work.plumbing, last->base, last->commit, base, &joined, err) <
		    0)
			return -1;
		plan.joined = base;
		plan.joined_tree = joined.conflicts.count > 0 ? work.tree : joined.tree;
		plan.landed = joined.conflicts.count > 0 ? work.head : plan.landed;
	}
	landing->branch = own_branch(&work);
	json_set_string(result, "onto", plan.onto);
	json_set_string(result, "from", base);
	json_set_string(result, "head", work.head);
	json_set_string(result, "users", target_name(&work.target));
	if (series_draft(&work, &plan, landing, err) < 0)
		return -1;
	if (!landing->commit && !last->commit)
		return error_set(err, "%s has changed nothing that could be published",
				 publishing->run->plan.name);
	return publishing->order->is_preview || !landing->commit ?
		       0 :
		       series_send(&work, plan.onto, landing, err);
}

static int draft(const void *publishing, json_object *result, struct error *err)
{
	scoped_landing struct landing landing = { 0 };
	int outcome = draft_series(publishing, &landing, result, err);

	fields_write(landing_fields, &landing, result);
	return outcome;
}

static char *read_setting(const char *top, const char *branch, const char *name)
{
	scoped_free char *key = branch ? xasprintf("branch.%s.%s", branch, name) : xstrdup(name);

	return user_git_ask(top, "config --get", WORDS(key), IGNORED);
}

/* As "git push" would choose it. */
static char *choose_remote(const char *top, const char *branch, const struct strv *remotes)
{
	const char *const keys[][2] = { { branch, "pushRemote" },
					{ NULL, "remote.pushDefault" },
					{ branch, "remote" } };

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		scoped_free char *named = read_setting(top, keys[i][0], keys[i][1]);

		if (named && strv_contains(remotes, named))
			return TAKE(named);
	}
	return xstrdup(remotes->count == 1 ? remotes->items[0] : "origin");
}

static char *name_branch(const struct run *run)
{
	struct buf name = { 0 };

	buf_puts(&name, BRANCH_FOLDER "/");
	for (const char *at = run->plan.name; *at; at++)
		if ((*at & 0x80) ||
		    strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_", *at))
			buf_putc(&name, *at);
		else if (!strchr("/-", name.data[name.length - 1]) && at[1])
			buf_putc(&name, '-');
	if (str_ends_in(name.data, "/"))
		buf_puts(&name, run_short_id(run->id));
	return buf_take(&name);
}

static void list_remotes(const char *top, struct strv *remotes)
{
	scoped_free char *lines = user_git_ask(top, "remote", NULL, IGNORED);

	strv_split(remotes, lines ? lines : "", "\n");
}

static int choose_place(struct publishing *publishing, const char *users, const char *own,
			struct error *err)
{
	const struct landing_order *order = publishing->order;
	const char *top = publishing->run->plan.workspace;
	struct pull *pull = &publishing->pull;
	scoped_free char *tracked = read_setting(top, users, "merge");
	scoped_strv struct strv remotes = { 0 };

	list_remotes(top, &remotes);
	pull->remote = order->remote ? xstrdup(order->remote) : choose_remote(top, users, &remotes);
	if (!strv_contains(&remotes, pull->remote))
		return error_set(
			err,
			"your repository has no remote \"%s\"; add one, or name one with --remote",
			pull->remote);
	own = order->branch ? order->branch : own;
	pull->branch = own ? xstrdup(own) : name_branch(publishing->run);
	users = tracked && str_after(tracked, GIT_BRANCHES) ? str_after(tracked, GIT_BRANCHES) :
							      users;
	pull->target = xstrdup(order->base ? order->base : users);

	scoped_free char *ref = xasprintf(GIT_BRANCHES "%s", pull->branch);
	if (*pull->branch == '-' || str_eq(pull->branch, pull->target) ||
	    user_git_do(top, "check-ref-format", WORDS(ref), err) < 0)
		return error_set(
			err,
			"\"%s\" cannot be the branch of a pull request; name another with --branch",
			pull->branch);

	scoped_free char *address = user_git_ask(top, "remote get-url --", WORDS(pull->remote),
						 err);
	const struct forge *forge = address ? forge_find(order->forge, address, err) : NULL;
	if (forge)
		pull->forge = xstrdup(forge->program);
	return forge ? 0 : -1;
}

static void draw_text(const struct run *run, const struct landing_order *order,
		      struct landing *landing)
{
	scoped_free char *message = work_message(run);
	const char *rest = message + strcspn(message, "\n");
	const char *said = run->status.agent.has_finished ? run->speech.last_message : NULL;
	scoped_strv struct strv parts = { 0 };

	if (order->title)
		landing->title = xstrdup(order->title);
	else if (landing->subjects.count == 1 && !landing->number)
		landing->title = xstrdup(landing->subjects.items[0]);
	else
		landing->title = xstrndup(message, (size_t)(rest - message));
	rest += strspn(rest, "\n");
	if (*rest)
		strv_printf(&parts, "%.*s", (int)strlen(rest) - 1, rest);
	if (said)
		strv_push(&parts, said);
	if (run->status.standing.check == CHECK_PASSED ||
	    run->status.standing.check == CHECK_FAILED)
		strv_printf(&parts, "`%s` %s when this was written.", run->plan.tasking.check,
			    run->status.standing.check == CHECK_PASSED ? "passed" : "failed");
	landing->body = order->body ? xstrdup(order->body) : strv_join(&parts, "\n\n");
}

/* A commit that the user has dropped from their branch must not go out below the run's. */
static int check_base(const struct publishing *publishing, json_object *drafted, struct error *err)
{
	const struct run *run = publishing->run;
	const char *users = json_get_string(drafted, "users", "");
	scoped_free char *ref = xasprintf(GIT_BRANCHES "%s", users);
	scoped_free char *dropped = user_git_ask(
		run->plan.workspace, "rev-list -1 --abbrev-commit",
		WORDS(json_get_string(drafted, "from", ""), "--not", "--remotes", ref, "--"), err);

	if (dropped && *dropped)
		return error_set(err,
				 "it builds on %s, which %s no longer has; \"paddock sync %s\" "
				 "makes it follow",
				 dropped, users, run_short_id(run->id));
	return dropped ? 0 : -1;
}

static void note_unpushed(const char *top, const struct pull *pull, const char *base,
			  struct landing *landing)
{
	scoped_free char *remotes = xasprintf("--remotes=%s", pull->remote);
	scoped_free char *count = user_git_ask(top, "rev-list --count",
					       WORDS(base, "--not", remotes), IGNORED);

	if (count && !str_eq(count, "0"))
		strv_printf(&landing->notes,
			    "it builds on %s of your own commits that %s lacks, which are pushed "
			    "with it",
			    count, pull->remote);
}

/* A name that is taken there is somebody else's branch. */
static int claim_name(const struct run *run, struct pull *pull, bool is_chosen, struct error *err)
{
	scoped_free char *ref = xasprintf(GIT_BRANCHES "%s", pull->branch);
	scoped_free char *found = user_git_ask(run->plan.workspace, "ls-remote --",
					       WORDS(pull->remote, ref), err);

	if (found && *found && is_chosen)
		return error_set(err, "%s has a branch %s already; name another", pull->remote,
				 pull->branch);
	if (found && *found) {
		scoped_free char *taken = pull->branch;

		pull->branch = xasprintf("%s-%s", taken, run_short_id(run->id));
	}
	return found ? 0 : -1;
}

static int push(const char *top, const struct pull *pull, struct landing *landing,
		struct error *err)
{
	scoped_free char *change = xasprintf("%s:" GIT_BRANCHES "%s", pull->commit, pull->branch);
	scoped_buf struct buf said = { 0 };
	scoped_tool struct tool git = { .errors = &said };

	user_git(&git, top, "push --quiet --no-follow-tags --", WORDS(pull->remote, change));
	if (tool_run(&git, 0, NULL, err) == 0)
		return 0;
	strv_split(&landing->notes, buf_text(&said), "\r\n");
	return error_set(
		err, "git could not push %s to %s%s", pull->branch, pull->remote,
		strstr(buf_text(&said), "fast-forward") || strstr(buf_text(&said), "fetch first") ?
			"; others have pushed there, so --branch NAME opens a new request" :
			"");
}

/* With several remotes, the branch may lie in a fork of the repository. The caller owns it. */
static char *name_head(const char *top, const struct pull *pull)
{
	scoped_free char *key = xasprintf("remote.%s.url", pull->remote);
	scoped_free char *address = read_setting(top, NULL, key);
	scoped_strv struct strv remotes = { 0 };
	scoped_strv struct strv parts = { 0 };

	list_remotes(top, &remotes);
	strv_split(&parts, address && *address != '/' ? address : "", "/:");
	return remotes.count > 1 && parts.count >= 3 ?
		       xasprintf("%s:%s", parts.items[parts.count - 2], pull->branch) :
		       xstrdup(pull->branch);
}

/* An earlier try, or the run itself, may have opened it. */
static int open_request(const struct publishing *publishing, const struct forge *forge,
			struct pull *pull, struct landing *landing, struct error *err)
{
	const char *top = publishing->run->plan.workspace;
	scoped_free char *head = name_head(top, pull);
	scoped_free char *printed = forge->open(top, pull, head, landing,
						publishing->order->is_draft, err);
	const char *url = printed ? strstr(printed, "http") : NULL;

	if (!url)
		return forge->look(top, pull, printed ? err : IGNORED) == 0 ?
			       0 :
			       error_context(err, "%s is pushed, but has no pull request yet",
					     pull->branch);
	pull->url = xstrndup(url, strcspn(url, " \t\r\n"));
	pull->status = (struct pull_status){ strtoll(path_base(pull->url), NULL, 10),
					     .state = "open" };
	landing->is_new = true;
	return 0;
}

static int send_commits(struct publishing *publishing, json_object *drafted,
			struct landing *landing, struct error *err)
{
	const struct run *run = publishing->run;
	struct pull *pull = &publishing->pull;

	if ((!pull->commit && claim_name(run, pull, publishing->order->branch, err) < 0) ||
	    series_commit(run, json_get_string(drafted, "onto", ""), landing, err) < 0)
		return -1;
	str_replace(&pull->commit, landing->commit);
	str_replace(&pull->base, json_get_string(drafted, "from", ""));
	str_replace(&pull->head, json_get_string(drafted, "head", ""));
	/* Noted first, so that a push whose answer is lost is made again with the very same
	 * commits. */
	pull->is_pushed = false;
	return task_file_write(publishing->run_dir, TASK_PULL, pull_fields, pull, err);
}

static bool lacks_commit(const char *top, const struct pull *pull)
{
	scoped_free char *ref = xasprintf(GIT_BRANCHES "%s", pull->branch);
	scoped_free char *found = user_git_ask(top, "ls-remote --", WORDS(pull->remote, ref),
					       IGNORED);

	return found && pull->commit && !str_after(found, pull->commit);
}

static int carry_out(struct publishing *publishing, json_object *drafted, struct landing *landing,
		     struct error *err)
{
	const struct landing_order *order = publishing->order;
	const char *top = publishing->run->plan.workspace;
	struct pull *pull = &publishing->pull;
	const struct forge *forge = forge_find(pull->forge, "", err);
	scoped_json json_object *before = pull->commit ? fields_to_json(pull_fields, pull) :
							 json_object_new_object();

	if (!forge || (landing->commit && send_commits(publishing, drafted, landing, err) < 0))
		return -1;
	if (!pull->is_pushed && push(top, pull, landing, err) < 0) {
		/* What was refused must not go out with a later push. */
		if (lacks_commit(top, pull))
			task_file_save(publishing->run_dir, TASK_PULL, before, IGNORED);
		return -1;
	}
	landing->has_acted = !pull->is_pushed;
	pull->is_pushed = true;
	str_copy(pull->fingerprint, FINGERPRINT_SIZE, landing->fingerprint);

	int result = pull->url ? 0 : open_request(publishing, forge, pull, landing, err);
	if (result == 0 && !landing->is_new && (order->title || order->body))
		result = forge->edit(top, pull, landing, err);
	if (result == 0)
		forge->look(top, pull, IGNORED);
	return task_file_write(publishing->run_dir, TASK_PULL, pull_fields, pull,
			       result < 0 ? IGNORED : err) < 0 ?
		       -1 :
		       result;
}

static void describe(const struct pull *pull, struct landing *landing)
{
	str_replace(&landing->branch, pull->branch);
	str_replace(&landing->remote, pull->remote);
	str_replace(&landing->base, pull->target);
	str_replace(&landing->url, pull->url);
	landing->number = pull->status.number;
}

/* Work that goes on after its request has been closed needs a new one. */
static int recall(struct publishing *publishing, struct error *err)
{
	const struct landing_order *order = publishing->order;
	struct pull *pull = &publishing->pull;

	if (task_file_read(publishing->run_dir, TASK_PULL, pull_fields, pull, err) < 0)
		return -1;
	if ((order->branch && pull->branch && !str_eq(order->branch, pull->branch)) ||
	    (pull->branch && !pull->url && (order->remote || order->base || order->forge))) {
		pull_free(pull);
		*pull = (struct pull){ 0 };
	}
	if (pull->url && ((order->base && !str_eq(order->base, pull->target)) ||
			  (order->remote && !str_eq(order->remote, pull->remote))))
		return error_set(err, "#%" PRId64 " goes to %s of %s; --branch NAME opens another",
				 pull->status.number, pull->target, pull->remote);
	const struct forge *forge = pull->url ? forge_find(pull->forge, "", IGNORED) : NULL;
	if (forge && !order->is_preview)
		forge->look(publishing->run->plan.workspace, pull, IGNORED);
	if (str_eq(pull->status.state, "merged") || str_eq(pull->status.state, "closed"))
		return error_set(err, "#%" PRId64 " has been %s; --branch NAME opens another",
				 pull->status.number, pull->status.state);
	return 0;
}

int publish_run(const struct run *run, int run_dir, int lock, const struct landing_order *order,
		struct landing *landing, struct error *err)
{
	SCOPED(publishing_free) struct publishing publishing = { run, run_dir, .order = order };
	scoped_fd int turn = task_file_lock(run_dir, TASK_PULL, err);
	scoped_json json_object *drafted = NULL;

	if (turn < 0 || recall(&publishing, err) < 0)
		return -1;

	int result = chore_do(draft, &publishing, FDS(run_dir, lock), &drafted, err);
	fields_read(landing_fields, landing, drafted);
	if (result < 0 || check_base(&publishing, drafted, err) < 0 ||
	    (!publishing.pull.branch &&
	     choose_place(&publishing, json_get_string(drafted, "users", ""), landing->branch,
			  err) < 0))
		return -1;
	describe(&publishing.pull, landing);
	draw_text(run, order, landing);
	series_foresee(run->plan.workspace, landing);
	note_unpushed(run->plan.workspace, &publishing.pull, json_get_string(drafted, "from", ""),
		      landing);
	if (run->status.standing.check == CHECK_FAILED)
		strv_push(&landing->notes, "its check fails");
	if (order->is_preview)
		return 0;
	result = carry_out(&publishing, drafted, landing, err);
	describe(&publishing.pull, landing);
	return result;
}

int publish_follow(const struct run *run, int run_dir, struct error *err)
{
	scoped_pull struct pull pull = { 0 };
	struct forge_comments comments = { 0 };

	if (task_file_read(run_dir, TASK_PULL, pull_fields, &pull, err) < 0)
		return -1;
	if (!pull.url)
		return error_set(err, "%s has no pull request; \"paddock pr %s\" opens one",
				 run->plan.name, run_short_id(run->id));

	const struct forge *forge = forge_find(pull.forge, "", err);
	if (!forge || forge->look(run->plan.workspace, &pull, err) < 0)
		return -1;

	/* A push may have come meanwhile. */
	scoped_fd int turn = task_file_lock(run_dir, TASK_PULL, err);
	scoped_pull struct pull now = { 0 };
	if (turn < 0 || task_file_read(run_dir, TASK_PULL, pull_fields, &now, err) < 0)
		return -1;
	now.status = now.status.number == pull.status.number ? pull.status : now.status;
	if (task_file_write(run_dir, TASK_PULL, pull_fields, &now, err) < 0)
		return -1;
	fd_close(&turn);

	int result = forge->list_comments(run->plan.workspace, &pull, &comments, err) < 0 ?
			     -1 :
			     review_import(run, run_dir, comments.review.comments, &comments.ids,
					   err);
	review_free(&comments.review);
	strv_free(&comments.ids);
	return result;
}
