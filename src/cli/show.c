#include "paddock/base/clock.h"
#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/cli/print.h"
#include "paddock/cli/shared.h"
#include "paddock/client/find.h"

#include <inttypes.h>

#define ROW(table, label, ...) (table_add(table, "%s", label), table_add(table, __VA_ARGS__))

static void add_paths(struct table *table, const char *label, const struct strv *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		ROW(table, i ? "" : label, "%s", paths->items[i]);
}

static void add_usage(struct table *table, const struct run *run)
{
	const struct usage *usage = &run->status.usage;
	char used[UNIT_TEXT_SIZE], peak[UNIT_TEXT_SIZE], limit[UNIT_TEXT_SIZE];

	duration_format(usage->cpu_us / 1000, used);
	size_format(usage->memory_peak, peak);
	size_format(run->limits.memory, limit);
	if (run_is_live(run)) {
		ROW(table, "cpu", "%.0f%% now, %s in all", usage->cpu_percent, used);
		ROW(table, "memory", "%s now, peak %s, limit %s", size_format(usage->memory, used),
		    peak, limit);
		ROW(table, "pids", "%" PRId64 ", limit %" PRId64, usage->pids, run->limits.pids);
	} else {
		ROW(table, "cpu", "%s in all", used);
		ROW(table, "memory", "peak %s, limit %s", peak, limit);
	}
	if (run->limits.cpu_milli)
		ROW(table, "cpu limit", "%g cores", (double)run->limits.cpu_milli / 1000);
	if (run->limits.timeout_ms)
		ROW(table, "timeout", "%s", duration_format(run->limits.timeout_ms, limit));
	ROW(table, "limits by", "%s", limits_by_names[run->limits_by]);
}

static void add_network(struct table *table, const struct run *run)
{
	static const char *const words[NET_MODE_COUNT] = { "none",
							   "what the policy or a person allows",
							   "the host's, with no wall" };

	ROW(table, "network", "%s", words[plan_has_walls(&run->plan) ? run->plan.net : NET_HOST]);
	for (size_t i = 0; i < run->status.published_count; i++)
		ROW(table, i ? "" : "published", "127.0.0.1:%d to its port %d",
		    run->status.published[i].host_port, run->status.published[i].port);
}

static void print_run(const struct snapshot *snapshot)
{
	const struct run *run = &snapshot->run;
	scoped_free char *command = text_command(&run->plan.command);
	scoped_free char *workspace = run_workspace(run);
	struct table table = { .shape = "ll" };
	char time[TIME_TEXT_SIZE], age[UNIT_TEXT_SIZE];

	duration_format(run_age_ms(run, clock_wall_ms()), age);
	ROW(&table, "id", "%s", run->id);
	ROW(&table, "name", "%s", run->plan.name);
	ROW(&table, "command", "%s", command);
	if (run_is_live(run))
		ROW(&table, "state", "%s, for %s", run_state_word(run), age);
	else
		ROW(&table, "state", "%s: exit %d after %s", run_state_word(run),
		    run->status.exit_code, age);
	ROW(&table, "started", "%s", time_format_local(run->started_ms, "%F %T %Z", time));
	ROW(&table, "workspace", "%s (%s)", workspace, run_mode_names[run->plan.mode]);
	if (!plan_has_walls(&run->plan))
		ROW(&table, "isolation", "none: UNSANDBOXED, it can do all that you can");
	add_paths(&table, "reads", &run->plan.read);
	add_paths(&table, "writes", &run->plan.write);
	add_paths(&table, "hidden", &run->plan.hide);
	add_network(&table, run);
	add_usage(&table, run);
	ROW(&table, "blocked", "%" PRId64, run->status.blocked);
	for (size_t i = 0; i < snapshot->request_count; i++) {
		const struct request *request = &snapshot->requests[i];
		scoped_free char *summary = request_summary(request->tool_name, request->input);

		ROW(&table, request_state_names[request->state], "%s  %s", request->id, summary);
	}
	add_paths(&table, "risky changes", &run->risky_changes);
	for (size_t i = 0; i < run->unknown_outcomes.count; i++)
		ROW(&table, "host command", "%s: outcome unknown", run->unknown_outcomes.items[i]);
	ROW(&table, "folder", "%s", run->dir);
	table_print(&table, false);
}

static int run(struct call *call, struct error *err)
{
	scoped_snapshot struct snapshot snapshot = { 0 };

	if (client_find(&call->client, call->operands.items[0], &snapshot.run, err) < 0)
		return -1;
	if (snapshot_refresh(&snapshot, &call->client, err) < 0)
		say("%s", err->text);
	if (call_option(call, "json"))
		print_json(run_to_json(&snapshot.run));
	else
		print_run(&snapshot);
	return 0;
}

const struct command command_show = {
	.name = "show",
	.operands = "RUN",
	.summary = "show one run in full",
	.options = OPTIONS(OPTION_JSON),
	.least = 1,
	.most = 1,
	.run = run,
};
