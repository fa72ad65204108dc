#include "paddock/base/clock.h"
#include "paddock/base/suggest.h"
#include "paddock/base/units.h"
#include "paddock/cli/print.h"
#include "paddock/cli/shared.h"

#include <inttypes.h>
#include <unistd.h>

int suggest_requests(const struct client *client, const char *typed, struct error *err)
{
	SCOPED(snapshots_free) struct snapshots runs = { 0 };
	scoped_strv struct strv ids = { 0 };

	snapshots_take(&runs, client, false);
	for (size_t i = 0; i < runs.count; i++)
		for (size_t j = 0; j < runs.items[i].request_count; j++)
			strv_push(&ids, runs.items[i].requests[j].id);
	if (!suggest_nearest(err, typed, &ids))
		error_advise(err, "\"paddock requests\" lists those that are open");
	return -1;
}

/* All that the card shows is here too, since a person may decide on this alone. */
static void print_request(const struct run *run, const struct request *request)
{
	scoped_free char *summary = request_summary(request->tool_name, request->input);
	int64_t now_ms = clock_wall_ms();
	char time[UNIT_TEXT_SIZE], memory[UNIT_TEXT_SIZE];

	if (request->state == REQUEST_PENDING)
		print_line("%s  pending  %s wants to run OUTSIDE THE SANDBOX (%s left)",
			   request->id, run->plan.name,
			   countdown_format(request->expires_ms - now_ms, time));
	else
		print_line("%s  running  %s has run OUTSIDE THE SANDBOX for %s (%.0f%% CPU, %s, "
			   "%" PRId64 " pids)",
			   request->id, run->plan.name,
			   duration_format(now_ms - request->started_ms, time),
			   request->usage.cpu_percent, size_format(request->usage.memory, memory),
			   request->usage.pids);
	print_line("  command    %s", summary);
	print_line("  program    %s", request->program ? request->program : "");
	print_line("  in         %s", json_get_string(request->input, "cwd", ""));
	if (request->asked_by)
		print_line("  asked by   %s", request->asked_by);
	if (request->words)
		print_line("  its words  \"%s\"", request->words);
	for (size_t i = 0; i < request->flags.count; i++)
		print_line("  CAREFUL    %s", request->flags.items[i]);
}

static int run(struct call *call, struct error *err)
{
	SCOPED(snapshots_free) struct snapshots runs = { 0 };
	bool as_json = call_option(call, "json") != NULL;
	size_t shown = 0;

	(void)err;
	snapshots_take(&runs, &call->client, false);
	for (size_t i = 0; i < runs.count; i++) {
		for (size_t j = 0; j < runs.items[i].request_count; j++, shown++) {
			const struct request *request = &runs.items[i].requests[j];

			if (as_json)
				print_json(request_to_json(request));
			else
				print_request(&runs.items[i].run, request);
		}
	}
	if (shown == 0 && !as_json && isatty(STDOUT_FILENO))
		print_line("Nothing is waiting, and no host command is running.");
	return 0;
}

const struct command command_requests = {
	.name = "requests",
	.summary = "list what waits for you, and host commands that are running",
	.options = OPTIONS(OPTION_JSON),
	.run = run,
};
