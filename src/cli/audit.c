/* audit: prints the events of runs, or of any log. */
#include "command.h"
#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/client/records.h"
#include "paddock/logview/loggers.h"
#include "paddock/logview/query.h"
#include "paddock/logview/reader.h"
#include "print.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define FOLLOW_PAUSE_MS 100

struct source {
	char *name;
	bool is_run;
	struct log_reader reader;
	struct strv unknown_outcomes;
	struct source *next;
};

struct audit {
	const struct call *call;
	const struct client *client;
	struct query query;
	bool follows;
	struct source *growing; /* those that are still followed */
	struct strv seen_runs;
	int64_t matches;
	bool met_bad_input;
};

static void take_event(struct audit *audit, const struct source *source, json_object *event)
{
	if (!query_matches(&audit->query, event))
		return;
	audit->matches++;
	if (call_option(audit->call, "count"))
		return;
	if (call_option(audit->call, "json")) {
		event_settle_time(event);
		print_json(json_object_get(event));
	} else {
		if (str_eq(json_get_string(event, "event", ""), "host.start") &&
		    strv_contains(&source->unknown_outcomes,
				  json_get_string(event, "toolCallId", "")))
			json_set_string(event, "reason", "outcome unknown");
		print_event(event);
	}
	if (audit->follows)
		fflush(stdout);
}

static bool may_grow(const struct audit *audit, struct source *source)
{
	scoped_run struct run run = { 0 };
	struct error gone;

	if (!source->is_run)
		return source->reader.path != NULL;
	if (audit->client->ops->load(audit->client, source->name, &run, &gone) < 0)
		return false;
	strv_extend(&source->unknown_outcomes, &run.unknown_outcomes);
	return run_is_live(&run);
}

static void drop_source(struct audit *audit, struct source *source)
{
	list_remove(&audit->growing, source);
	log_reader_close(&source->reader);
	strv_free(&source->unknown_outcomes);
	free(source->name);
	free(source);
}

/* Reads what is there now, and drops the source unless there is reason to come back. */
static void read_source(struct audit *audit, struct source *source)
{
	scoped_json json_object *event = NULL;
	bool grows = may_grow(audit, source);
	enum log_result result;
	struct error err;

	while ((result = log_read(&source->reader, grows, &event, &err)) != LOG_END &&
	       !ferror(stdout)) {
		if (result == LOG_EVENT) {
			take_event(audit, source, event);
			continue;
		}
		say("%s: %s", source->name, err.text);
		audit->met_bad_input = true;
		if (result == LOG_FAILED)
			break;
	}
	if (!grows || !audit->follows || result != LOG_END)
		drop_source(audit, source);
}

static void add_source(struct audit *audit, const char *name, bool is_run, int fd, const char *path)
{
	struct source *source = NEW(struct source, xstrdup(name), .is_run = is_run);

	log_reader_open(&source->reader, fd);
	source->reader.needle = query_needle(&audit->query);
	str_replace(&source->reader.path, audit->follows ? path : NULL);
	list_append(&audit->growing, source);
	read_source(audit, source);
}

static int add_operand(struct audit *audit, const char *word, struct error *err)
{
	scoped_records struct records records = RECORDS_INIT;

	if (records_open(&records, audit->client, word, err) < 0)
		return -1;
	if (audit->follows && audit->call->operands.count > 1 &&
	    lseek(records.log, 0, SEEK_CUR) < 0)
		return error_set(err, "%s is a pipe, which can only be followed alone",
				 records.name);
	add_source(audit, records.name, records.is_ours, fd_take(&records.log), records.path);
	return 0;
}

static void add_new_runs(struct audit *audit)
{
	scoped_strv struct strv ids = { 0 };
	scoped_strv struct strv fresh = { 0 };
	size_t seen = 0;

	audit->client->ops->list(audit->client, true, &ids);
	strv_each(id, &ids) {
		/* Both lists are sorted. */
		while (seen < audit->seen_runs.count &&
		       strcmp(audit->seen_runs.items[seen], id) < 0)
			seen++;
		if (seen == audit->seen_runs.count || !str_eq(audit->seen_runs.items[seen], id))
			strv_push(&fresh, id);
	}
	client_order_by_start(audit->client, &fresh);
	for (size_t i = 0; i < fresh.count; i++) {
		struct error gone;
		int fd = journal_of_run(audit->client, fresh.items[i], &gone);

		if (fd >= 0)
			add_source(audit, fresh.items[i], true, fd, NULL);
	}
	strv_free(&audit->seen_runs);
	strv_extend(&audit->seen_runs, &ids);
}

static void follow(struct audit *audit)
{
	bool of_all_runs = audit->call->operands.count == 0;
	struct pollfd reader = { .fd = STDOUT_FILENO };

	/* Waiting on stdout for nothing still tells when its reader has gone. */
	while ((of_all_runs || audit->growing) && poll(&reader, 1, FOLLOW_PAUSE_MS) <= 0) {
		list_each_safe(source, audit->growing)
			read_source(audit, source);
		if (of_all_runs)
			add_new_runs(audit);
	}
}

static void audit_free(struct audit *audit)
{
	while (audit->growing)
		drop_source(audit, audit->growing);
	strv_free(&audit->seen_runs);
	query_free(&audit->query);
}

static int read_options(struct audit *audit, struct error *err)
{
	const struct call *call = audit->call;

	if (audit->follows && call_option(call, "count"))
		return error_set(err, "--count needs an end, and --follow has none; choose one");
	if (call_option(call, "blocked"))
		query_add_blocked(&audit->query);
	for (size_t i = 0; i < call->option_names.count; i++)
		if (str_eq(call->option_names.items[i], "filter") &&
		    query_parse(&audit->query, call->option_values.items[i], clock_wall_ms(), err) <
			    0)
			return error_context(err, "--filter");
	return 0;
}

static int run_audit(struct call *call, struct error *err)
{
	SCOPED(audit_free)
	struct audit audit = { call, &call->client,
			       .follows = call_option(call, "follow") != NULL };

	if (read_options(&audit, err) < 0)
		return call_misused(call, err);
	proc_raise_fd_limit();
	if (call->operands.count == 0)
		add_new_runs(&audit);
	strv_each(operand, &call->operands)
		if (add_operand(&audit, operand, err) < 0)
			return -1;
	if (audit.follows)
		follow(&audit);
	if (call_option(call, "count") && call_option(call, "json"))
		print_line("{\"count\":%" PRId64 "}", audit.matches);
	else if (call_option(call, "count"))
		print_line("%" PRId64, audit.matches);
	return audit.met_bad_input ? STATUS_FAILED : 0;
}

const struct command command_audit = {
	.name = "audit",
	.operands = "[RUN|FILE|-]...",
	.summary = "print the events of runs, or of any JSONL log",
	.example = "paddock audit --blocked form",
	.details = "With no operand, of all runs. QUERY is terms that must all hold: a word, \"a "
		   "phrase\",\n"
		   "/regex/, tool: kind: action: by: run: or event: with a value, level:error or "
		   "level:warn+,\n"
		   "since: or until: with a time or an age, and ! before any of them. A broken "
		   "line is named\n"
		   "and passed over, and the exit status is then 1.",
	.options = OPTIONS({ "blocked", 0, NULL, "only blocked calls" },
			   { "filter", 0, "QUERY", "only events that match" },
			   { "count", 0, NULL, "print only how many there are" },
			   { "follow", 'f', NULL, "go on as events arrive" }, OPTION_JSON),
	.optional = ANY_NUMBER,
	.run = run_audit,
};
