/* exec, code and ps: the commands that give jobs to a live run. */
#include "paddock/client/jobs.h"
#include "command.h"
#include "paddock/base/fs.h"
#include "paddock/base/text.h"
#include "print.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

/* Adds to an order the call's --timeout, --idle, --max-output and --trace-id. */
static int job_take_options(json_object *order, const struct call *call, struct error *err)
{
	static const struct {
		const char *option, *key;
		int (*parse)(const char *text, int64_t *value, struct error *err);
		int64_t most;
	} amounts[] = { { "timeout", "timeoutMs", duration_parse, 3650 * DAY_MS },
			{ "idle", "idleMs", duration_parse, 3650 * DAY_MS },
			{ "max-output", "maxOutput", size_parse, 4 * MIB } };
	const char *trace = call_option(call, "trace-id");

	for (size_t i = 0; i < ARRAY_LEN(amounts); i++) {
		const char *text = call_option(call, amounts[i].option);
		int64_t amount;

		if (!text)
			continue;
		if (amounts[i].parse(text, &amount, err) < 0)
			return error_context(err, "--%s", amounts[i].option);
		if (amount < 1 || amount > amounts[i].most)
			return error_set(
				err, "--%s: %s is out of range; it must be above 0, and at most %s",
				amounts[i].option, text,
				amounts[i].parse == size_parse ? "4M" : "ten years");
		json_set_int(order, amounts[i].key, amount);
	}
	if (trace && strlen(trace) > JOB_TRACE_MAX_BYTES)
		return error_set(err, "--trace-id has at most %d bytes", JOB_TRACE_MAX_BYTES);
	json_set_string(order, "traceId", trace);
	return 0;
}

static int take_command(json_object *order, const struct call *call, struct error *err)
{
	const struct strv words = { call->operands.items + 1, call->operands.count - 1 };
	const char *exposed = call_option(call, "expose");
	scoped_free char *text = call_option(call, "shell") ? strv_join(&words, " ") : NULL;
	int port = 0;

	if (text)
		json_set_string(order, "command", text);
	else
		json_set_strv(order, "argv", &words);
	json_set_string(order, "cwd", call_option(call, "cwd"));
	for (size_t i = 0; i < call->option_names.count; i++)
		if (str_eq(call->option_names.items[i], "env") &&
		    job_add_variable(order, call->option_values.items[i], err) < 0)
			return error_context(err, "--env");
	if (exposed && port_parse(exposed, &port, err) < 0)
		return error_context(err, "--expose");
	if (exposed)
		json_set_int(order, "expose", port);
	else if (call_option(call, "idle"))
		return error_set(err,
				 "--idle counts the time without a visitor, so it needs --expose");
	return job_take_options(order, call, err);
}

static int report_start(const struct call *call, struct box *box, json_object *outcome,
			struct error *err)
{
	const char *problem = json_get_string(outcome, "problem", NULL);
	const char *url = json_get_string(outcome, "url", NULL);
	int64_t code = json_get_int(outcome, "exitCode", 0);
	int status = code == STATUS_DENIED || code == STATUS_NOT_FOUND ? (int)code :
									 STATUS_PADDOCK_FAILED;
	scoped_strv struct strv lines = { 0 };

	if (call_option(call, "json")) {
		json_object_object_del(outcome, "v");
		json_object_object_del(outcome, "type");
		box_add_news(box, outcome);
		print_json(json_object_get(outcome));
		return problem ? status : 0;
	}
	if (!problem) {
		print_line("%s", url ? url : json_get_string(outcome, "id", ""));
		return 0;
	}
	strv_split(&lines, json_get_string(outcome, "output", ""), "\n");
	strv_each(line, &lines)
		say("| %s", line);
	error_set(err, "%s", problem);
	return error_with_status(err, status);
}

static void print_captured(const struct remote *remote)
{
	scoped_json json_object *result = command_result(remote);

	for (int i = 0; i < 2; i++) {
		json_object *text = json_object_object_get(result, i ? "stderr" : "stdout");

		fwrite(json_object_get_string(text), 1, (size_t)json_object_get_string_len(text),
		       i ? stderr : stdout);
	}
	fflush(stdout);
	if (json_get_bool(result, "truncated"))
		say("the output was cut; \"paddock logs %s\" has it all",
		    json_get_string(result, "id", ""));
}

/* A denial is the command's failure and not Paddock's, so it has a result. */
static void take_denial(struct remote *remote, const struct error *err)
{
	scoped_free char *line = xasprintf("paddock: %s\n", err->text);

	capture_add(&remote->captures[1], line, strlen(line));
	remote->outcome = json_object_new_object();
	json_set(remote->outcome, "id", NULL);
	json_set_int(remote->outcome, "exitCode", err->status);
	json_set_string(remote->outcome, "endReason", end_reason_names[END_EXIT]);
	json_set_int(remote->outcome, "durationMs", 0);
	json_set_int(remote->outcome, "cpuMs", 0);
	json_set_int(remote->outcome, "memoryPeak", 0);
}

/* Says how a command ended, unless it simply exited. */
static void report_job_end(json_object *outcome, json_object *order, const struct run *run)
{
	int reason = STR_INDEX(end_reason_names, json_get_string(outcome, "endReason", NULL));
	const char *problem = json_get_string(outcome, "problem", NULL);
	int64_t usual_ms = job_default_timeout((enum job_kind)job_kind_of(order));
	char text[UNIT_TEXT_SIZE];

	if (problem)
		say("%s", problem);
	else if (reason == END_TIMEOUT)
		say("the command timed out after %s",
		    duration_format(json_get_int(order, "timeoutMs", usual_ms), text));
	else if (reason == END_OOM)
		say("the command ran out of memory (oom); the sandbox has %s",
		    size_format(run->limits.memory, text));
	else if (reason > END_SIGNAL)
		say("the command was ended: %s", end_reason_names[reason]);
}

static int run_exec(struct call *call, struct error *err)
{
	bool is_apart = call_option(call, "background") || call_option(call, "expose");
	bool as_json = call_option(call, "json") != NULL;
	bool is_captured = as_json || call_option(call, "max-output");
	enum job_kind kind = call_option(call, "shell") ? JOB_SHELL : JOB_EXEC;
	scoped_json json_object *order = job_order(is_apart ? JOB_PROCESS : kind);
	scoped_box struct box box = { &call->client, .notice = say_notice };

	if (take_command(order, call, err) < 0 ||
	    box.client->ops->find_box(&box, call->operands.items[0], err) < 0)
		return -1;
	json_set_bool(order, "merged", !is_captured && stdio_outputs_meet());

	scoped_job_session struct job_session session = {
		STDIN_FILENO,
		{ is_captured ? -1 : STDOUT_FILENO, is_captured ? -1 : STDERR_FILENO },
		(size_t)json_get_int(order, "maxOutput", 0),
		.asked = say_asked
	};
	struct remote *remote = &session.remote;
	if (job_session_run(&session, &box, json_object_get(order), err) < 0) {
		if (!as_json || is_apart || err->status != STATUS_DENIED)
			return -1;
		take_denial(remote, err);
	}
	if (is_apart)
		return report_start(call, &box, remote->outcome, err);
	if (as_json) {
		json_object *result = command_result(remote);

		box_add_news(&box, result);
		print_json(result);
	} else if (is_captured) {
		print_captured(remote);
	}
	if (!as_json)
		report_job_end(remote->outcome, order, &box.run);
	return (int)json_get_int(remote->outcome, "exitCode", STATUS_PADDOCK_FAILED);
}

const struct command command_exec = {
	.name = "exec",
	.operands = "[OPTIONS] RUN [--] COMMAND...",
	.summary = "run a command in a live run, or in the sandbox of a key",
	.example = "paddock exec tests make check",
	.details = "Whatever the command has started ends with it, or at its timeout. Exits as run "
		   "does.\n"
		   "In the background, \"paddock ps\" lists it, and logs, wait, stop and kill take "
		   "its id.",
	.options = OPTIONS(
		{ "shell", 0, NULL, "give the words, joined, to a shell" },
		{ "cwd", 0, "DIR", "start there (default: the workspace)" },
		{ "env", 0, "NAME[=VALUE]", "pass or set a variable" },
		{ "timeout", 0, "TIME", "end it after so long (2m; 24h in the background)" },
		{ "background", 'd', NULL, "leave it running, and print its id" },
		{ "expose", 0, "PORT", "the same, and print a URL once it listens on PORT" },
		{ "idle", 0, "TIME", "end that after so long without a visitor (10m)" },
		{ "max-output", 0, "SIZE",
		  "keep the head, or on failure the tail (1M with --json)" },
		{ "trace-id", 0, "ID", "carry this into the journal" },
		{ "json", 0, NULL, "print one result object in place of the output" }),
	.needs = "a run and a command",
	.needs_two = true,
	.optional = ANY_NUMBER,
	.command_at = 2,
	.passes_status = true,
	.run = run_exec,
};

static int take_code_options(json_object *order, const struct call *call, struct error *err)
{
	const char *name = call_option(call, "lang");
	scoped_strv struct strv requirements = { 0 };

	if (!name)
		return error_set(err, "code needs --lang python or --lang javascript");

	int language = language_find(name, err);
	if (language < 0)
		return -1;
	json_set_string(order, "language", language_names[language]);
	for (size_t i = 0; i < call->option_names.count; i++)
		if (str_eq(call->option_names.items[i], "require"))
			strv_push(&requirements, call->option_values.items[i]);
	if (requirements.count > 0)
		json_set_strv(order, "requirements", &requirements);
	return job_take_options(order, call, err);
}

static int read_code(json_object *order, struct error *err)
{
	scoped_buf struct buf bytes = { 0 };
	scoped_buf struct buf text = { 0 };

	if (isatty(STDIN_FILENO))
		say("type the code, and then Ctrl-D");
	if (fd_read_all(STDIN_FILENO, &bytes, 2 * JOB_ORDER_MAX_BYTES) < 0 && errno != EFBIG)
		return error_errno(err, "cannot read the code");
	text_decode(&text, buf_text(&bytes), bytes.length);
	if (strlen(buf_text(&text)) < text.length)
		return error_set(err, "the code holds a NUL byte");

	scoped_free char *code = code_unfence(buf_text(&text));
	json_set_string(order, "code", code);
	return 0;
}

static int run_code(struct call *call, struct error *err)
{
	scoped_json json_object *order = job_order(JOB_CODE);
	scoped_box struct box box = { &call->client, .notice = say_notice };
	scoped_job_session struct job_session session = { JOB_CAPTURED, .asked = say_asked };

	if (take_code_options(order, call, err) < 0)
		return call_misused(call, err);
	if (box.client->ops->find_box(&box, call->operands.items[0], err) < 0 ||
	    read_code(order, err) < 0)
		return -1;
	if (job_session_run(&session, &box, TAKE(order), err) < 0) {
		if (err->status != STATUS_DENIED)
			return error_with_status(err, STATUS_FAILED);
		session.remote.outcome = json_object_new_object();
		json_set_string(session.remote.outcome, "problem", err->text);
	}

	json_object *result = code_result(&session.remote);
	bool is_ok = json_get_bool(result, "ok");
	box_add_news(&box, result);
	print_json(result);
	return is_ok ? 0 : STATUS_FAILED;
}

const struct command command_code = {
	.name = "code",
	.operands = "RUN --lang python|javascript",
	.summary = "run the code on stdin in a sandbox's interpreter, which keeps its variables",
	.example = "echo '6 * 7' | paddock code tests --lang python",
	.details = "Prints {ok, result, error, logs} as JSON, and exits with 1 unless it is ok. "
		   "The last expression\n"
		   "is the result. The policy's \"functions\" are there to call.",
	.options = OPTIONS({ "lang", 0, "LANGUAGE", "python or javascript" },
			   { "require", 0, "PACKAGE", "install it first, with pip or npm" },
			   { "timeout", 0, "TIME", "interrupt it after so long (default: 30s)" },
			   { "max-output", 0, "SIZE", "keep so much of its logs (default: 1M)" },
			   { "trace-id", 0, "ID", "carry this into the journal" },
			   { "json", 0, NULL, "print the result as JSON, as it does anyway" }),
	.needs = "a run",
	.run = run_code,
};

static void add_row(struct table *table, json_object *process)
{
	const char *reason = json_get_string(process, "endReason", "running");
	char time[UNIT_TEXT_SIZE], size[UNIT_TEXT_SIZE];

	table_add(table, "%s", json_get_string(process, "id", ""));
	if (str_eq(reason, end_reason_names[END_EXIT]))
		table_add(table, "exit %d", (int)json_get_int(process, "exitCode", 0));
	else
		table_add_texts(table, reason,
				duration_format(json_get_int(process, "durationMs", 0), time),
				size_format(json_get_int(process, "memoryPeak", 0), size),
				json_get_string(process, "url", "-"),
				json_get_string(process, "command", ""));
}

static int run_ps(struct call *call, struct error *err)
{
	scoped_box struct box box = { &call->client, .notice = say_notice };
	scoped_job_session struct job_session session = { JOB_CAPTURED };
	struct table table = { .shape = "llrrll" };
	json_object *process;

	if (box.client->ops->find_box(&box, call->operands.items[0], err) < 0 ||
	    (run_is_live(&box.run) &&
	     job_session_run(&session, &box, message_new(MSG_JOBS), err) < 0))
		return -1;

	if (!run_is_live(&box.run))
		say("%s has ended (%s), and its processes with it; \"paddock audit\" says how each "
		    "did",
		    box.run.plan.name, run_state_word(&box.run));

	json_object *processes = json_get(session.remote.outcome, "processes", json_type_array);
	if (call_option(call, "json")) {
		json_each(process, processes)
			print_json(json_object_get(process));
		return 0;
	}
	table_add_words(&table, "ID STATE TIME PEAK URL COMMAND");
	json_each(process, processes)
		add_row(&table, process);
	table_print(&table, true);
	return 0;
}

const struct command command_ps = {
	.name = "ps",
	.operands = "RUN",
	.summary = "list what exec has started in a live run's background",
	.example = "paddock ps tests",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run",
	.run = run_ps,
};
