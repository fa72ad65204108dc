/* check, comment and blame: the commands by which a run's work is judged. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "operands.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/client/landing.h"
#include "print.h"

#define LABEL_COLUMNS 36

static int run_check(struct call *call, struct error *err)
{
	bool as_json = call_option(call, "json") != NULL, sends = call_option(call, "send") != NULL;
	struct check_order order = {
		sends, as_json ? -1 : STDOUT_FILENO, { .tell = say_notice }, isatty(STDOUT_FILENO)
	};
	SCOPED(check_record_free) struct check_record record = { 0 };
	scoped_snapshot struct snapshot snapshot = { 0 };
	const struct run *run = &snapshot.run;
	char time[UNIT_TEXT_SIZE];

	if (find_current(call, call->operands.items[0], &snapshot, err) < 0 ||
	    call->client.ops->check(&call->client, run, &order, &record, err) < 0)
		return -1;
	if (as_json) {
		json_object *object = fields_to_json(check_record_fields, &record);

		json_set_string(object, "id", run->id);
		print_json(object);
	} else if (record.exit_code == 0 && isatty(STDERR_FILENO)) {
		say("the check passes, in %s", duration_format(record.duration_ms, time));
	} else if (record.exit_code != 0) {
		say("the check fails with status %d", record.exit_code);
	}
	if (sends && record.exit_code != 0 &&
	    (find_current(call, run->id, &snapshot, err) < 0 ||
	     task_send_failure(&call->client, run, detached(NULL), err) < 0))
		return -1;
	if (sends && record.exit_code != 0 && !as_json)
		say("%s has been sent its output", run->plan.name);
	return record.exit_code;
}

const struct command command_check = {
	.name = "check",
	.operands = "[--send] RUN",
	.summary = "run a task's check inside its walls, and exit as that does",
	.example = "paddock check --send form",
	.details = "It is the run's --check, or task.check. An ended run is checked on a copy of "
		   "its work.",
	.options = OPTIONS(
		{ "send", 0, NULL,
		  "send a failure's output to the agent; the last check serves if it still holds" },
		OPTION_JSON),
	.needs = "a run",
	.passes_status = true,
	.run = run_check,
};

static bool read_line_number(const char **at, int64_t *line)
{
	size_t digits = strspn(*at, "0123456789");

	*line = digits > 0 && digits < 10 ? strtoll(*at, NULL, 10) : 0;
	*at += digits;
	return *line > 0;
}

/* Sets the comment's lines, and returns its path for the caller to own. */
static char *read_place(const struct call *call, const struct run *run, const char *place,
			struct comment *comment, struct error *err)
{
	const char *colon = strrchr(place, ':'), *at = colon ? colon + 1 : "";
	bool is_good = read_line_number(&at, &comment->line);

	comment->last_line = comment->line;
	if (is_good && *at == '-') {
		at++;
		is_good = read_line_number(&at, &comment->last_line);
	}
	if (!is_good || *at || comment->last_line < comment->line) {
		call_refuse(call, err, "\"%s\" is no place; give PATH:LINE or PATH:LINE-LINE",
			    place);
		return NULL;
	}

	scoped_free char *typed = xstrndup(place, (size_t)(colon - place));
	return path_in_run(run, typed, err);
}

static void print_comments(const struct call *call, const struct comment *comments, size_t count)
{
	struct table table = { .shape = "rll" };

	for (const struct comment *each = comments; each < comments + count; each++) {
		scoped_free char *place = comment_place(each);
		scoped_free char *text = text_flatten(each->text);

		if (call_option(call, "json")) {
			print_json(fields_to_json(comment_fields, each));
			continue;
		}
		table_add(&table, "%" PRId64, each->id);
		table_add(&table, "%s%s", place, each->is_outdated ? " (changed since)" : "");
		table_add(&table, "%s%s%s", each->author ? each->author : "",
			  each->author ? ": " : "", text);
	}
	table_print(&table, false);
}

static int add_comment(const struct call *call, const struct run *run, struct review *review,
		       struct error *err)
{
	struct comment comment = { 0 };
	scoped_free char *path = read_place(call, run, call->operands.items[1], &comment, err);

	if (path && call->operands.count < 3)
		return call_refuse(call, err, "the comment needs a text after its place");

	scoped_free char *text = path ? read_prompt(call, 2, err) : NULL;
	comment.path = path;
	comment.text = text;
	return !text ? -1 :
		       call->client.ops->review(&call->client, run,
						&(struct review_order){ REVIEW_COMMENT, &comment,
									.count = 1 },
						review, err);
}

static int delete_comment(const struct call *call, const struct run *run, struct review *review,
			  struct error *err)
{
	const char *text = call_option(call, "delete");
	struct comment comment = { 0 };

	if (!read_line_number(&text, &comment.id) || *text || call->operands.count > 1)
		return call_refuse(call, err,
				   "--delete takes the number of a comment, as \"paddock comment "
				   "RUN\" lists them");
	return call->client.ops->review(
		&call->client, run, &(struct review_order){ REVIEW_REMOVE, &comment, .count = 1 },
		review, err);
}

static int send_comments(const struct call *call, const struct run *run, struct error *err)
{
	int count = task_send_comments(&call->client, run, detached(NULL), err);

	if (count < 0)
		return -1;
	if (!call_option(call, "json")) {
		print_line("Sent %d comment%s to %s.", count, count == 1 ? "" : "s",
			   run->plan.name);
		return 0;
	}

	json_object *object = json_object_new_object();
	json_set_string(object, "run", run->id);
	json_set_int(object, "sent", count);
	print_json(object);
	return 0;
}

static int run_comment(struct call *call, struct error *err)
{
	const struct client *client = &call->client;
	scoped_snapshot struct snapshot snapshot = { 0 };
	scoped_review struct review review = { 0 };
	const struct run *run = &snapshot.run;
	bool adds = call->operands.count > 1, deletes = call_option(call, "delete") != NULL;

	if (find_current(call, call->operands.items[0], &snapshot, err) < 0 ||
	    (call_option(call, "fetch") && client->ops->follow_pull(client, run, err) < 0))
		return -1;
	if ((deletes ? delete_comment(call, run, &review, err) :
	     adds    ? add_comment(call, run, &review, err) :
		       client->ops->review(client, run, &(struct review_order){ 0 }, &review, err)) <
	    0)
		return -1;
	if (call_option(call, "send") && send_comments(call, run, err) < 0)
		return adds ? error_advise(err, "the comment is kept") : -1;
	if (call_option(call, "send"))
		return 0;
	if (adds && review.comment_count > 0)
		print_comments(call, &review.comments[review.comment_count - 1], 1);
	else if (!deletes)
		print_comments(call, review.comments, review.comment_count);
	if (!adds && !deletes && review.comment_count == 0 && isatty(STDOUT_FILENO))
		print_line("No comments wait to be sent.");
	return 0;
}

const struct command command_comment = {
	.name = "comment",
	.operands = "[--send] RUN [PATH:LINE[-LINE] TEXT|-]",
	.summary = "comment on a run's lines, list the comments, or send them all to its agent",
	.example = "paddock comment --send form src/form.js:12 \"Trim it first\"",
	.details = "They follow their lines as the file changes. An agent that has ended is "
		   "continued for them.",
	.options = OPTIONS({ "send", 0, NULL, "then send all as one prompt" },
			   { "delete", 0, "N", "remove comment N" },
			   { "fetch", 0, NULL, "first add the new comments on its pull request" },
			   OPTION_JSON),
	.needs = "a run",
	.optional = ANY_NUMBER,
	.run = run_comment,
};

static void add_blame(struct table *table, const struct run *run, const struct blame_line *line)
{
	scoped_free char *label = text_inert(line->label);
	scoped_free char *text = str_substitute(line->text, "\t", "    ");
	size_t length = text_fit(label, LABEL_COLUMNS);
	bool is_earlier = !str_eq(line->run, run->id);

	table_add(table, "%" PRId64, line->line);
	table_add(table, "%s%s%" PRId64, is_earlier ? run_short_id(line->run) : "",
		  is_earlier ? ":" : "", line->checkpoint);
	table_add(table, "%s", line->call ? line->call : "-");
	table_add(table, "%.*s%s", (int)length, label, label[length] ? "..." : "");
	table_add(table, "%s", text);
}

static int run_blame(struct call *call, struct error *err)
{
	struct table table = { .shape = "rrlll" };
	scoped_blame struct blame blame = { 0 };
	scoped_run struct run run = { 0 };
	scoped_free char *path = client_find(&call->client, call->operands.items[0], &run, err) <
						 0 ?
					 NULL :
					 path_in_run(&run, call->operands.items[1], err);

	if (!path || call->client.ops->blame(&call->client, &run, path, &blame, err) < 0)
		return -1;
	if (!call_option(call, "json") && blame.count == 0)
		say("the run wrote no line of %s", path);
	else if (!call_option(call, "json"))
		table_add_words(&table, "LINE CHECKPOINT CALL LABEL TEXT");
	for (size_t i = 0; i < blame.count; i++)
		if (call_option(call, "json"))
			print_json(fields_to_json(blame_line_fields, &blame.lines[i]));
		else
			add_blame(&table, &run, &blame.lines[i]);
	table_print(&table, true);
	return 0;
}

const struct command command_blame = {
	.name = "blame",
	.operands = "RUN PATH",
	.summary = "name the tool call behind each line that a run wrote in a file",
	.example = "paddock blame form src/form.js",
	.details = "The checkpoint is the one just before that call, so a rewind or a fork from "
		   "there lacks the line.",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run and a path",
	.needs_two = true,
	.run = run_blame,
};
