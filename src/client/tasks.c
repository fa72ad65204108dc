#include "paddock/client/tasks.h"

#include <ctype.h>
#include <errno.h>

#include "paddock/agents/profile.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/text.h"
#include "paddock/base/user.h"
#include "paddock/client/planning.h"
#include "paddock/git/refs.h"
#include "paddock/policy/settings.h"
#include "paddock/wire/socket.h"

#define RECENT_RUNS 200
#define PATHS_NAMED 8
#define NAME_WORDS 4
#define NAME_BYTES 32

/* The names of the latest runs, and their agents, the latest first. */
static void list_recent(const struct client *client, struct strv *names, struct strv *agents)
{
	scoped_strv struct strv ids = { 0 };

	client->ops->list(client, true, &ids);
	for (size_t i = ids.count; i-- > 0 && ids.count - i <= RECENT_RUNS;) {
		scoped_run struct run run = { 0 };

		if (client->ops->load(client, ids.items[i], &run, IGNORED) < 0)
			continue;
		strv_push(names, run.plan.name);
		if (run.plan.agent)
			strv_push_unique(agents, run.plan.agent);
	}
}

/* The caller owns the result. */
static json_object *load_profile(const char *agent, struct error *err)
{
	scoped_policy struct policy policy = { 0 };
	scoped_strv struct strv layers = { 0 };

	return profile_load(agent, &policy, &layers, err);
}

static bool is_installed(const char *agent)
{
	scoped_json json_object *profile = load_profile(agent, IGNORED);
	const char *program = json_get_string(profile, "program", ""), *path = user_getenv("PATH");
	scoped_free char *found = *program && !strchr(program, '/') ?
					  fs_find_program(program, path ? path : "") :
					  NULL;

	return found || (*program == '/' && fs_exists(AT_FDCWD, program));
}

void tasks_list_agents(const struct client *client, struct strv *agents)
{
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv all = { 0 };
	scoped_settings struct settings settings = { 0 };

	if (settings_load(&settings, IGNORED) == 0 && settings.agent)
		strv_push(agents, settings.agent);
	list_recent(client, &names, &all);
	profile_list(&all);
	strv_each(agent, &all)
		if (!strv_contains(agents, agent) && is_installed(agent))
			strv_push(agents, agent);
}

/* Its first few telling words, joined by dashes. The caller owns the result. */
static char *name_from(const char *prompt)
{
	static const char *const fillers[] = { "a",  "an",     "and",  "can", "could", "for",
					       "i",  "in",     "is",   "it",  "me",    "of",
					       "on", "please", "that", "the", "this",  "to",
					       "we", "with",   "you" };
	scoped_free char *inert = xstrdup(prompt);
	scoped_strv struct strv words = { 0 };
	struct buf name = { 0 };
	size_t count = 0;

	for (char *at = inert; *at; at++)
		if (!(*at & 0x80))
			*at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : ' ';
	strv_split(&words, inert, " ");
	strv_each(word, &words) {
		size_t length = utf8_whole_length(
			word, text_safe_length(word, MIN(strlen(word), (size_t)NAME_BYTES)));

		if (STR_INDEX(fillers, word) >= 0 || length == 0)
			continue;
		if (count++ == NAME_WORDS ||
		    (name.length > 0 && name.length + length >= NAME_BYTES))
			break;
		buf_printf(&name, "%s%.*s", name.length ? "-" : "", (int)length, word);
	}
	/* Those would be taken for other words for a run. */
	if (!buf_text(&name)[strspn(buf_text(&name), "0123456789abcdef-")] ||
	    str_eq(buf_text(&name), "last"))
		buf_puts(&name, name.length ? "-task" : "task");
	return buf_take(&name);
}

void task_name_apart(const struct client *client, struct plan *plan, const char *name)
{
	scoped_free char *stem = xstrdup(name);
	scoped_strv struct strv taken = { 0 };
	scoped_strv struct strv agents = { 0 };

	list_recent(client, &taken, &agents);
	str_replace(&plan->name, stem);
	for (int number = 2; strv_contains(&taken, plan->name); number++) {
		free(plan->name);
		plan->name = xasprintf("%s-%d", stem, number);
	}
}

/* A name is listed everywhere, so no secret may be a part of it. */
static void name_task(const struct client *client, struct plan *plan)
{
	struct run secrets = { .plan = *plan };
	scoped_json json_object *masked = json_object_new_string(plan->task);

	run_learn_secrets(&secrets);
	redact_json(&secrets.redactor, masked);
	redactor_free(&secrets.redactor);

	scoped_free char *name = name_from(json_object_get_string(masked));
	task_name_apart(client, plan, name);
}

static int choose_agent(const struct client *client, struct plan *plan, struct error *err)
{
	scoped_strv struct strv agents = { 0 };

	if (plan->agent && str_eq(plan->agent, AGENT_NONE))
		return error_set(err,
				 "a task needs an agent; \"paddock run\" starts any other command");
	if (plan->agent)
		return 0;
	tasks_list_agents(client, &agents);
	if (agents.count == 0)
		return error_set(err,
				 "no agent is on your PATH; install one, such as claude or codex");
	return plan_set(plan, "agent", agents.items[0], err);
}

/* A blank keeps an agent from taking a prompt for an option, a file or one of its subcommands. */
void task_set_command(struct plan *plan, json_object *profile)
{
	json_object *form = json_get(profile, "prompt", json_type_object);
	const char *prompt = plan->task;
	bool may_be_subcommand = json_count(json_get(profile, "plain", json_type_array)) > 0 &&
				 !prompt[strspn(prompt, "abcdefghijklmnopqrstuvwxyz-")];

	strv_free(&plan->command);
	strv_push(&plan->command, json_get_string(profile, "program", ""));
	if (json_get_bool(form, "isTyped")) {
		plan->to_type = xstrdup(prompt);
		return;
	}
	json_get_strv(form, "after", &plan->command);
	strv_printf(&plan->command, "%s%s%s", strchr("-@", *prompt) ? " " : "", prompt,
		    may_be_subcommand ? " " : "");
}

/* Unless an option or a policy says otherwise, a task has a worktree if it can. */
static int choose_mode(struct plan *plan, bool *lacks_commit, struct error *err)
{
	scoped_plan struct plan trial = { .ignores_files = plan->ignores_files };
	scoped_layers struct layers layers = { 0 };

	trial.mode = plan->mode;
	strv_extend(&trial.command, &plan->command);
	strv_extend(&trial.choices, &plan->choices);
	str_replace(&trial.agent, plan->agent);
	str_replace(&trial.workspace, plan->workspace);
	if (plan_find_policy(&trial, &layers, err) < 0)
		return -1;

	scoped_free char *commit = trial.workspace ? git_head_commit(trial.workspace) : NULL;
	bool is_free = str_eq(policy_get(&layers.policy, "mode")->source, SOURCE_BUILT_IN) &&
		       promises_by_word(policy_get(&layers.policy, "isolation")->value)->files;
	*lacks_commit = is_free && !commit;
	return commit && is_free ? plan_set(plan, "mode", run_mode_names[MODE_WORKTREE], err) : 0;
}

/* Whether a task that waits for it could ever start. */
static int check_prospects(const struct client *client, const struct run *earlier,
			   struct error *err)
{
	scoped_free char *successor = client->ops->successor(client, earlier->id);

	if (run_is_live(earlier) || run_is_done(earlier) || earlier->status.is_cut_off || successor)
		return 0;
	return error_set(err, "%s has ended without being done; \"paddock continue %s\" first",
			 earlier->plan.name, run_short_id(earlier->id));
}

static int follow_earlier(const struct client *client, struct plan *plan, const char *word,
			  struct run *earlier, struct error *err)
{
	if (client_find(client, word, earlier, err) < 0)
		return error_context(err, "--after");
	if (!earlier->plan.workspace)
		return error_set(err, "--after: %s has no workspace to go on in",
				 earlier->plan.name);

	if (check_prospects(client, earlier, err) < 0)
		return error_context(err, "--after");
	plan->after = xstrdup(earlier->id);
	if (!plan->workspace)
		plan->workspace = xstrdup(earlier->plan.workspace);
	return plan_has_choice(plan, "mode") ?
		       0 :
		       plan_set(plan, "mode", run_mode_names[earlier->plan.mode], err);
}

/* A result that lies in the workspace itself shows through an overlay too. */
static int check_earlier(const struct plan *plan, const struct run *earlier, struct error *err)
{
	enum run_mode mode = earlier->plan.mode;

	if (!plan->workspace || !str_eq(plan->workspace, earlier->plan.workspace))
		return error_set(
			err,
			"--after: %s works in %s, and so must a task that starts from its result",
			earlier->plan.name, earlier->plan.workspace);
	if (plan->mode != mode && !(mode == MODE_LIVE && plan->mode == MODE_REVIEW))
		return error_set(
			err,
			"--after: %s is in %s mode, and a task in %s mode would not see its result",
			earlier->plan.name, run_mode_names[mode], run_mode_names[plan->mode]);
	if (earlier->plan.remove && mode != MODE_LIVE)
		return error_set(err, "--after: %s has --rm, so its result goes when it ends",
				 earlier->plan.name);
	return 0;
}

int task_plan(const struct client *client, struct plan *plan, const char *prompt, const char *after,
	      struct error *err)
{
	scoped_run struct run earlier = { 0 };
	bool is_named = plan->name != NULL, lacks_commit = false;

	plan->pty = true;
	plan->task = prompt_clean(prompt, err);
	if (!plan->task || choose_agent(client, plan, err) < 0)
		return -1;

	scoped_json json_object *profile = load_profile(plan->agent, err);
	if (!profile)
		return -1;
	if (!is_installed(plan->agent) && !plan_has_choice(plan, "rootfs") &&
	    !plan_has_choice(plan, "image"))
		return error_set(
			err, "%s is not on your PATH; install it, or choose another with --agent",
			json_get_string(profile, "program", ""));
	task_set_command(plan, profile);
	if ((after ? follow_earlier(client, plan, after, &earlier, err) :
		     choose_mode(plan, &lacks_commit, err)) < 0 ||
	    plan_resolve(plan, err) < 0 || (after && check_earlier(plan, &earlier, err) < 0))
		return -1;
	if (lacks_commit)
		strv_printf(&plan->notices,
			    "there is no git commit here to make a copy of, so the agent works in "
			    "your own files%s",
			    plan_takes_checkpoints(plan) ?
				    "; \"paddock rewind\" takes back what it does" :
				    ", with no checkpoints");
	if (!is_named)
		name_task(client, plan);
	return 0;
}

int task_continue(const struct client *client, const struct run *run, const char *prompt,
		  struct launch launch, char id[RUN_ID_SIZE], struct error *err)
{
	scoped_free char *clean = prompt ? prompt_clean(prompt, err) : NULL;
	scoped_plan struct plan plan = { 0 };
	scoped_run struct run earlier = { 0 };

	if ((prompt && !clean) || client->ops->plan_continue(client, run, &plan, err) < 0)
		return -1;
	if (clean && !plan.is_continued)
		return error_set(err,
				 "%s has yet to take its first prompt; continue it without another",
				 run->plan.name);
	if (clean)
		plan.to_type = TAKE(clean);
	if (plan.after && client->ops->load(client, plan.after, &earlier, err) == 0 &&
	    check_prospects(client, &earlier, err) < 0)
		return -1;
	launch.plan = &plan;
	if (plan.id)
		return client->ops->start_task(client, &launch, id, err);

	scoped_fd int socket = client->ops->launch(client, &launch, id, err);
	return socket < 0 ? -1 : 0;
}

void tasks_list_cut_off(const struct client *client, size_t latest, struct strv *ids)
{
	scoped_strv struct strv all = { 0 };

	client->ops->list(client, true, &all);
	for (size_t i = all.count - MIN(latest, all.count); i < all.count; i++) {
		scoped_run struct run run = { 0 };

		if (client->ops->load(client, all.items[i], &run, IGNORED) == 0 &&
		    run.status.is_cut_off)
			strv_push(ids, all.items[i]);
	}
	client_order_by_start(client, ids);
}

int task_send(const struct client *client, const struct run *run, struct sending sending,
	      struct error *err)
{
	scoped_free char *text = prompt_clean(sending.text, err);
	scoped_fd int socket = text ? order_connect(client, run, err) : -1;
	scoped_message struct message answer = { 0 };

	if (socket < 0 && text && run->status.state == RUN_QUEUED)
		return error_advise(err,
				    "\"paddock wait --until done %s\" waits for its first turn",
				    run_short_id(run->id));
	if (socket < 0 && text && err->code == ESRCH && run->plan.agent)
		return error_advise(err, "\"paddock continue %s\" starts it again",
				    run_short_id(run->id));
	if (socket < 0)
		return -1;

	json_object *order = message_new(MSG_SEND);
	json_set_string(order, "text", text);
	json_set_bool(order, "wait", sending.wants_reply);
	json_set_bool(order, "whenLifted", sending.awaits_lift);
	if (sending.question)
		json_set_int(order, "question", *sending.question);
	if (message_send(socket, order, NULL, 0, err) < 0 ||
	    message_expect(socket, MSG_OK, &answer, err) < 0)
		return order_explain(run, err);
	return fd_take(&socket);
}

int task_tell(const struct client *client, const struct run *run, const char *text,
	      struct launch launch, struct error *err)
{
	char id[RUN_ID_SIZE];

	if (!plan_runs_agent(&run->plan))
		return error_set(err, "%s runs no agent that could be told", run->plan.name);
	if (!run_is_live(run))
		return task_continue(client, run, text, launch, id, err) < 0 ? -1 : 1;

	scoped_fd int socket = task_send(client, run, (struct sending){ .text = text }, err);
	return socket < 0 ? -1 : 0;
}

char *task_describe_lift(const struct run *run)
{
	int64_t lifts_ms = run->status.agent.lifts_ms;
	char time[TIME_TEXT_SIZE];

	if (lifts_ms <= clock_wall_ms())
		return xasprintf("%s is told now, and every 5 minutes until its limit has lifted",
				 run->plan.name);
	return xasprintf("%s will be told at %s, when its limit lifts", run->plan.name,
			 time_format_local(lifts_ms, "%a %T", time));
}

char *task_await_reply(const struct run *run, int socket,
		       void (*notice)(void *context, const char *text), struct error *err)
{
	scoped_message struct message end = { 0 };
	int result;

	socket_set_patience(socket, 0);
	while ((result = message_receive(socket, &end, err)) == 0 && end.type == MSG_NOTICE)
		notice(NULL, json_get_string(end.body, "text", ""));
	if (result < 0 && err->code == EPIPE)
		error_set(err, "%s has ended before it replied", run->plan.name);
	else if (result == 0 && end.type == MSG_ERROR)
		message_to_error(&end, err);
	else if (result == 0 && json_get_bool(end.body, "failed"))
		error_set(err, "%s has met an error: %s", run->plan.name,
			  json_get_string(end.body, "text", ""));
	else if (result == 0)
		return xstrdup(json_get_string(end.body, "text", ""));
	return NULL;
}

int task_view(const struct client *client, const struct run *run)
{
	int socket = run->status.agent.attention ? order_connect(client, run, IGNORED) : -1;

	if (socket >= 0)
		message_post(socket, message_new(MSG_VIEW));
	return socket;
}

struct change_sum {
	struct strv paths; /* the first few */
	long long files, added, removed;
};

static void pass_note(void *context, const char *text)
{
	(void)context, (void)text;
}

static void pass_commit(void *context, json_object *commit)
{
	(void)context, (void)commit;
}

static int add_change(void *context, json_object *file, const struct buf *patch)
{
	struct change_sum *sum = context;

	(void)patch;
	if (sum->files++ < PATHS_NAMED)
		strv_push(&sum->paths, json_get_string(file, "path", ""));
	sum->added += json_get_int(file, "added", 0);
	sum->removed += json_get_int(file, "removed", 0);
	return 0;
}

char *task_describe_changes(const struct client *client, const struct run *run)
{
	static const struct diff_handlers handlers = { pass_note, pass_commit, .file = add_change };
	const struct selection tracked = { .skips_ignored = true };
	struct change_sum sum = { 0 };

	if (!run_has_agent(run) || !run->plan.workspace || run_has_not_started(run))
		return NULL;

	int result = client->ops->diff(client, run, NULL, &tracked, &handlers, &sum, IGNORED);
	scoped_free char *paths = strv_join(&sum.paths, ", ");
	strv_free(&sum.paths);
	if (result < 0 || sum.files == 0)
		return result < 0 ? NULL : xstrdup("no files");
	return xasprintf("%lld file%s, +%lld -%lld: %s%s", sum.files, sum.files == 1 ? "" : "s",
			 sum.added, sum.removed, paths, sum.files > PATHS_NAMED ? ", ..." : "");
}
