/* The plans that start one of this machine's runs again: afresh, in its conversation, as a fork, or
 * for its check. */
#include "local_runs.h"

#include <fcntl.h>

#include "paddock/agents/fork.h"
#include "paddock/agents/profile.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/user.h"
#include "paddock/checkpoint/fork.h"
#include "paddock/client/planning.h"
#include "paddock/client/tasks.h"
#include "paddock/git/refs.h"
#include "paddock/model/credential.h"
#include "paddock/profiles/builtin.h"
#include "paddock/profiles/words.h"
#include "paddock/sandbox/shares.h"
#include "paddock/store/folder.h"

#define MASK "********"
#define TRANSCRIPT_START_BYTES ((size_t)1 << 20)

/* The run may have put links in their places. */
static int check_paths(struct plan *plan, const char *key, struct strv *paths, struct error *err)
{
	scoped_strv struct strv before = *paths;
	char source[] = "its plan";

	*paths = (struct strv){ 0 };
	for (size_t i = 0; i < before.count; i++) {
		struct policy_value path = { setting_by_path(key), before.items[i],
					     .source = source };

		if (plan_add_path(plan, &path, true, err) < 0)
			return -1;
	}
	return 0;
}

static int check_workspace(const struct plan *plan, struct error *err)
{
	if (!plan->workspace)
		return 0;

	scoped_fd int folder = fs_open_exact(plan->workspace, O_PATH | O_DIRECTORY);
	if (folder < 0)
		return error_errno(err, "cannot use its workspace %s", plan->workspace);
	return plan_promises(plan)->files ? share_check(plan->workspace, err) : 0;
}

static void choose_each(struct plan *plan, const char *option, const struct strv *values)
{
	strv_each(value, values) {
		strv_push(&plan->choices, option);
		strv_push(&plan->choices, value);
	}
}

/* What a new run of the plan would have. The rules stay those that are stored. */
static int load_present(struct layers *layers, struct plan *plan, struct error *err)
{
	choose_each(plan, "env", &plan->env);
	choose_each(plan, "secret", &plan->secrets);
	strv_push(&plan->choices, "isolation");
	strv_push(&plan->choices, isolation_names[plan->isolation]);

	int result = layers_load(layers, plan, err);
	strv_free(&plan->choices);
	return result;
}

/* Else a key that is now for one provider would go to another. */
static int check_provider(const struct plan *plan, const struct layers *present, struct error *err)
{
	const char *before = json_get_string(plan->profile, "chosen", ""),
		   *now = json_get_string(present->profile, "chosen", "");
	json_object *written;

	json_each(written, plan->credentials) {
		struct credential stored = credential_of(written);
		json_object *same = json_get(present->policy.credentials, stored.env,
					     json_type_object);
		const char *key = json_get_string(present->variables, stored.env,
						  user_getenv(stored.env));

		if (!key || strlen(key) < SECRET_MIN_BYTES)
			return error_set(err, "the run used the key in %s; set that again",
					 stored.env);
		if (same && !str_eq(credential_of(same).url, stored.url))
			return error_set(err,
					 "the run sent %s to %s, and a new one would send it to "
					 "%s; set %s as it was, or start a new run",
					 stored.env, stored.url, credential_of(same).url,
					 stored.url_env);
	}
	if (!plan->is_bare && !str_eq(before, now))
		return error_set(err,
				 "the agent's settings name another provider (%s) than the run had "
				 "(%s); put them back, or start a new run",
				 *now ? now : "its own", *before ? before : "its own");
	return 0;
}

/* The agent gets its profile as that is today, if it is still there. */
static int renew_profile(struct plan *plan, struct error *err)
{
	scoped_layers struct layers present = { 0 };

	if (plan->agent && profile_exists(plan->agent) && load_present(&present, plan, err) < 0)
		return -1;
	if (check_provider(plan, &present, err) < 0)
		return -1;
	if (present.profile && !plan->is_bare) {
		json_release(&plan->profile);
		plan->profile = TAKE(present.profile);
		profile_settle(plan->profile, plan_has_agents_key(plan), plan_is_sandboxed(plan));
	}
	return 0;
}

static void read_first_lines(int dir, struct strv *lines)
{
	scoped_fd int file = fs_open_beneath(dir, FOLDER_TRANSCRIPT, O_RDONLY | O_NONBLOCK);
	scoped_buf struct buf start = { 0 };

	fd_read_all(file, &start, TRANSCRIPT_START_BYTES);
	strv_split(lines, buf_text(&start), "\n");
}

/* A run from before conversations were noted has its agent's own note of one, early in its
 * transcript. */
static void note_session(int dir)
{
	scoped_strv struct strv lines = { 0 };

	read_first_lines(dir, &lines);
	for (size_t i = 0; i < lines.count && !fs_exists(dir, FOLDER_SESSION); i++) {
		scoped_json json_object *line = json_parse(lines.items[i], strlen(lines.items[i]),
							   IGNORED);
		json_object *payload = json_get(line, "payload", json_type_object);
		const char *id = str_after(json_get_string(line, "type", ""), "session") ?
					 json_get_string(payload ? payload : line, "id", NULL) :
					 json_get_string(line, "sessionId", NULL);

		if (id)
			fs_replace(dir, FOLDER_SESSION, id, strlen(id), IGNORED);
	}
}

/* With no mounts the checkout and the home have other paths in each run. */
static bool can_find_conversation(const struct plan *plan)
{
	return !plan_promises(plan)->files || plan_promises(plan)->mounts ||
	       json_get_bool(json_get(plan->profile, "resumes", json_type_object), "anywhere");
}

static int check_session(const struct plan *plan, const struct run *run, int dir, struct error *err)
{
	if (plan->is_bare || !profile_resumes_latest(plan->profile, &plan->command))
		return 0;
	if (!can_find_conversation(plan))
		return error_set(err,
				 "with --isolation landlock the work moves to a new path, where %s "
				 "cannot find its conversation; \"paddock rerun %s %s\" starts "
				 "another on the same work",
				 plan->agent, run_short_id(run->id),
				 json_get_string(plan->profile, "program", ""));
	if (fs_exists(dir, FOLDER_SESSION))
		return 0;
	note_session(dir);
	if (fs_exists(dir, FOLDER_SESSION) ||
	    profile_resumes_latest(plan->profile, &run->plan.command))
		return 0;
	return error_set(err,
			 "%s has no conversation on record, and the agent's latest may be another "
			 "run's; name one to resume, or start afresh",
			 run->plan.name);
}

static bool is_masked(const struct strv *command)
{
	scoped_free char *all = strv_join(command, " ");

	return strstr(all, MASK) != NULL;
}

int local_check_again(struct plan *plan, struct error *err)
{
	if (check_workspace(plan, err) < 0 ||
	    check_paths(plan, "files.read", &plan->read, err) < 0 ||
	    check_paths(plan, "files.in", &plan->inputs, err) < 0)
		return -1;
	return check_paths(plan, "files.write", &plan->write, err);
}

static int check_ended(const struct run *run, int dir, struct error *err)
{
	scoped_free char *successor = fs_read_line(dir, FOLDER_SUCCESSOR);

	if (run_is_live(run))
		return error_set(err, "%s has not ended; \"paddock stop %s\" ends it",
				 run->plan.name, run_short_id(run->id));
	if (successor && run_id_is_valid(successor))
		return error_set(err, "its work went on in run %s; continue or rerun that",
				 run_short_id(successor));
	return local_check_last_apply(run, dir, err);
}

static int copy_plan(const struct run *run, struct plan *plan, struct error *err)
{
	scoped_json json_object *stored = plan_to_json(&run->plan);

	if (plan_from_json(plan, stored, err) < 0)
		return -1;
	plan_note_unset_secrets(plan);
	return 0;
}

static void forget_past(struct plan *plan)
{
	free(TAKE(plan->origin));
	free(TAKE(plan->key));
	free(TAKE(plan->id));
	free(TAKE(plan->after));
	free(TAKE(plan->checks_for));
	free(plan->fork.run);
	free(plan->fork.commit);
	free(plan->fork.branch);
	free(plan->fork.transcript);
	plan->fork = (struct forking){ 0 };
}

static void go_on_from(struct plan *plan, const struct run *run)
{
	forget_past(plan);
	str_replace(&plan->origin, run->id);
	str_replace(&plan->group, run_group(run));
	strv_free(&plan->inputs);
}

static void forget_task(struct plan *plan)
{
	free(TAKE(plan->task));
	free(TAKE(plan->to_type));
	plan->is_continued = false;
}

int local_plan_rerun(const struct client *client, const struct run *run, const struct strv *command,
		     struct plan *plan, struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);

	if (run_has_not_started(run))
		return error_set(err,
				 "%s has never started; \"paddock continue %s\" queues it again",
				 run->plan.name, run_short_id(run->id));
	if (check_ended(run, dir, err) < 0)
		return -1;
	if (run->plan.key && command->count == 0)
		return error_set(
			err, "%s has no command of its own; give one, or \"paddock open\" its key",
			run->plan.name);
	if (command->count == 0 && is_masked(&run->plan.command))
		return error_set(err, "its command held a secret, which the record does not keep; "
				      "give the command again");
	if (dir < 0 || copy_plan(run, plan, err) < 0)
		return -1;
	if (command->count > 0) {
		strv_free(&plan->command);
		strv_extend(&plan->command, command);
		profile_unwrap(&plan->command);
		plan->is_bare = !profile_is_started_by(plan->profile, &plan->command);
	}
	if (command->count > 0 || plan->is_continued)
		forget_task(plan);
	plan->budget_left = 0;
	go_on_from(plan, run);
	if (local_check_again(plan, err) < 0 || renew_profile(plan, err) < 0)
		return -1;
	return check_session(plan, run, dir, err);
}

static void take_first_prompt(void *context, bool is_users, json_object *content)
{
	struct buf *first = context;

	if (is_users && first->length == 0)
		transcript_gather(content, first);
}

/* A run from before prompts were noted has its first in its transcript. The caller owns it. */
static char *find_first_prompt(int dir)
{
	scoped_buf struct buf first = { 0 };
	scoped_strv struct strv lines = { 0 };
	scoped_strv struct strv seen = { 0 };

	read_first_lines(dir, &lines);
	for (size_t i = 0; i < lines.count && first.length == 0; i++) {
		scoped_json json_object *line = json_parse(lines.items[i], strlen(lines.items[i]),
							   IGNORED);

		builtin_read_speech(line, take_first_prompt, &first, &seen);
	}
	return first.length > 0 ? buf_take(&first) : NULL;
}

static int resume_conversation(struct plan *plan, const struct run *run, int dir, struct error *err)
{
	json_object *resumes = json_get(plan->profile, "resumes", json_type_object);
	scoped_free char *first = run->speech.task ? xstrdup(run->speech.task) :
						     find_first_prompt(dir);

	if (!json_get(resumes, "arguments", json_type_array))
		return error_set(
			err,
			"the profile of %s does not say how it resumes; add \"resumes\" with its "
			"\"arguments\", or \"paddock rerun\" it",
			plan->agent);
	forget_task(plan);
	words_resume(&plan->command, plan->profile, first ? first : "");
	plan->task = TAKE(first);
	plan->is_continued = true;
	plan->budget_left = run->status.agent.budget_left;
	if (run->status.agent.unsent)
		strv_printf(&plan->notices,
			    "%s never got the last %d of your prompts; \"paddock audit %s --filter "
			    "event:send\" has them",
			    plan->name, (int)run->status.agent.unsent, run_short_id(run->id));
	if (run->status.agent.is_limited)
		plan->to_type = xstrdup(GO_ON_TEXT);
	return check_session(plan, run, dir, err);
}

int local_plan_continue(const struct client *client, const struct run *run, struct plan *plan,
			struct error *err)
{
	scoped_fd int dir = local_open_folder(client, run->id, err);
	bool is_stranded = run->status.state == RUN_QUEUED && run->status.is_cut_off;

	if (!plan_runs_agent(&run->plan))
		return error_set(err, "%s is no agent's run; \"paddock rerun %s\" starts it again",
				 run->plan.name, run_short_id(run->id));
	if (run_is_live(run) && !is_stranded)
		return error_set(err, "%s %s", run->plan.name,
				 run->status.state == RUN_QUEUED ?
					 "is queued, and starts by itself" :
					 "has not ended; \"paddock send\" gives it a prompt");
	if (dir < 0 || (!is_stranded && check_ended(run, dir, err) < 0) ||
	    copy_plan(run, plan, err) < 0)
		return -1;
	if (!run_has_not_started(run))
		go_on_from(plan, run);
	plan->pty = true;
	if (local_check_again(plan, err) < 0 || renew_profile(plan, err) < 0)
		return -1;
	note_session(dir);

	/* With a hook, no conversation on record means that there has been none. */
	bool has_talked = fs_exists(dir, FOLDER_SESSION) || run->plan.is_continued ||
			  run->status.agent.turns > 0 ||
			  !json_get_string(plan->profile, "dialect", NULL);
	if (!run_has_not_started(run) && has_talked && resume_conversation(plan, run, dir, err) < 0)
		return -1;
	if (run_has_not_started(run) ?
		    plan->is_task_masked :
		    is_masked(&plan->command) || (plan->to_type && strstr(plan->to_type, MASK)))
		return error_set(
			err,
			"its command held a secret, which the record does not keep; start it anew");
	return 0;
}

int local_plan_check(const struct run *run, struct plan *plan, struct error *err)
{
	if (copy_plan(run, plan, err) < 0)
		return -1;
	forget_past(plan);
	forget_task(plan);
	free(TAKE(plan->group));
	free(TAKE(plan->budget));
	free(plan->name);
	plan->name = xasprintf("check-%s", run_short_id(run->id));
	plan->after = xstrdup(run->id);
	plan->checks_for = xstrdup(run->id);
	str_replace(&plan->cwd, plan->workspace);
	json_release(&plan->credentials);
	strv_free(&plan->inputs);
	strv_free(&plan->publish);
	strv_free(&plan->command);
	strv_split(&plan->command, "/bin/sh -c", " ");
	strv_push(&plan->command, plan->tasking.check);
	plan->is_bare = plan->checkpointing.is_off = true;
	plan->pty = false;
	plan->limits.timeout_ms = TASK_COMMAND_MS;
	return local_check_again(plan, err);
}

static const struct checkpoint *find_checkpoint(const struct run *run,
						const struct checkpoints *all, int64_t n,
						struct error *err)
{
	for (size_t i = all->count; i-- > 0;)
		if (n == CHECKPOINT_NOW || all->items[i].n == n)
			return &all->items[i];
	error_set(err, "%s has no checkpoint %lld; \"paddock checkpoints %s\" lists them",
		  run->plan.name, (long long)n, run_short_id(run->id));
	return NULL;
}

static void note_cut(struct plan *plan, const struct conversation_cut *cut)
{
	char time[TIME_TEXT_SIZE];

	strv_printf(&plan->notices,
		    "it has the conversation up to %s, with %lld prompt%s and %lld tool call%s%s",
		    time_format_local(cut->at_ms, "%T", time), (long long)cut->prompts,
		    cut->prompts == 1 ? "" : "s", (long long)cut->calls, cut->calls == 1 ? "" : "s",
		    cut->drops_call ? ": the agent cannot resume within the call that followed" :
				      "");
}

static int fork_conversation(const struct client *client, const struct run *run, int dir,
			     int64_t at_ms, const char *prompt, struct plan *plan,
			     struct error *err)
{
	json_object *resumes = json_get(plan->profile, "resumes", json_type_object);
	scoped_free char *first = run->speech.task ? xstrdup(run->speech.task) :
						     find_first_prompt(dir);
	struct conversation_cut cut;

	plan->pty = true;
	forget_task(plan);
	if (json_get(resumes, "arguments", json_type_array) && can_find_conversation(plan) &&
	    conversation_find_cut(local_state(client), run, at_ms, &plan->fork, &cut)) {
		words_resume(&plan->command, plan->profile, first ? first : "");
		plan->task = TAKE(first);
		plan->is_continued = true;
		str_replace(&plan->to_type, prompt);
		note_cut(plan, &cut);
		return 0;
	}
	if (!prompt && (!first || strstr(first, MASK)))
		return error_set(
			err, "%s has no conversation to go on from there; give the fork a prompt",
			run->plan.name);
	strv_printf(&plan->notices,
		    "there is no conversation that the agent could resume from there, so it starts "
		    "a new one%s",
		    prompt ? "" : " on the same task");
	plan->task = xstrdup(prompt ? prompt : first);
	task_set_command(plan, plan->profile);
	return 0;
}

int local_plan_fork(const struct client *client, const struct run *run, int64_t from,
		    const char *prompt, struct plan *plan, struct error *err)
{
	scoped_fd int dir = local_open_work(client, run, err);
	scoped_checkpoints struct checkpoints all = { 0 };
	scoped_free char *head = dir < 0 ? NULL : git_head_commit(run->plan.workspace);

	if (dir < 0)
		return -1;
	if (!head || !plan_promises(&run->plan)->files || run->plan.key)
		return error_set(err, "a fork is a worktree, which needs walls, a repository with "
				      "a commit, and a command");
	if (prompt && !plan_runs_agent(&run->plan))
		return error_set(err, "%s runs no agent, so its fork takes no prompt",
				 run->plan.name);
	if (from == CHECKPOINT_NOW)
		local_catch_up(client, run);

	const struct checkpoint *start = client->ops->checkpoints(client, run, &all, err) < 0 ?
						 NULL :
						 find_checkpoint(run, &all, from, err);
	if (!start || copy_plan(run, plan, err) < 0)
		return -1;
	forget_past(plan);
	str_replace(&plan->group, run_group(run));
	plan->fork = (struct forking){ xstrdup(run->id), start->n,
				       .commit = checkpoint_commit(run, dir, start->n) };
	plan->mode = MODE_WORKTREE;
	plan->budget_left = 0;

	strv_printf(&plan->notices, "it has the files of checkpoint %lld", (long long)start->n);
	if (local_check_again(plan, err) < 0 || renew_profile(plan, err) < 0 ||
	    (plan_runs_agent(plan) &&
	     fork_conversation(client, run, dir, from == CHECKPOINT_NOW ? INT64_MAX : start->at_ms,
			       prompt, plan, err) < 0))
		return -1;
	return is_masked(&plan->command) ? error_set(err, "its command held a secret, which the "
							  "record does not keep; start it anew") :
					   0;
}
