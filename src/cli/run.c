/* run, rerun, open, mcp and login: the commands that start a run, and the options they share. */
#include "run.h"
#include "helpers.h"
#include "paddock/agents/login.h"
#include "paddock/agents/profile.h"
#include "paddock/base/fd.h"
#include "paddock/client/planning.h"
#include "paddock/client/stdio.h"
#include "paddock/mcp/server.h"
#include "piped.h"
#include "print.h"
#include "terminal.h"

#include <sys/random.h>

#define OPTION(name, letter, value, help, ...) { name, letter, value, help },
#define SETTING(...)

const struct option_spec sandbox_options[] = {
#include "paddock/model/settings.def"
	{ 0 },
};

static int take_option(struct plan *plan, const struct option_spec *option, const char *value,
		       struct error *err)
{
	const char *negated = str_after(option->name, "no-");

	if (option->value)
		return plan_set(plan, option->name, value, err);
	return plan_set(plan, negated ? negated : option->name, negated ? "false" : "true", err);
}

int plan_from_call(struct plan *plan, const struct call *call, struct error *err)
{
	const char *name = call_option(call, "name");

	if (name && plan_set(plan, "name", name, err) < 0)
		return error_context(err, "--name");
	plan->remove = call_option(call, "rm") != NULL;
	for (size_t i = 0; i < call->option_names.count; i++) {
		const struct option_spec *option = sandbox_options;

		while (option->name && !str_eq(option->name, call->option_names.items[i]))
			option++;
		if (option->name &&
		    take_option(plan, option, call->option_values.items[i], err) < 0)
			return error_context(err, "--%s", option->name);
	}
	return 0;
}

int plan_choose_from_call(const void *call, struct plan *plan, struct error *err)
{
	return plan_from_call(plan, call, err);
}

static int make_plan(const struct call *call, struct plan *plan, struct error *err)
{
	if (plan_from_call(plan, call, err) < 0)
		return -1;
	if (call_option(call, "tty") && call_option(call, "no-tty"))
		return error_set(err, "-t asks for a terminal and -T forbids one; choose one");
	strv_extend(&plan->command, &call->operands);
	plan->pty = call_option(call, "tty") || (!call_option(call, "no-tty") &&
						 !call_option(call, "json") && is_on_terminal());
	if (plan_resolve(plan, err) < 0)
		return -1;
	if (plan->remove && plan_keeps_changes(plan) && isatty(STDERR_FILENO))
		strv_push(&plan->notices, "with --rm, its changes go when it ends");
	return 0;
}

static int run_detached(struct call *call, const struct plan *plan, struct error *err)
{
	struct launch launch = { plan, LAUNCH_DETACHED, stdio_window(STDOUT_FILENO),
				 .notice = say_notice };
	scoped_run struct run run = { 0 };
	char id[RUN_ID_SIZE];
	scoped_fd int socket = call->client.ops->launch(&call->client, &launch, id, err);

	if (socket < 0)
		return -1;
	if (!call_option(call, "json")) {
		print_line("%s", id);
		return 0;
	}

	/* With --rm it may be gone already, and then its id is all that is left to say. */
	bool is_there = call->client.ops->load(&call->client, id, &run, err) == 0;
	json_object *object = is_there ? run_to_json(&run) : json_object_new_object();
	json_set_string(object, "id", id);
	print_json(object);
	return 0;
}

static void print_result(const struct run *run, const struct capture captures[2])
{
	static const char *const keys[] = { "stdout", "stderr" };
	json_object *result = json_object_new_object();
	bool truncated = false;

	json_set(result, "id", *run->id ? json_object_new_string(run->id) : NULL);
	json_set_int(result, "exitCode", run->status.exit_code);
	json_set_string(result, "endReason", end_reason_names[run->status.end_reason]);
	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		scoped_buf struct buf text = { 0 };

		truncated |= capture_text(&captures[i], CAPTURE_ENDS, &text);
		json_set_buf(result, keys[i], &text);
	}
	json_set_bool(result, "truncated", truncated);
	json_set_int(result, "durationMs", run->status.duration_ms);
	json_set_int(result, "cpuMs", run->status.usage.cpu_us / 1000);
	json_set_int(result, "memoryPeak", run->status.usage.memory_peak);
	run_findings_add_json(result, run);
	json_set(result, "outbox",
		 run->outbox ? json_object_get(run->outbox) : json_object_new_array());
	if (plan_keeps_changes(&run->plan))
		json_set_int(result, "changed", run->status.changed);
	json_set_string(result, "hook", run->status.hook == HOOK_SILENT ? "silent" : NULL);
	if (plan_isolation_mark(&run->plan))
		json_set_string(result, "isolation", isolation_names[run->plan.isolation]);
	print_json(result);
}

static int run_on_pipes(struct call *call, struct run *run, struct error *err)
{
	struct capture captures[2] = { 0 };
	bool as_json = call_option(call, "json") != NULL;
	int result = piped_run(&call->client, run, as_json ? captures : NULL, err);

	/* A missing program is the command's failure and not Paddock's, so it has a result. */
	if (result < 0 && as_json && err->status > STATUS_PADDOCK_FAILED) {
		scoped_free char *line = xasprintf("paddock: %s\n", err->text);

		capture_add(&captures[1], line, strlen(line));
		run->status = (struct run_status){ .state = RUN_ENDED, .exit_code = err->status };
		result = 0;
	}
	if (result == 0 && as_json)
		print_result(run, captures);
	capture_free(&captures[0]);
	capture_free(&captures[1]);
	if (result < 0)
		return -1;
	return as_json ? run->status.exit_code : report_end(run);
}

static int launch(struct call *call, struct run *run, struct error *err)
{
	if (call_option(call, "detach"))
		return run_detached(call, &run->plan, err);
	if (!run->plan.pty || call_option(call, "json") || !is_on_terminal())
		return run_on_pipes(call, run, err);
	return launch_on_terminal(call, run, err);
}

static int run_anew(struct call *call, struct error *err)
{
	scoped_run struct run run = { 0 };

	return make_plan(call, &run.plan, err) < 0 ? -1 : launch(call, &run, err);
}

static int amend_plan(const struct call *call, struct plan *plan, struct error *err)
{
	static const char *const limits[] = { "memory", "cpu", "pids", "disk", "timeout" };

	for (size_t i = 0; i < ARRAY_LEN(limits); i++) {
		const char *value = call_option(call, limits[i]);

		if (value && option_apply(plan, limits[i], value, err) < 0)
			return error_context(err, "--%s", limits[i]);
	}
	if (call_option(call, "from-top") && plan->workspace)
		str_replace(&plan->cwd, plan->workspace);
	if (!call_option(call, "detach"))
		plan->pty = !call_option(call, "json") && is_on_terminal();
	return plan_check_mode(plan, err);
}

static int rerun(struct call *call, struct error *err)
{
	const struct strv *words = &call->operands;
	scoped_run struct run earlier = { 0 };
	scoped_run struct run run = { 0 };

	if (client_find(&call->client, words->items[0], &earlier, err) < 0 ||
	    call->client.ops->plan_rerun(&call->client, &earlier,
					 &(struct strv){ words->items + 1, words->count - 1 },
					 &run.plan, err) < 0 ||
	    amend_plan(call, &run.plan, err) < 0)
		return -1;

	if (earlier.plan.is_continued && words->count == 1 && !run.plan.pty)
		return error_set(err,
				 "%s goes on with a conversation, which needs a terminal; "
				 "\"paddock continue %s\" does that in the background",
				 earlier.plan.name, run_short_id(earlier.id));

	int status = launch(call, &run, err);
	if (status < 0 && str_after(err->text, "cannot enter /"))
		error_advise(err, "--from-top starts at the top of the workspace");
	return status;
}

const struct command command_rerun = {
	.name = "rerun",
	.operands = "[OPTIONS] RUN [[--] COMMAND...]",
	.summary = "start an ended or lost run again, on its kept workspace and home",
	.example = "paddock rerun last make check",
	.details = "The new run has the policy of the old, and takes over its changes, scratch "
		   "folder and home.\n"
		   "A COMMAND takes the place of the old one. Exits as run does.\n"
		   "For an agent to go on with its conversation, use \"paddock continue\".",
	.options = OPTIONS({ "detach", 'd', NULL, "run in the background, and print the id" },
			   { "json", 0, NULL, "print one result object in place of the output" },
			   { "from-top", 0, NULL, "start at the top of the workspace" },
			   { "memory", 0, "SIZE", "in place of the old limit, as are these:" },
			   { "cpu", 0, "CORES", "on CPU" }, { "pids", 0, "N", "on processes" },
			   { "disk", 0, "SIZE", "on what it writes" },
			   { "timeout", 0, "TIME", "on its time" }),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.command_at = 2,
	.passes_status = true,
	.run = rerun,
};

const struct command command_run = {
	.name = "run",
	.operands = "[OPTIONS] [--] COMMAND...",
	.summary = "run a command in a sandbox",
	.example = "paddock run --allow-net example.org make check",
	.details =
		"The command can write its workspace and little else. A connection to a new host "
		"waits\n"
		"for you, as does \"paddock host\". On a terminal, Ctrl-] opens the dashboard.\n"
		"Exits as the command did; else 124 timed out, 125 Paddock failed or was misused,\n"
		"126 not executable, 127 not found.",
	.options = OPTIONS({ "detach", 'd', NULL, "run in the background, and print the id" },
			   { "name", 0, "NAME",
			     "what to call it (default: repo:branch, else the program)" },
			   { "tty", 't', NULL, "give it a terminal (default when this is one)" },
			   { "no-tty", 'T', NULL, "give it pipes" },
			   { "json", 0, NULL, "print one result object in place of the output" },
			   { "rm", 0, NULL, "remove the run's folder when it ends" }),
	.shared_options = sandbox_options,
	.needs = "a command",
	.optional = ANY_NUMBER,
	.command_at = 1,
	.passes_status = true,
	.run = run_anew,
};

/* Names the sandbox of a key, with the call's options. */
static int box_from_call(struct box *box, struct call *call, const char *key, struct error *err)
{
	scoped_plan struct plan given = { 0 };

	*box = (struct box){ &call->client, .notice = say_notice };
	if (plan_from_call(&given, call, err) < 0)
		return call_misused(call, err);
	if (call_option(call, "allow-tasks"))
		plan_drop_choice(&given, "budget"); /* which is its tasks' */
	return box_name(box, key, &given, err) < 0 ? call_misused(call, err) : 0;
}

static int run_open(struct call *call, struct error *err)
{
	scoped_box struct box box = { 0 };

	if (box_from_call(&box, call, call->operands.items[0], err) < 0)
		return -1;

	/* Any order opens it, and puts its idle time back to the start. */
	scoped_fd int socket = box.client->ops->submit(&box, message_new(MSG_JOBS), err);
	if (socket < 0)
		return -1;
	if (!call_option(call, "json")) {
		print_line("%s", box.run.id);
		return 0;
	}

	json_object *result = run_to_json(&box.run);
	json_set_bool(result, "created", box.is_new);
	json_set_bool(result, "rebuilt", box.is_rebuilt);
	json_set_bool(result, "policyChanged", box.has_old_policy);
	print_json(result);
	return 0;
}

const struct command command_open = {
	.name = "open",
	.operands = "KEY [OPTIONS]",
	.summary = "find or create the sandbox for a key, and print its id",
	.example = "paddock open tests --idle 10m",
	.details = "It stays for exec, cp and code, which take the key, until it has been idle for "
		   "10 minutes.\n"
		   "Then its processes end and its files are kept, and its next use rebuilds it on "
		   "them.",
	.options = OPTIONS({ "name", 0, "NAME", "what to call it (default: its key)" },
			   { "rm", 0, NULL, "remove its folder when it ends" },
			   { "json", 0, NULL, "print the run as JSON" }),
	.shared_options = sandbox_options,
	.needs = "a key",
	.run = run_open,
};

static int run_mcp(struct call *call, struct error *err)
{
	const char *key = call_option(call, "key");
	scoped_box struct box box = { 0 };
	uint64_t chance;

	if (getrandom(&chance, sizeof(chance), 0) < 0)
		return error_errno(err, "cannot choose a key");

	scoped_free char *own = xasprintf("mcp-%010llx", (unsigned long long)(chance >> 24));

	if (box_from_call(&box, call, key ? key : own, err) < 0)
		return -1;
	if (isatty(STDIN_FILENO))
		say("this speaks MCP on stdin and stdout, for an agent to start; Ctrl-D ends it");
	call->client.start_keeper = keeper_exec;

	int result = mcp_serve(
		&box,
		(struct mcp_offer){ call_option(call, "allow-shell") != NULL,
				    call_option(call, "allow-tasks") ? plan_choose_from_call : NULL,
				    call },
		err);
	if (!key && *box.run.id)
		order_send(box.client, &box.run, (struct order){ .type = MSG_STOP }, IGNORED);
	return result;
}

const struct command command_mcp = {
	.name = "mcp",
	.operands = "[OPTIONS]",
	.summary = "serve a sandbox to an agent over MCP, on stdin and stdout",
	.example = "paddock mcp --key tests",
	.details = "The sandbox is created at its first use and, unless it has a --key, stopped "
		   "when the server ends.",
	.options = OPTIONS({ "key", 0, "KEY",
			     "use the sandbox of that key, as open does, and leave it open" },
			   { "allow-shell", 0, NULL, "offer exec_shell too" },
			   { "allow-tasks", 0, NULL,
			     "let it start and lead other agents, under these options" },
			   { "name", 0, "NAME", "what to call it (default: its key)" },
			   { "rm", 0, NULL, "remove its folder when it ends" }),
	.shared_options = sandbox_options,
	.run = run_mcp,
};

/* Returns the profile's part on logging in, borrowed from the plan. */
static json_object *find_recipe(struct plan *plan, const char *agent, struct error *err)
{
	scoped_policy struct policy policy = { 0 };
	scoped_strv struct strv names = { 0 };

	if (plan_set(plan, "agent", agent, err) < 0 ||
	    !(plan->profile = profile_load(agent, &policy, &names, err)))
		return NULL;

	json_object *recipe = json_get(plan->profile, "login", json_type_object);
	if (json_count(json_get(recipe, "files", json_type_array)) > 0)
		return recipe;
	if (json_get_string(recipe, "advice", NULL)) {
		error_set(err, "%s", json_get_string(recipe, "advice", ""));
		return NULL;
	}
	error_set(err,
		  "the profile of %s does not say where it keeps a login; add \"login\" with its "
		  "\"files\"",
		  agent);
	return NULL;
}

/* It leaves no record, which would hold the codes that were shown and typed. */
static int plan_login(const struct call *call, struct plan *plan, json_object *recipe,
		      struct error *err)
{
	json_object *port;

	plan->is_login = plan->remove = true;
	plan->pty = is_on_terminal();
	plan->name = xasprintf("login %s", plan->agent);
	strv_push(&plan->command, json_get_string(plan->profile, "program", ""));
	json_get_strv(recipe, "arguments", &plan->command);
	strv_extend(&plan->command,
		    &(struct strv){ call->operands.items + 1, call->operands.count - 1 });
	json_each(port, json_get(recipe, "ports", json_type_array))
		if (plan_set(plan, "publish", json_object_get_string(port), err) < 0)
			return -1;
	if (plan_set(plan, "mode", "scratch", err) < 0 ||
	    plan_set(plan, "home", HOME_OF_RUN, err) < 0 ||
	    plan_set(plan, "isolation", "full", err) < 0 || plan_take_users_walls(plan, err) < 0 ||
	    plan_set(plan, "net", "policy", err) < 0)
		return -1;
	return plan_resolve(plan, err);
}

static void print_forgotten(const struct plan *plan, const char *account, bool was_kept)
{
	scoped_free char *whose = xasprintf("%s%s%s", plan->agent,
					    account ? " for the account " : "",
					    account ? account : "");
	scoped_strv struct strv others = { 0 };

	print_line(was_kept ? "The login of %s is forgotten." : "No login of %s was kept.", whose);
	login_list_accounts(plan->agent, plan->profile, &others);

	scoped_free char *names = strv_join(&others, ", ");
	if (*names)
		print_line("It is still logged in for these accounts: %s.", names);
}

static int run_login(struct call *call, struct error *err)
{
	scoped_run struct run run = { 0 };
	struct plan *plan = &run.plan;
	scoped_json json_object *recipe =
		json_object_get(find_recipe(plan, call->operands.items[0], err));
	const char *advice = json_get_string(recipe, "advice", NULL),
		   *account = call_option(call, "account");

	if (!recipe)
		return -1;

	if (plan_set(plan, "account", account ? account : ACCOUNT_USUAL, err) < 0)
		return error_context(err, "--account");

	int64_t before_ms = login_stored_ms(plan->agent, account, plan->profile);
	if (call_option(call, "forget")) {
		if (login_forget(plan->agent, account, plan->profile, err) < 0)
			return -1;
		print_forgotten(plan, account, before_ms != 0);
		return 0;
	}
	if (plan_login(call, plan, recipe, err) < 0)
		return -1;
	if (advice)
		say("%s", advice);

	/* The run is loaded afresh if its terminal is left. */
	scoped_plan struct plan asked = { .agent = xstrdup(plan->agent),
					  .profile = json_object_get(plan->profile) };

	int status = plan->pty ? launch_on_terminal(call, &run, err) :
				 piped_run(&call->client, &run, NULL, err);
	if (status < 0)
		return error_with_status(err, STATUS_FAILED);
	if (login_stored_ms(asked.agent, account, asked.profile) == before_ms)
		return error_set(err, "%s has stored no login%s", asked.agent,
				 before_ms ? ", so the one from before stays" : "");
	print_line("%s is logged in for %s%s.", asked.agent,
		   account ? "runs with --account " : "all its runs", account ? account : "");
	return 0;
}

const struct command command_login = {
	.name = "login",
	.operands = "[OPTIONS] AGENT [[--] ITS ARGUMENTS...]",
	.summary = "log an agent in once, for all its runs",
	.example = "paddock login claude",
	.details =
		"Runs the agent's own login in a sandbox, with its callback port published. In a\n"
		"run, only the agent's own process can read the login.",
	.options =
		OPTIONS({ "account", 0, "NAME", "keep it apart, for runs that name this account" },
			{ "forget", 0, NULL, "remove the login" }),
	.needs = "an agent",
	.optional = ANY_NUMBER,
	.run = run_login,
};
