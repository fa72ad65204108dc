/* logs: prints what a run or a job has printed. */
#include "command.h"
#include "paddock/base/text.h"
#include "paddock/client/feed.h"
#include "paddock/client/recording.h"
#include "print.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct follower {
	struct loop loop;
	struct feed feed;
	struct recording *recording; /* NULL while a job has printed nothing */
	int64_t position;
	bool was_queued; /* so the recording is of no run's folder */
	const struct client *client;
	const char *job; /* its id, if only that is wanted */
	enum { AS_BYTES, AS_INERT_TEXT, AS_JSON } form;
	struct text_filter filter;
	struct buf unsent; /* for JSON: the start of a character */
};

static void print_piece(struct follower *follower, bool is_last)
{
	struct buf *unsent = &follower->unsent;
	size_t length = is_last ? unsent->length :
				  utf8_whole_length(buf_text(unsent), unsent->length);

	if (length == 0)
		return;

	json_object *piece = json_object_new_object();
	json_set_string(piece, "id", follower->feed.snapshot.run.id);
	json_set_int(piece, "position", follower->position - (int64_t)unsent->length);
	json_set(piece, "text", json_object_new_string_len(unsent->data, (int)length));
	print_json(piece);
	buf_consume(unsent, length);
}

static void print_bytes(struct follower *follower, const char *bytes, size_t length)
{
	scoped_buf struct buf text = { 0 };

	if (follower->form == AS_JSON) {
		buf_append(&follower->unsent, bytes, length);
		print_piece(follower, false);
	} else if (follower->form == AS_INERT_TEXT) {
		text_filter_feed(&follower->filter, bytes, length, &text);
		fputs(buf_text(&text), stdout);
	} else {
		fwrite(bytes, 1, length, stdout);
	}
}

/* A job that has printed nothing yet has no folder. It is listed for as long as it may. */
static bool job_goes_on(struct follower *follower)
{
	const struct snapshot *snapshot = &follower->feed.snapshot;

	if (!follower->recording)
		follower->recording = recording_open(follower->client, snapshot->run.id,
						     follower->job, IGNORED);
	return snapshot_request(snapshot, follower->job) != NULL;
}

static void catch_up(void *context)
{
	struct follower *follower = context;
	char chunk[65536];
	int64_t skipped;
	ssize_t got;
	bool goes_on = !follower->job || job_goes_on(follower);

	if (follower->was_queued && !run_has_not_started(&follower->feed.snapshot.run)) {
		recording_close(&follower->recording);
		follower->recording = recording_open(follower->client,
						     follower->feed.snapshot.run.id, NULL, IGNORED);
	}
	follower->was_queued = run_has_not_started(&follower->feed.snapshot.run);
	do {
		got = recording_read(follower->recording, &follower->position, chunk, sizeof(chunk),
				     &skipped);
		if (skipped > 0)
			say("%" PRId64 " bytes of output were not kept here", skipped);
		print_bytes(follower, chunk, (size_t)got);
	} while (got > 0 && !ferror(stdout));
	if (fflush(stdout) != 0 || !goes_on || !run_is_live(&follower->feed.snapshot.run))
		loop_stop(&follower->loop);
}

static int find(struct follower *follower, const char *word, struct error *err)
{
	struct snapshot *snapshot = &follower->feed.snapshot;
	scoped_free char *short_id = xstrndup(word, RUN_SHORT_ID_LENGTH);

	follower->job = request_id_is_valid(word) ? word : NULL;
	if (client_find(follower->client, follower->job ? short_id : word, &snapshot->run, err) < 0)
		return -1;
	if (!follower->job) {
		follower->recording = recording_open(follower->client, snapshot->run.id, NULL, err);
		return follower->recording ? 0 : -1;
	}
	if (snapshot_refresh(snapshot, follower->client, err) < 0)
		return -1;
	if (!job_goes_on(follower) && !follower->recording)
		return error_set(err,
				 "no output of %s is kept: it printed none, or is no recent job",
				 word);
	return 0;
}

static int print_all(struct follower *follower, const struct call *call, struct error *err)
{
	static const struct feed_handlers handlers = { .changed = catch_up };
	struct run *run = &follower->feed.snapshot.run;
	scoped_buf struct buf rest = { 0 };

	if (find(follower, call->operands.items[0], err) < 0 || loop_open(&follower->loop, err) < 0)
		return -1;
	catch_up(follower);
	if (call_option(call, "follow")) {
		feed_open(&follower->feed, &follower->loop, &call->client, -1, &handlers, follower);
		if (loop_run(&follower->loop, err) < 0)
			return -1;
	}
	print_piece(follower, true);
	text_filter_finish(&follower->filter, &rest);
	fputs(buf_text(&rest), stdout);
	if (!follower->job && !run_is_live(run) && run->status.output_bytes > follower->position &&
	    !ferror(stdout))
		say("the last %" PRId64 " bytes of output were not kept",
		    run->status.output_bytes - follower->position);
	if (follower->form == AS_INERT_TEXT && !follower->job && run->plan.pty &&
	    plan_runs_agent(&run->plan))
		say("an agent draws a screen, which \"paddock replay %s\" shows as it was",
		    run_short_id(run->id));
	return 0;
}

static int run_logs(struct call *call, struct error *err)
{
	struct follower follower = { .loop.epoll = -1,
				     .feed.wants_routine = true,
				     .client = &call->client };

	if (call_option(call, "json"))
		follower.form = AS_JSON;
	else if (isatty(STDOUT_FILENO) && !call_option(call, "raw"))
		follower.form = AS_INERT_TEXT;

	int result = print_all(&follower, call, err);
	feed_close(&follower.feed);
	recording_close(&follower.recording);
	buf_free(&follower.filter.held);
	buf_free(&follower.unsent);
	loop_close(&follower.loop);
	return result;
}

const struct command command_logs = {
	.name = "logs",
	.operands = "RUN|JOB",
	.summary = "print what a run, or one command that exec gave it, has printed",
	.example = "paddock logs --follow form",
	.details = "Into a pipe or a file the bytes are exact. On a terminal, control codes are "
		   "made inert.",
	.options = OPTIONS({ "follow", 'f', NULL, "go on until the run ends" },
			   { "raw", 0, NULL, "give a terminal the exact bytes too" }, OPTION_JSON),
	.needs = "a run",
	.run = run_logs,
};
