#include "leading.h"

#include <poll.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/client/feed.h"
#include "paddock/client/planning.h"
#include "paddock/client/tasks.h"
#include "tools.h"

#define LIVE_MAX 16
#define LOOK_MS 100
#define WAIT_MS (10 * MINUTE_MS)

static const struct client *client_of(const struct leader *leader)
{
	return leader->box->client;
}

static int plan_task(const struct leader *leader, const char *agent, const char *prompt,
		     const char *name, struct plan *plan, struct error *err)
{
	if (leader->offer.choose(leader->offer.chooser, plan, err) < 0 ||
	    (!leader->downloads && plan_set(plan, "downloads", "false", err) < 0) ||
	    (!leader->lends && plan_set(plan, "lending", "false", err) < 0) ||
	    plan_set(plan, "agent", agent, err) < 0)
		return -1;
	free(TAKE(plan->name));
	plan->remove = false;
	plan->leader = xstrdup(leader->box->key);
	if (name && plan_set(plan, "name", name, err) < 0)
		return -1;
	if (task_plan(client_of(leader), plan, prompt, NULL, err) < 0)
		return -1;
	if (name)
		task_name_apart(client_of(leader), plan, name);
	return json_get_string(plan->profile, "dialect", NULL) ?
		       0 :
		       error_set(err, "%s has no hook, by which rules and a budget would hold",
				 agent);
}

/* All of a plan but its task, and the user's registries, of which more may be learnt. */
static json_object *rights_of(const struct plan *plan)
{
	struct plan bare = *plan;
	scoped_json json_object *policy = json_object_new_object();
	json_object *rules = json_object_new_array(), *rule;

	json_merge(policy, plan->policy);
	json_each(rule, json_get(plan->policy, "rules", json_type_array))
		if (!str_after(json_get_string(rule, "source", ""), OWN_SOURCE))
			json_object_array_add(rules, json_object_get(rule));
	json_set(policy, "rules", rules);
	bare.policy = policy;
	bare.command = (struct strv){ 0 };
	bare.name = bare.task = bare.to_type = NULL;
	bare.sources = NULL;
	bare.asks_managers = false;
	return plan_to_json(&bare);
}

/* Tasks get the server's options, and a sandbox with a key may have been opened with others. */
static int check_options(const struct leader *leader, const struct plan *served, struct error *err)
{
	scoped_plan struct plan own = { 0 };

	if (leader->offer.choose(leader->offer.chooser, &own, err) < 0)
		return -1;
	plan_drop_choice(&own, "budget");

	scoped_free char *given = text_command(&own.choices);
	scoped_free char *kept = text_command(&served->choices);
	strv_extend(&own.command, &served->command);
	if (plan_resolve(&own, err) < 0)
		return -1;
	if (str_eq(given, kept) &&
	    str_eq(own.workspace ? own.workspace : "", served->workspace ? served->workspace : ""))
		return 0;
	return error_set(err,
			 "%s was opened with other options, or elsewhere; give the same here, "
			 "since its tasks get these",
			 leader->box->key);
}

int leader_open(struct leader *leader, struct box *box, struct mcp_offer offer,
		const struct plan *served, json_object *catalog, struct error *err)
{
	scoped_strv struct strv agents = { 0 };
	scoped_strv struct strv usable = { 0 };

	*leader = (struct leader){ box, offer, json_object_new_object(), served->downloads,
				   served->lends };
	if (check_options(leader, served, err) < 0)
		return error_context(err, "--allow-tasks");
	error_set(err, "no agent is on your PATH");
	tasks_list_agents(box->client, &agents);
	strv_each(agent, &agents) {
		scoped_plan struct plan plan = { 0 };

		if (plan_task(leader, agent, "any", "any", &plan, err) < 0)
			continue;
		json_set(leader->rights, agent, rights_of(&plan));
		strv_push(&usable, agent);
	}
	if (usable.count == 0)
		return error_context(err, "--allow-tasks");
	catalog_add_leaders(catalog);
	json_set_strv(
		json_part(json_part(json_part(catalog_find(catalog, "start_task"), "inputSchema"),
				    "properties"),
			  "agent"),
		"enum", &usable);
	return 0;
}

void leader_close(struct leader *leader)
{
	json_release(&leader->rights);
}

static int load_task(const struct leader *leader, const char *id, struct snapshot *task,
		     struct error *err)
{
	const struct client *client = client_of(leader);

	if (!run_id_is_valid(id) || client->ops->load(client, id, &task->run, IGNORED) < 0 ||
	    !task->run.plan.leader || !str_eq(task->run.plan.leader, leader->box->key))
		return error_set(err, "you have no task \"%.40s\"; list_tasks has yours", id);
	snapshot_refresh(task, client, IGNORED);
	return 0;
}

static const char *state_of(const struct run *run)
{
	const struct agent_status *agent = &run->status.agent;

	if (run->status.state != RUN_RUNNING)
		return run_state_names[run->status.state];
	if (run_need(run))
		return attention_names[run_need(run)];
	return attention_names[agent->turns == 0 || agent->unsent > 0 ? ATTENTION_WORKING :
									agent->attention];
}

static json_object *describe(const struct run *run)
{
	json_object *task = json_object_new_object();

	json_set_string(task, "id", run->id);
	json_set_string(task, "name", run->plan.name);
	json_set_string(task, "agent", run->plan.agent);
	json_set_string(task, "state", state_of(run));
	json_set_string(task, "budget", run->plan.budget);
	json_set_string(task, "lastMessage", run->speech.last_message);
	json_set_int(task, "tokens", budget_used((struct budget){ 0 }, &run->status.agent.spent));
	return task;
}

typedef void task_fn(void *context, const struct run *run);

static void for_each_task(const struct leader *leader, task_fn *take, void *context)
{
	scoped_strv struct strv ids = { 0 };

	client_of(leader)->ops->list(client_of(leader), true, &ids);
	strv_each(id, &ids) {
		scoped_snapshot struct snapshot task = { 0 };

		if (load_task(leader, id, &task, IGNORED) == 0)
			take(context, &task.run);
	}
}

struct pool {
	struct budget left;
	int live;
};

/* A live task may yet use all of its own. */
static void draw_from(void *context, const struct run *run)
{
	struct pool *pool = context;
	struct budget own = { 0 };

	if (run_is_live(run) && run->plan.budget)
		budget_parse(run->plan.budget, &own, IGNORED);
	pool->live += run_is_live(run);
	pool->left.amount -= MAX(own.is_money == pool->left.is_money ? own.amount : 0,
				 budget_used(pool->left, &run->status.agent.spent));
}

static int allot_budget(const struct leader *leader, struct plan *plan, const char *asked,
			struct error *err)
{
	struct pool pool = { 0 };
	struct budget share = { 0 };
	char text[UNIT_TEXT_SIZE];

	if ((plan->budget && budget_parse(plan->budget, &pool.left, err) < 0) ||
	    (asked && budget_parse(asked, &share, err) < 0))
		return -1;
	for_each_task(leader, draw_from, &pool);
	if (pool.live >= LIVE_MAX)
		return error_set(err, "you have %d live tasks already; stop one", LIVE_MAX);
	if (!plan->budget) {
		str_replace(&plan->budget, asked);
		return 0;
	}
	pool.left.amount = MAX(pool.left.amount, 0);
	if (!asked)
		share = (struct budget){ pool.left.amount / 2, pool.left.is_money };
	if (share.is_money != pool.left.is_money || share.amount > pool.left.amount ||
	    share.amount == 0)
		return error_set(
			err,
			"your tasks share a budget, of which %s is left; ask for no more, in %s",
			budget_format(pool.left, text), pool.left.is_money ? "dollars" : "tokens");
	free(plan->budget);
	plan->budget = share.is_money ?
			       xasprintf("$%lld.%02lld", (long long)(share.amount / DOLLAR),
					 (long long)(share.amount % DOLLAR / (DOLLAR / 100))) :
			       xasprintf("%lld", (long long)share.amount);
	return budget_parse(plan->budget, &share, err);
}

static json_object *describe_afresh(const struct leader *leader, const char *id, struct error *err)
{
	scoped_snapshot struct snapshot task = { 0 };

	return load_task(leader, id, &task, err) < 0 ? NULL : describe(&task.run);
}

/* Agents take those for their own commands, some of which run a shell that no hook sees. */
static int check_text(const char *text, struct error *err)
{
	while (*text && ((unsigned char)*text <= ' ' || (unsigned char)*text > '~'))
		text++;
	return *text && strchr("!/", *text) ?
		       error_set(
			       err,
			       "a text for a task cannot start with ! or /; put words before it") :
		       0;
}

static json_object *start_task(const struct leader *leader, json_object *arguments,
			       struct error *err)
{
	const struct client *client = client_of(leader);
	struct json_object_iterator usual = json_object_iter_begin(leader->rights);
	const char *agent = json_get_string(arguments, "agent", json_object_iter_peek_name(&usual));
	const char *prompt = json_get_string(arguments, "prompt", "");
	scoped_plan struct plan plan = { 0 };
	char id[RUN_ID_SIZE];

	/* One at a time, or two could have the same part of the budget. */
	scoped_fd int turn = box_lock(leader->box, err);
	if (turn < 0 || check_text(prompt, err) < 0 ||
	    plan_task(leader, agent, prompt, json_get_string(arguments, "name", NULL), &plan, err) <
		    0)
		return NULL;

	/* The leader may be able to change a policy's file. */
	scoped_json json_object *rights = rights_of(&plan);
	if (!json_object_equal(rights, json_object_object_get(leader->rights, agent))) {
		error_set(err, "the policy has changed since this server began, so it starts no "
			       "task; the person can start the server again");
		return NULL;
	}
	if (allot_budget(leader, &plan, json_get_string(arguments, "budget", NULL), err) < 0 ||
	    client->ops->start_task(client,
				    &(struct launch){ &plan, LAUNCH_DETACHED,
						      .notice = leader->box->notice },
				    id, err) < 0)
		return NULL;
	return describe_afresh(leader, id, err);
}

static json_object *send_task(const struct leader *leader, const struct run *run,
			      json_object *arguments, struct error *err)
{
	const struct sending sending = { .text = json_get_string(arguments, "text", "") };
	scoped_fd int socket = check_text(sending.text, err) < 0 ?
				       -1 :
				       task_send(client_of(leader), run, sending, err);

	return socket < 0 ? NULL : describe_afresh(leader, run->id, err);
}

static json_object *wait_task(const struct leader *leader, const struct run *run,
			      json_object *arguments, struct error *err)
{
	int64_t until_ms = clock_awake_ms() + json_get_int(arguments, "timeoutMs", WAIT_MS);

	for (;; poll(NULL, 0, LOOK_MS)) {
		scoped_json json_object *task = describe_afresh(leader, run->id, err);
		const char *state = json_get_string(task, "state", "");

		if (clock_awake_ms() >= until_ms ||
		    !(str_eq(state, attention_names[ATTENTION_WORKING]) ||
		      str_eq(state, run_state_names[RUN_QUEUED])))
			return TAKE(task);
	}
}

static json_object *stop_task(const struct leader *leader, const struct run *run,
			      json_object *arguments, struct error *err)
{
	const struct client *client = client_of(leader);
	scoped_run struct run ended = { 0 };
	int is_live = run->status.state == RUN_QUEUED ? client->ops->cancel(client, run, err) :
							run_is_live(run);

	(void)arguments;
	if (is_live < 0 ||
	    (is_live && (order_send(client, run, (struct order){ .type = MSG_STOP }, err) < 0 ||
			 client->ops->load(client, run->id, &ended, err) < 0 ||
			 await_end(client, &ended, NULL, err) < 0)))
		return NULL;
	return describe_afresh(leader, run->id, err);
}

struct gathered {
	struct buf patch;
	struct strv files;
	size_t most;
	bool is_cut;
};

static void pass_note(void *context, const char *text)
{
	(void)context, (void)text;
}

static void pass_commit(void *context, json_object *commit)
{
	(void)context, (void)commit;
}

static int take_file(void *context, json_object *file, const struct buf *patch)
{
	struct gathered *all = context;
	size_t room = all->most - all->patch.length;

	all->is_cut |= patch->length > room || all->files.count == KIB;
	if (all->files.count < KIB)
		strv_push(&all->files, json_get_string(file, "path", ""));
	buf_append(&all->patch, buf_text(patch), MIN(patch->length, room));
	return 0;
}

static json_object *diff_task(const struct leader *leader, const struct run *run,
			      json_object *arguments, struct error *err)
{
	static const struct diff_handlers handlers = { pass_note, pass_commit, .file = take_file };
	struct gathered all = { .most = (size_t)json_get_int(arguments, "maxOutput",
							     OUTPUT_DEFAULT_BYTES) };
	scoped_json json_object *result = json_object_new_object();
	int status = client_of(leader)->ops->diff(client_of(leader), run, NULL,
						  &(struct selection){ .skips_ignored = true },
						  &handlers, &all, err);

	buf_truncate(&all.patch, utf8_whole_length(buf_text(&all.patch), all.patch.length));
	json_set_buf(result, "patch", &all.patch);
	json_set_strv(result, "files", &all.files);
	json_set_bool(result, "truncated", all.is_cut);
	buf_free(&all.patch);
	strv_free(&all.files);
	return status < 0 ? NULL : TAKE(result);
}

static void add_described(void *list, const struct run *run)
{
	json_object_array_add(list, describe(run));
}

static json_object *list_tasks(const struct leader *leader, json_object *arguments,
			       struct error *err)
{
	json_object *result = json_object_new_object(), *list = json_object_new_array();

	(void)arguments, (void)err;
	for_each_task(leader, add_described, list);
	json_set(result, "tasks", list);
	return result;
}

/* Each has one of the two functions, whose results are the caller's. */
static const struct leading_tool {
	const char *name;
	json_object *(*on_all)(const struct leader *leader, json_object *arguments,
			       struct error *err);
	json_object *(*on_one)(const struct leader *leader, const struct run *run,
			       json_object *arguments, struct error *err);
} tools[] = {
	{ "start_task", .on_all = start_task }, { "list_tasks", .on_all = list_tasks },
	{ "send_task", .on_one = send_task },	{ "wait_task", .on_one = wait_task },
	{ "diff_task", .on_one = diff_task },	{ "stop_task", .on_one = stop_task },
};

static const struct leading_tool *find_tool(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(tools); i++)
		if (str_eq(tools[i].name, name))
			return &tools[i];
	return NULL;
}

bool leading_has_tool(const char *name)
{
	return find_tool(name) != NULL;
}

int leading_do(const void *subject, struct message *result, struct error *err)
{
	const struct leading_call *call = subject;
	const struct leading_tool *tool = find_tool(call->name);
	scoped_snapshot struct snapshot task = { 0 };

	if (tool->on_one &&
	    load_task(call->leader, json_get_string(call->arguments, "id", ""), &task, err) < 0)
		return -1;

	json_object *outcome = tool->on_one ?
				       tool->on_one(call->leader, &task.run, call->arguments, err) :
				       tool->on_all(call->leader, call->arguments, err);
	return outcome ? chore_attach(result, outcome, err) : -1;
}
