/* export and verify: the commands that take a run's records as a whole. */
#include "paddock/client/export.h"
#include "command.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/client/feed.h"
#include "paddock/client/tasks.h"
#include "paddock/logview/chain.h"
#include "paddock/logview/reader.h"
#include "paddock/model/event.h"
#include "paddock/wire/chore.h"
#include "print.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static char *choose_format(const struct call *call, struct error *err)
{
	const char *format = call_option(call, "format"), *path = call_option(call, "output");
	const char *ending = path && strrchr(path, '.') ? strrchr(path, '.') + 1 : "";
	const char *meant = format ? format : ending;
	char *chosen = word_choose("cast markdown tar",
				   strcasecmp(meant, "md") == 0 ? "markdown" : meant, err);

	if (!chosen && !format)
		error_set(err, "export needs a format: --format cast, markdown or tar");
	return chosen;
}

static int write_to(FILE *out, const struct records *records, const char *format, struct error *err)
{
	if (str_eq(format, "tar"))
		return records_pack(records, fileno(out), err);
	(str_eq(format, "cast") ? export_cast : export_report)(records, out);
	return 0;
}

/* No file is overwritten. Where it can be, it is nameless until it is whole. */
static int write_file(const char *path, const struct records *records, const char *format,
		      struct error *err)
{
	scoped_free char *folder = xasprintf("%.*s.", (int)(path_base(path) - path), path);
	int file = fs_exists(AT_FDCWD, path) ? -1 :
					       open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
	scoped_free char *nameless = file < 0 ? NULL : xasprintf("/proc/self/fd/%d", file);

	file = nameless ? file : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	FILE *out = file < 0 ? NULL : fdopen(file, "w");
	if (!out)
		return error_errno(err, "cannot create %s", path);

	int result = write_to(out, records, format, err) < 0 ?
			     error_context(err, "cannot write %s", path) :
			     0;
	if (result == 0 &&
	    (fflush(out) != 0 || ferror(out) ||
	     (nameless && linkat(AT_FDCWD, nameless, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0)))
		result = error_errno(err, "cannot write %s", path);
	fclose(out);
	if (result < 0 && !nameless)
		unlink(path);
	return result;
}

struct asked_run {
	const struct client *client;
	const struct run *run;
};

static int find_changes(const void *subject, struct message *result, struct error *err)
{
	const struct asked_run *asked = subject;
	scoped_free char *text = task_describe_changes(asked->client, asked->run);

	(void)err;
	json_set_string(result->body, "text", text);
	return 0;
}

/* Adds what a report has and a record lacks. A diff may change the process that makes it. */
static void complete_run(const struct client *client, struct run *run)
{
	struct chore_order order = { find_changes, .subject = &(struct asked_run){ client, run } };
	SCOPED(chore_abandon) struct awaited_chore chore = { 0 };
	scoped_message struct message found = { 0 };
	scoped_snapshot struct snapshot now = { 0 };

	if (run_is_live(run) && client->ops->load(client, run->id, &now.run, IGNORED) == 0 &&
	    snapshot_refresh(&now, client, IGNORED) == 0)
		run_take_status(run, &now.run);
	if (!run->outbox)
		run->outbox = client->ops->outbox(client, run, GIB);
	client->ops->list_fds(client, order.needs);
	if (run_has_agent(run) && chore_begin(&chore, order, IGNORED) == 0 &&
	    chore_await(&chore, 0, &found, IGNORED) == 0)
		str_replace(&run->changed_files, json_get_string(found.body, "text", NULL));
}

static int run_export(struct call *call, struct error *err)
{
	scoped_records struct records records = RECORDS_INIT;
	scoped_free char *format = choose_format(call, err);
	const char *path = call_option(call, "output");
	bool is_to_file = path && !str_eq(path, "-");

	if (!format)
		return call_misused(call, err);
	if (!is_to_file && str_eq(format, "tar") && isatty(STDOUT_FILENO))
		return call_refuse(call, err, "a tar is not for a terminal; add -o FILE");
	if (records_open_run(&records, &call->client, call->operands.items[0], err) < 0)
		return -1;
	if (records.is_ours && str_eq(format, "markdown"))
		complete_run(&call->client, &records.run);
	return is_to_file ? write_file(path, &records, format, err) :
			    write_to(stdout, &records, format, err);
}

const struct command command_export = {
	.name = "export",
	.operands = "RUN",
	.summary = "write a run as an asciicast, a Markdown report or a tar",
	.example = "paddock export form -o report.md",
	.details = "A tar holds the record, journal, output and metrics, and opens anywhere with "
		   "browse,\n"
		   "replay, audit or verify. It leaves out the inbox, the outbox and the scratch "
		   "folder.",
	.options = OPTIONS({ "format", 0, "FORMAT",
			     "cast, markdown or tar (default: by FILE's ending)" },
			   { "output", 'o', "FILE", "write to a new file, and not to stdout" }),
	.needs = "a run",
	.run = run_export,
};

static const char *why_unsealed(const struct run *run)
{
	if (run_is_live(run))
		return "the run has not ended";
	if (run->is_cut_short)
		return "it was copied while the run went on";
	return run->status.end_reason == END_LOST ? "the run was lost" : "its record has no seal";
}

static char *explain(const struct run *run, const struct chain_verdict *verdict)
{
	static const char *const faults[CHAIN_STATE_COUNT] = {
		[CHAIN_CHANGED] = "has been changed",
		[CHAIN_MISSING] = "is missing",
		[CHAIN_REORDERED] = "is out of order",
		[CHAIN_ADDED] = "has been added",
		[CHAIN_CUT_OFF] = "and all after it have been cut off",
	};

	if (faults[verdict->state])
		return xasprintf("line %" PRId64 " %s", verdict->line, faults[verdict->state]);
	if (verdict->state == CHAIN_INTACT)
		return xasprintf("%" PRId64 " lines, sealed by %s", verdict->line, verdict->hash);
	return xasprintf("%s; its %" PRId64
			 " lines hold together, but nothing shows that they are all",
			 why_unsealed(run), verdict->line);
}

static bool outcome_agrees(const struct records *records)
{
	const struct run_status *status = &records->run.status;
	scoped_log_reader struct log_reader reader = LOG_READER_INIT;
	scoped_json json_object *event = NULL;

	log_reader_open(&reader, fd_dup(records->log));
	reader.needle = needle_of("run.end");
	while (log_read(&reader, false, &event, IGNORED) == LOG_EVENT)
		if (str_eq(json_get_string(event, "event", ""), "run.end"))
			return json_get_int(event, "exitCode", -1) == status->exit_code &&
			       str_eq(json_get_string(event, "endReason", ""),
				      end_reason_names[status->end_reason]);
	return false;
}

static void count_folded(const struct records *records, int64_t counts[FOLDED_KINDS])
{
	scoped_log_reader struct log_reader reader = LOG_READER_INIT;
	scoped_json json_object *event = NULL;

	log_reader_open(&reader, fd_dup(records->log));
	reader.needle = needle_of("folded");
	while (log_read(&reader, false, &event, IGNORED) == LOG_EVENT)
		event_count_folded(event, counts);
}

static int run_verify(struct call *call, struct error *err)
{
	scoped_records struct records records = RECORDS_INIT;
	const struct run *run = &records.run;
	struct chain_verdict verdict;

	if (records_open_run(&records, &call->client, call->operands.items[0], err) < 0 ||
	    chain_check(fd_dup(records.log), run->journal_seq, run->journal_hash, &verdict, err) <
		    0)
		return -1;

	bool differs = verdict.state == CHAIN_INTACT && !outcome_agrees(&records);
	scoped_free char *reason = differs ? xstrdup("the outcome in run.json is not the one in "
						     "the journal's last line") :
					     explain(run, &verdict);

	verdict.state = differs ? CHAIN_CHANGED : verdict.state;

	bool is_sound = verdict.state <= CHAIN_UNSEALED;
	int64_t counts[FOLDED_KINDS] = { 0 };

	count_folded(&records, counts);

	scoped_free char *folded = folded_describe(counts);
	if (call_option(call, "json")) {
		json_object *result = json_object_new_object();

		json_set_string(result, "id", run->id);
		json_set_bool(result, "ok", verdict.state == CHAIN_INTACT);
		json_set_string(result, "status", chain_state_names[verdict.state]);
		json_set_int(result, is_sound ? "lines" : "line", verdict.line);
		json_set_string(result, "hash", is_sound ? verdict.hash : NULL);
		json_set_string(result, "reason", reason);
		folded_add_json(result, counts);
		print_json(result);
	} else {
		print_line("%s: %s: %s", run->id,
			   is_sound ? chain_state_names[verdict.state] : "FAILED", reason);
		if (folded)
			print_line("folded, and so only counted: %s", folded);
	}
	return verdict.state == CHAIN_INTACT ? 0 : STATUS_FAILED;
}

const struct command command_verify = {
	.name = "verify",
	.operands = "RUN",
	.summary = "check that a run's journal is as it was written",
	.example = "paddock verify form",
	.details = "Names the first line that is changed, missing, out of order, added or cut off. "
		   "A live or\n"
		   "lost run is unsealed. Exits with 0 only if the journal is intact and sealed.",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run",
	.run = run_verify,
};
