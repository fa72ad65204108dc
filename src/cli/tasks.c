/* new, fork, send, continue and restore: the commands that give agents work. */
#include <stdio.h>
#include <unistd.h>

#include "command.h"
#include "operands.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/client/feed.h"
#include "paddock/client/stdio.h"
#include "paddock/client/tasks.h"
#include "paddock/client/tries.h"
#include "print.h"
#include "run.h"

static void say_queued(const struct client *client, const struct run *task)
{
	scoped_run struct run earlier = { 0 };

	if (task->plan.after && client->ops->load(client, task->plan.after, &earlier, IGNORED) == 0)
		say("%s is queued until %s is done", task->plan.name, earlier.plan.name);
	else
		say("%s is queued until fewer agents are in a turn than maxWorking allows",
		    task->plan.name);
}

static int print_started(const struct call *call, const char *id, struct error *err)
{
	scoped_snapshot struct snapshot snapshot = { 0 };
	const struct run *run = &snapshot.run;
	bool is_there = call->client.ops->load(&call->client, id, &snapshot.run, err) == 0;

	if (is_there && call_option(call, "json")) {
		snapshot_refresh(&snapshot, &call->client, IGNORED);
		print_json(run_to_json(run));
		return 0;
	}
	if (is_there && run->status.state == RUN_QUEUED)
		say_queued(&call->client, run);
	else if (is_there && isatty(STDERR_FILENO))
		say("%s has started, with %s in %s mode%s; \"paddock\" shows it", run->plan.name,
		    run->plan.agent, run_mode_names[run->plan.mode],
		    run->plan.mode == MODE_WORKTREE && !plan_earlier(&run->plan) ?
			    ", from your last commit" :
			    "");
	print_line("%s", id);
	return 0;
}

static void say_if_taken(const struct call *call, const char *name)
{
	scoped_run struct run run = { 0 };
	struct error err;

	if (name && client_find(&call->client, name, &run, &err) < 0 && err.code != NO_SUCH_RUN)
		say("%s", err.text);
}

static int run_new(struct call *call, struct error *err)
{
	scoped_free char *prompt = read_prompt(call, 0, err);
	scoped_strv struct strv agents = { 0 };
	scoped_strv struct strv ids = { 0 };
	struct tries_order order = { &agents, prompt, call_option(call, "after"),
				     plan_choose_from_call, call };

	for (size_t i = 0; i < call->option_names.count; i++)
		if (str_eq(call->option_names.items[i], "agent"))
			strv_push(&agents, call->option_values.items[i]);

	int result = prompt ? tries_start(&call->client, &order, detached(NULL), &ids, err) : -1;
	strv_each(id, &ids)
		print_started(call, id, IGNORED);
	if (ids.count == 1)
		say_if_taken(call, call_option(call, "name"));
	if (ids.count > 1 && isatty(STDERR_FILENO))
		say("\"paddock compare %s\" sets them side by side", run_short_id(ids.items[0]));
	return result;
}

const struct command command_new = {
	.name = "new",
	.operands = "[OPTIONS] PROMPT|-",
	.summary = "start an agent on a task, in the background, and print its id",
	.example = "paddock new --name form \"Fix the sign-in form\"",
	.details =
		"It works on a copy of your last commit; where there is none, in your own files.\n"
		"Without --agent it is the one in settings.json, else the one that you used last,\n"
		"else the first that is installed.\n"
		"With several, each tries the task by itself.",
	.options = OPTIONS({ "after", 0, "RUN", "start when that run is done, from its result" },
			   { "name", 0, "NAME", "what to call it (default: by the prompt)" },
			   { "json", 0, NULL, "print the run as JSON" },
			   { "rm", 0, NULL, "remove the run's folder when it ends" }),
	.shared_options = sandbox_options,
	.needs = "a prompt",
	.optional = ANY_NUMBER,
	.passes_status = true,
	.run = run_new,
};

static int run_fork(struct call *call, struct error *err)
{
	scoped_snapshot struct snapshot snapshot = { 0 };
	scoped_free char *prompt = NULL;
	int64_t from = CHECKPOINT_NOW;
	char id[RUN_ID_SIZE];

	if (checkpoint_option(call, "from", &from, err) < 0 ||
	    find_current(call, call->operands.items[0], &snapshot, err) < 0 ||
	    (call->operands.count > 1 && !(prompt = read_prompt(call, 1, err))) ||
	    tries_fork(&call->client, &snapshot.run, from, prompt, call_option(call, "name"),
		       detached(NULL), id, err) < 0)
		return -1;
	return print_started(call, id, err);
}

const struct command command_fork = {
	.name = "fork",
	.operands = "RUN [--from N] [PROMPT|-]",
	.summary = "try another way from a checkpoint, in a new worktree run, and print its id",
	.example = "paddock fork form --from 3 \"Use a regex instead\"",
	.details = "It has the files and the conversation as they were then, and gets PROMPT next.",
	.options = OPTIONS({ "from", 0, "N", "the checkpoint (default: how things stand now)" },
			   { "name", 0, "NAME", "what to call it" },
			   { "json", 0, NULL, "print the run as JSON" }),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run = run_fork,
};

static void say_why_it_waits(const struct run *run)
{
	const struct agent_status *agent = &run->status.agent;

	if (run->status.state == RUN_PAUSED)
		say("%s is paused, so the text waits until it is resumed", run->plan.name);
	else if (agent->attention == ATTENTION_QUESTION)
		say("%s asks a question, so the text waits; \"paddock send --answer\" answers that",
		    run->plan.name);
	else if (agent->attention == ATTENTION_APPROVAL)
		say("%s waits for a request, and the text for its turn's end; see \"paddock "
		    "requests\"",
		    run->plan.name);
	else if (agent->is_in_turn && isatty(STDERR_FILENO))
		say("%s is working, and gets the text after its turn", run->plan.name);
}

static int print_reply(const struct call *call, const struct run *run, int socket,
		       struct error *err)
{
	scoped_free char *reply = task_await_reply(run, socket, say_notice, err);
	struct text_filter filter = { 0 };
	scoped_buf struct buf text = { 0 };

	if (!reply)
		return -1;
	if (call_option(call, "json")) {
		json_object *result = json_object_new_object();

		json_set_string(result, "run", run->id);
		json_set_string(result, "reply", reply);
		print_json(result);
		return 0;
	}
	text_filter_feed(&filter, reply, strlen(reply), &text);
	text_filter_finish(&filter, &text);
	printf("%s%s", buf_text(&text), text.length ? "\n" : "");
	return 0;
}

static int run_send(struct call *call, struct error *err)
{
	scoped_snapshot struct snapshot snapshot = { 0 };
	struct sending sending = { .question = call_option(call, "answer") ?
						       &snapshot.run.status.agent.question :
						       NULL,
				   .wants_reply = call_option(call, "wait") };

	if (sending.question && sending.wants_reply)
		return call_refuse(call, err,
				   "an answer has no reply of its own; follow it with \"paddock "
				   "wait --until done\"");

	scoped_free char *text = find_current(call, call->operands.items[0], &snapshot, err) < 0 ?
					 NULL :
					 read_prompt(call, 1, err);
	sending.text = text;

	scoped_fd int socket = text ? task_send(&call->client, &snapshot.run, sending, err) : -1;
	if (socket < 0)
		return -1;
	if (!sending.question)
		say_why_it_waits(&snapshot.run);
	if (sending.wants_reply)
		return print_reply(call, &snapshot.run, socket, err);
	return call_option(call, "json") ? print_started(call, snapshot.run.id, err) : 0;
}

const struct command command_send = {
	.name = "send",
	.operands = "[OPTIONS] RUN TEXT|-",
	.summary = "give a live agent its next prompt, or answer its question",
	.example = "paddock send --wait form \"Add a test too\"",
	.details = "A prompt waits until the agent's turn is over and no menu is open.",
	.options = OPTIONS(
		{ "wait", 0, NULL, "wait for its reply, and print that" },
		{ "answer", 0, NULL,
		  "answer its question: with a choice's number or label, or your own words" },
		{ "json", 0, NULL, "print the reply, or else the run, as JSON" }),
	.needs = "a run and a text",
	.needs_two = true,
	.optional = ANY_NUMBER,
	.run = run_send,
};

static int run_continue(struct call *call, struct error *err)
{
	scoped_snapshot struct snapshot snapshot = { 0 };
	const struct run *run = &snapshot.run;
	scoped_free char *text = NULL;
	char id[RUN_ID_SIZE];

	if (find_current(call, call->operands.items[0], &snapshot, err) < 0 ||
	    (call->operands.count > 1 && !(text = read_prompt(call, 1, err))))
		return -1;
	if (!run_is_live(run) || !run->status.agent.is_limited)
		return task_continue(&call->client, run, text, detached(NULL), id, err) < 0 ?
			       -1 :
			       print_started(call, id, err);

	scoped_fd int socket =
		task_send(&call->client, run,
			  (struct sending){ text ? text : GO_ON_TEXT, .awaits_lift = true }, err);
	if (socket < 0)
		return -1;

	scoped_free char *when = task_describe_lift(run);
	say("%s", when);
	if (call_option(call, "json"))
		return print_started(call, run->id, err);
	print_line("%s", run->id);
	return 0;
}

const struct command command_continue = {
	.name = "continue",
	.operands = "RUN [TEXT|-]",
	.summary = "start an ended or lost agent again, in its conversation and with its files",
	.example = "paddock continue form \"Go on\"",
	.details =
		"It runs in the background under its old name, and gets TEXT as its next prompt.\n"
		"An agent that has met a rate limit is told to go on when that lifts.",
	.options = OPTIONS({ "json", 0, NULL, "print the run as JSON" }),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run = run_continue,
};

static int restore_one(struct call *call, const char *earlier, struct error *err)
{
	const struct client *client = &call->client;
	scoped_run struct run run = { 0 };
	char id[RUN_ID_SIZE];
	const char *done = "would restore";
	int result = 0;

	str_copy(id, sizeof(id), earlier);
	if (client->ops->load(client, earlier, &run, err) < 0)
		return -1;
	if (!call_option(call, "dry-run") && call_option(call, "forget")) {
		result = client->ops->dismiss(client, &run, err);
		done = "left ended";
	} else if (!call_option(call, "dry-run")) {
		result = task_continue(client, &run, NULL, detached(NULL), id, err);
		done = result > 0 ? "queued" : "restored";
	}
	if (result < 0)
		return error_context(err, "%s (%s)", run.plan.name, run_short_id(run.id));
	if (call_option(call, "json"))
		return print_started(call, id, err);
	print_line("%s %s  %s", done, id, run.plan.name);
	return 0;
}

static int run_restore(struct call *call, struct error *err)
{
	(void)err;
	tasks_list_cut_off(&call->client, SIZE_MAX, &call->operands);
	if (call->operands.count == 0 && !call_option(call, "json"))
		print_line("No agent was cut off.");
	return call_for_each(call, restore_one);
}

const struct command command_restore = {
	.name = "restore",
	.summary = "continue all the agents that a reboot, a logout or a crash has cut off",
	.example = "paddock restore --dry-run",
	.details = "Each waits for its next prompt, under its old name. Tasks that were queued are "
		   "queued again.",
	.options = OPTIONS({ "dry-run", 'n', NULL, "only list them" },
			   { "forget", 0, NULL, "leave them ended, and offer them no more" },
			   OPTION_JSON),
	.run = run_restore,
};
