/* What Paddock does inside a run: host, ask and hook. */
#include "inside.h"

#include "command.h"
#include "paddock/agents/payload.h"
#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/client/jobs.h"
#include "paddock/model/event.h"
#include "paddock/wire/message.h"
#include "paddock/wire/socket.h"
#include "print.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* Less than the profiles give a hook, after which an agent may run the tool. */
#define HOOK_PATIENCE_MS 1900000000

int ask_to_run(json_object *request, enum end_reason *end_reason, struct error *err)
{
	scoped_json json_object *owned = request;
	scoped_job_session struct job_session session = {
		STDIN_FILENO, .outputs = { STDOUT_FILENO, STDERR_FILENO }
	};
	scoped_fd int gate = gate_connect(err);

	if (gate < 0)
		return -1;
	if (message_send(gate, TAKE(owned), NULL, 0, err) < 0)
		return err->code != EMSGSIZE ? -1 :
					       error_set(err, "it is too long to show to anybody");
	if (job_session_follow(&session, fd_dup(gate), err) < 0)
		return -1;

	json_object *outcome = session.remote.outcome;
	const char *problem = json_get_string(outcome, "text", NULL);
	int reason = STR_INDEX(end_reason_names, json_get_string(outcome, "endReason", NULL));

	if (problem)
		return error_set(err, "%s", problem);
	*end_reason = reason < 0 ? END_EXIT : (enum end_reason)reason;
	return (int)json_get_int(outcome, "exitCode", STATUS_PADDOCK_FAILED);
}

/* Takes over a request that is answered by a yes or a no. */
static int ask_permission(json_object *request, struct message *answer, struct error *err)
{
	scoped_json json_object *owned = request;
	scoped_fd int gate = gate_connect(err);

	if (gate < 0 || message_send(gate, TAKE(owned), NULL, 0, err) < 0)
		return -1;
	socket_set_patience(gate, HOOK_PATIENCE_MS);
	return message_expect(gate, MSG_OK, answer, err);
}

int run_on_host(const struct strv *argv, const char *words, bool is_forwarded, struct error *err)
{
	json_object *request = message_new(MSG_ASK_HOST);
	scoped_free char *cwd = getcwd(NULL, 0);
	enum end_reason reason = END_EXIT;

	json_set_strv(request, "argv", argv);
	json_set_string(request, "cwd", cwd);
	json_set_string(request, "words", words);
	json_set_bool(request, "forwarded", is_forwarded);

	int status = ask_to_run(request, &reason, err);
	if (reason == END_KILLED || reason == END_STOPPED)
		say("the host command was %s", end_reason_names[reason]);
	return status;
}

static int run_host(struct call *call, struct error *err)
{
	return run_on_host(&call->operands, call_option(call, "reason"), false, err);
}

const struct command command_host = {
	.name = "host",
	.operands = "[--reason TEXT] [--] COMMAND...",
	.summary = "inside a run: ask to run a command outside the sandbox",
	.example = "paddock host --reason \"to see the containers\" -- docker ps",
	.details =
		"Waits for the policy or a person. Once allowed, the command gets this stdin, "
		"stdout and stderr.\n"
		"Exits as it did; else 125 Paddock failed, 126 denied, 127 not found on the host.",
	.options =
		OPTIONS({ "reason", 0, "TEXT", "why; shown to the person as the run's own words" }),
	.needs = "a command",
	.optional = ANY_NUMBER,
	.command_at = 1,
	.passes_status = true,
	.is_stateless = true,
	.run = run_host,
};

static int run_ask(struct call *call, struct error *err)
{
	const char *to_read = call_option(call, "read"), *to_write = call_option(call, "write");
	scoped_message struct message answer = { 0 };
	scoped_free char *here = getcwd(NULL, 0);

	if (!to_read == !to_write || call->option_names.count > 1U + !!call_option(call, "reason"))
		return call_refuse(
			call, err,
			"say what to ask for, with just one of --read PATH and --write PATH");

	scoped_free char *whole = user_expand(here ? here : "/", to_read ? to_read : to_write);
	scoped_free char *real = fs_resolve(whole);
	json_object *request = message_new(MSG_ASK_READ);

	json_set_string(request, "path", real);
	json_set_bool(request, "write", to_write != NULL);
	json_set_bool(request, "isThere", fs_exists(AT_FDCWD, real));
	json_set_string(request, "words", call_option(call, "reason"));
	if (ask_permission(request, &answer, err) < 0)
		return -1;
	if (json_get_string(answer.body, "text", NULL))
		print_line("%s", json_get_string(answer.body, "text", ""));
	else
		print_line("%s has its real values, for reading.", to_read);
	return 0;
}

const struct command command_ask = {
	.name = "ask",
	.operands = "--read PATH | --write PATH [--reason TEXT]",
	.summary = "inside a run: ask for a path that it lacks, or for the secrets in a file",
	.example = "paddock ask --read ~/notes/api.md --reason \"it has the schema\"",
	.details = "Waits for a person. Exits with 0 once the run has it, or 126 if denied.",
	.options =
		OPTIONS({ "read", 0, "PATH", "a file or a folder to read" },
			{ "write", 0, "PATH", "one to change" },
			{ "reason", 0, "TEXT", "why; shown to the person as the run's own words" }),
	.is_stateless = true,
	.run = run_ask,
};

/* All of it is read even so, as an agent may take a closed pipe for a failure. */
static json_object *read_payload(struct error *err)
{
	scoped_buf struct buf text = { 0 };
	char rest[65536];

	if (fd_read_all(STDIN_FILENO, &text, PAYLOAD_MAX_BYTES) == 0) {
		json_object *payload = json_parse(buf_text(&text), text.length, err);

		if (!payload)
			error_context(err, "the call cannot be read");
		return payload;
	}
	for (size_t i = 0; i < 16 * PAYLOAD_MAX_BYTES / sizeof(rest) &&
			   read(STDIN_FILENO, rest, sizeof(rest)) > 0;)
		i++;
	error_set(err, "the call cannot be read, or has over 16M; split it up");
	return NULL;
}

static void report_moment(const struct hook_format *format, json_object *payload)
{
	int moment = payload_moment(payload);
	scoped_message struct message answer = { 0 };
	scoped_buf struct buf out = { 0 };
	json_object *message = message_new(MSG_HOOK);

	json_set_string(message, "moment", moment < 0 ? NULL : moment_names[moment]);
	if (moment >= 0 &&
	    payload_read(format, payload, (enum moment)moment, message, IGNORED) == 0)
		ask_permission(TAKE(message), &answer, IGNORED);
	json_object_put(message);
	if (json_get_string(answer.body, "news", NULL))
		hook_write_news(format, payload, json_get_string(answer.body, "news", ""), &out);
	fputs(buf_text(&out), stdout);
}

/* Without a payload, `err` says why. The keeper hears of that too, for the journal. */
static void answer_call(const struct hook_format *format, json_object *payload, struct error *err)
{
	json_object *message = message_new(MSG_HOOK);
	bool is_sound = payload && payload_read(format, payload, MOMENT_CALL, message, err) == 0;
	scoped_buf struct buf out = { 0 };
	scoped_message struct message answer = { 0 };
	struct error refusal;

	json_set_string(message, "moment", moment_names[MOMENT_CALL]);
	if (!is_sound) {
		json_object_object_del(message, "paths");
		json_set_string(message, "problem", err->text);
	}

	bool is_allowed = ask_permission(message, &answer, &refusal) == 0 && is_sound;
	scoped_free char *reason = is_allowed ? NULL :
						xasprintf(DENIAL_MARK "%s",
							  is_sound ? refusal.text : err->text);

	hook_write_answer(format, payload, reason, &out);
	fputs(buf_text(&out), stdout);
}

static int run_hook(struct call *call, struct error *err)
{
	const struct hook_format *format = hook_format_find(call->operands.items[0], err);

	if (!format)
		return call_misused(call, err);

	scoped_json json_object *payload = read_payload(err);
	if (call_option(call, "report"))
		report_moment(format, payload);
	else
		answer_call(format, payload, err);
	return 0;
}

const struct command command_hook = {
	.name = "hook",
	.operands = "AGENT",
	.summary = "inside a run: an agent's hook, which puts a tool call to the policy",
	.example = "paddock hook claude < call.json",
	.details = "AGENT is one with a built-in profile, such as claude. The call is read from "
		   "stdin,\n"
		   "and the answer printed as that agent expects it.\n"
		   "Whatever goes wrong is a denial. Profiles install it.",
	.options = OPTIONS({ "report", 0, NULL, "only tell the keeper what the agent is doing" }),
	.needs = "an agent",
	.is_stateless = true,
	.run = run_hook,
};
