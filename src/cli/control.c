/* stop, kill, pause, resume, publish and wait: the commands that act on live runs. */
#include "inspect.h"
#include "paddock/base/user.h"
#include "paddock/client/feed.h"
#include "paddock/client/jobs.h"
#include "print.h"
#include "watch.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define TAKES_RUNS .options = options, .needs = "a run", .optional = ANY_NUMBER

static int print_if_asked(const struct call *call, struct snapshot *snapshot, struct error *err)
{
	if (!call_option(call, "json"))
		return 0;
	if (snapshot_refresh(snapshot, &call->client, err) < 0)
		return -1;
	print_json(run_to_json(&snapshot->run));
	return 0;
}

static int end_one(struct call *call, const char *word, struct error *err)
{
	struct order order = { .type = str_eq(call->command->name, "kill") ? MSG_KILL : MSG_STOP };
	scoped_snapshot struct snapshot snapshot = { 0 };
	struct run *run = &snapshot.run;

	if (request_id_is_valid(word)) {
		order.request = word;
		if (client_find_requester(&call->client, word, run, err) < 0)
			return suggest_requests(&call->client, word, err);
	} else if (client_find(&call->client, word, run, err) < 0) {
		return -1;
	}
	if (order_send(&call->client, run, order, err) < 0) {
		if (err->code != ESRCH)
			return -1;
		say("%s", err->text);
	}
	if (await_end(&call->client, run, order.request, err) < 0)
		return -1;
	return print_if_asked(call, &snapshot, err);
}

static int pause_one(struct call *call, const char *word, struct error *err)
{
	struct order order = { .type = str_eq(call->command->name, "pause") ? MSG_PAUSE :
									      MSG_RESUME };
	scoped_snapshot struct snapshot snapshot = { 0 };

	if (client_find(&call->client, word, &snapshot.run, err) < 0 ||
	    order_send(&call->client, &snapshot.run, order, err) < 0)
		return -1;
	return print_if_asked(call, &snapshot, err);
}

static const struct option_spec options[] = { { "json", 0, NULL, "then print the run as JSON" },
					      { 0 } };

const struct command command_stop = {
	.name = "stop",
	.operands = "RUN|REQUEST...",
	.summary = "end a run or a host command: TERM, then KILL after a grace",
	.example = "paddock stop form",
	.details = "The grace is 5 seconds for a run and 2 for a host command. Returns once it has "
		   "ended.",
	TAKES_RUNS,
	.run_each = end_one,
};

const struct command command_kill = {
	.name = "kill",
	.operands = "RUN|REQUEST...",
	.summary = "kill a run or a host command at once",
	.example = "paddock kill 3f2a91-4",
	.details = "Killing a host command ends all that it started, and leaves its run going.",
	TAKES_RUNS,
	.run_each = end_one,
};

const struct command command_pause = {
	.name = "pause",
	.operands = "RUN...",
	.summary = "freeze a run",
	.example = "paddock pause form",
	.details = "Its --timeout stands still. Its host commands go on, and its requests still "
		   "expire.",
	TAKES_RUNS,
	.run_each = pause_one,
};

const struct command command_resume = {
	.name = "resume",
	.operands = "RUN...",
	.summary = "thaw a paused run",
	.example = "paddock resume form",
	TAKES_RUNS,
	.run_each = pause_one,
};

static int run_publish(struct call *call, struct error *err)
{
	scoped_run struct run run = { 0 };
	struct publication made;

	if (publication_parse(call->operands.items[1], &made, err) < 0)
		return call_misused(call, err);
	if (client_find(&call->client, call->operands.items[0], &run, err) < 0 ||
	    order_publish(&call->client, &run, call->operands.items[1], &made, err) < 0)
		return -1;

	scoped_json json_object *result = json_object_new_object();
	json_set_string(result, "run", run.id);
	json_set_int(result, "hostPort", made.host_port);
	json_set_int(result, "port", made.port);
	if (call_option(call, "json"))
		print_json(TAKE(result));
	else
		print_line("127.0.0.1:%d", made.host_port);
	if (!run.plan.machine)
		return 0;
	fflush(stdout);
	say("that leads to %s until the run ends, or you press Ctrl-C", run.plan.machine);
	return await_end(&call->client, &run, NULL, err);
}

const struct command command_publish = {
	.name = "publish",
	.operands = "RUN [HOSTPORT:]PORT",
	.summary = "offer a port of a live run's on the host's loopback",
	.example = "paddock publish form 8080:3000",
	.details = "A HOSTPORT of 0 takes any that is free. Prints the address.",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run and one more operand",
	.needs_two = true,
	.run = run_publish,
};

static int run_share(struct call *call, struct error *err)
{
	scoped_run struct run run = { 0 };
	scoped_free char *here = getcwd(NULL, 0);
	scoped_free char *path = user_expand(here ? here : "/", call->operands.items[1]);
	struct share_order order = { path, call_option(call, "write") != NULL,
				     call_option(call, "revoke") != NULL };

	if (order.writes && order.revokes)
		return call_refuse(call, err,
				   "--revoke takes it back altogether, so it takes no --write");
	if (client_find(&call->client, call->operands.items[0], &run, err) < 0)
		return -1;

	scoped_free char *outcome = order_share(&call->client, &run, order, err);
	if (!outcome)
		return -1;
	if (!call_option(call, "json")) {
		print_line("%s", outcome);
		return 0;
	}

	json_object *result = json_object_new_object();
	json_set_string(result, "run", run.id);
	json_set_string(result, "path", path);
	json_set_string(result, "text", outcome);
	print_json(result);
	return 0;
}

const struct command command_share = {
	.name = "share",
	.operands = "RUN PATH",
	.summary = "give a live run a file or a folder of yours, or take it back",
	.example = "paddock share form --read ~/notes/api.md",
	.details = "It has the checks of --read, and lasts until the run ends.",
	.options = OPTIONS({ "read", 0, NULL, "let the run read it, as it does with no option" },
			   { "write", 0, NULL, "let the run change it; no rewind takes that back" },
			   { "revoke", 0, NULL, "take back what was shared so" }, OPTION_JSON),
	.needs = "a run and a path",
	.needs_two = true,
	.run = run_share,
};

static int wait_for_process(struct call *call, const char *id, struct error *err)
{
	scoped_box struct box box = { &call->client, .notice = say_notice };
	scoped_job_session struct job_session session = { JOB_CAPTURED };
	json_object *process;

	if (client_find_requester(&call->client, id, &box.run, err) < 0 ||
	    await_end(&call->client, &box.run, id, err) < 0 ||
	    job_session_run(&session, &box, message_new(MSG_JOBS), err) < 0)
		return -1;
	json_each(process, json_get(session.remote.outcome, "processes", json_type_array)) {
		if (!str_eq(json_get_string(process, "id", ""), id))
			continue;
		if (call_option(call, "json"))
			print_json(json_object_get(process));
		return (int)json_get_int(process, "exitCode", STATUS_PADDOCK_FAILED);
	}
	return error_set(err, "%s is no background process; \"paddock ps\" lists those", id);
}

static int run_wait(struct call *call, struct error *err)
{
	scoped_run struct run run = { 0 };

	if (call_option(call, "until"))
		return client_find(&call->client, call->operands.items[0], &run, err) < 0 ?
			       -1 :
			       wait_until(call, &run, call_option(call, "until"), err);
	if (request_id_is_valid(call->operands.items[0]))
		return wait_for_process(call, call->operands.items[0], err);
	if (client_find(&call->client, call->operands.items[0], &run, err) < 0 ||
	    await_end(&call->client, &run, NULL, err) < 0)
		return -1;
	if (!call_option(call, "json"))
		return report_end(&run);
	print_json(run_to_json(&run));
	return run.status.exit_code;
}

const struct command command_wait = {
	.name = "wait",
	.operands = "RUN|JOB",
	.summary = "wait for a run or a background process to end, and exit as it did",
	.example = "paddock wait --until done form",
	.details = "With --until it exits with 0 once an agent is working, done or idle, or has an "
		   "approval,\n"
		   "a question or an error, or has stalled; and with 1 if the run ends first.",
	.options = OPTIONS({ "until", 0, "WORD[,WORD]",
			     "working, approval, question, done, idle, error or stalled" },
			   { "json", 0, NULL, "then print the run as JSON" }),
	.needs = "a run",
	.passes_status = true,
	.run = run_wait,
};
