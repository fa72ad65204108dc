/* ls, show and why: the commands that look at runs and change nothing. */
#include "inspect.h"

#include "paddock/base/clock.h"
#include "paddock/base/suggest.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/client/tasks.h"
#include "paddock/kinds/kinds.h"
#include "paddock/logview/runfacts.h"
#include "print.h"
#include "watch.h"

#include <errno.h>
#include <inttypes.h>

#define RECENT_RUNS 200

static int by_start(const void *a, const void *b)
{
	const struct run *one = &((const struct snapshot *)a)->run;
	const struct run *other = &((const struct snapshot *)b)->run;

	return (one->started_ms > other->started_ms) - (one->started_ms < other->started_ms);
}

/* One run that cannot be read is named, and hides none of the others. */
void snapshots_take(struct snapshots *snapshots, const struct client *client, bool all)
{
	scoped_strv struct strv ids = { 0 };

	client->ops->list(client, all, &ids);
	*snapshots = (struct snapshots){ .items = xcalloc(ids.count + 1, sizeof(struct snapshot)) };
	strv_each(id, &ids) {
		struct snapshot *snapshot = &snapshots->items[snapshots->count];
		struct error err;
		bool loaded = client->ops->load(client, id, &snapshot->run, &err) == 0;

		if (loaded ? snapshot_refresh(snapshot, client, &err) < 0 : err.code != ENOENT)
			say("%s", err.text);
		if (loaded && all && client->ops->is_survey_due(client, &snapshot->run))
			client->ops->survey(client, &snapshot->run, IGNORED);
		if (loaded && (all || run_is_live(&snapshot->run)))
			snapshots->count++;
		else
			snapshot_free(snapshot);
	}
	qsort(snapshots->items, snapshots->count, sizeof(struct snapshot), by_start);
}

void snapshots_free(struct snapshots *snapshots)
{
	for (size_t i = 0; i < snapshots->count; i++)
		snapshot_free(&snapshots->items[i]);
	free(snapshots->items);
}

static void add_row(struct table *table, const struct run *run, bool has_work)
{
	const struct run_status *status = &run->status;
	scoped_free char *command = run_doing(run, true);
	scoped_free char *size = standing_size(&status->standing);
	scoped_free char *merge = standing_merge(&status->standing);
	const char *check = standing_check(&status->standing);
	char text[UNIT_TEXT_SIZE];

	table_add_texts(table, run_short_id(run->id), run->plan.name);

	const char *mark = plan_isolation_mark(&run->plan);
	scoped_free char *label = xasprintf("%s%s%s", mark ? " " : "", mark ? mark : "",
					    status->hook == HOOK_SILENT ? " NO HOOK" : "");

	if (!run_is_live(run) && status->end_reason == END_EXIT && status->exit_code != 0 &&
	    !run_has_not_started(run))
		table_add(table, "failed %d%s", status->exit_code, label);
	else
		table_add(table, "%s%s", run_state_word(run), label);
	table_add(table, "%s", duration_format(run_age_ms(run, clock_wall_ms()), text));
	if (run_has_not_started(run)) {
		table_add_words(table, "- - - -");
	} else if (run_is_live(run)) {
		table_add(table, "%.0f%%", status->usage.cpu_percent);
		table_add(table, "%s", size_format(status->usage.memory, text));
		table_add(table, "%" PRId64, status->usage.pids);
		table_add(table, "%" PRId64, status->pending);
	} else {
		table_add_words(table, "-");
		table_add(table, "peak %s", size_format(status->usage.memory_peak, text));
		table_add_words(table, "- -");
	}
	table_add(table, "%" PRId64, status->blocked);
	if (has_work)
		table_add_texts(table, *size ? size : "-", *check ? check : "-",
				*merge ? merge : "-");
	table_add(table, "%s", command);
}

/* Scripts read the usual columns, so the others are there only for a person. */
static bool shows_work(const struct snapshots *runs)
{
	for (size_t i = 0; i < runs->count && isatty(STDOUT_FILENO); i++)
		if (runs->items[i].run.status.standing.files > 0 ||
		    runs->items[i].run.status.standing.merges == MERGES_DONE)
			return true;
	return false;
}

static bool is_inside_run(const struct client *client)
{
	scoped_strv struct strv ids = { 0 };

	if (access(INSIDE_GATE, F_OK) < 0)
		return false;
	client->ops->list(client, true, &ids);
	return ids.count == 0;
}

static size_t count_cut_off(const struct client *client)
{
	scoped_strv struct strv ids = { 0 };

	tasks_list_cut_off(client, RECENT_RUNS, &ids);
	return ids.count;
}

static void print_summary(const struct snapshots *runs, size_t cut_off, bool as_json)
{
	json_object *object = json_object_new_object();
	scoped_strv struct strv parts = { 0 };
	struct team team = { 0 };

	for (size_t i = 0; i < runs->count; i++)
		team_count(&team, &runs->items[i].run);
	for (int i = 1; i < TEAM_WORDS; i++) {
		json_set_int(object, team_word(i), team.counts[i]);
		if (team.counts[i])
			strv_printf(&parts, "%d %s", team.counts[i], team_word(i));
	}
	json_set_int(object, "cutOff", (int64_t)cut_off);
	if (cut_off > 0)
		strv_printf(&parts, "%zu cut off", cut_off);

	scoped_free char *line = strv_join(&parts, ", ");
	if (as_json)
		print_json(TAKE(object));
	else
		print_line("%s", line);
	json_object_put(object);
}

int run_ls(struct call *call, struct error *err)
{
	SCOPED(snapshots_free) struct snapshots runs = { 0 };
	bool all = call_option(call, "all") != NULL;

	if (is_inside_run(&call->client))
		return error_set(err, "this is inside a run, from where no run can be seen");
	if (call_option(call, "watch") && call_option(call, "summary"))
		return call_refuse(call, err,
				   "--summary prints one line and --watch goes on; choose one");
	if (call_option(call, "watch"))
		return watch_runs(call, err);
	snapshots_take(&runs, &call->client, all);
	if (call_option(call, "summary")) {
		print_summary(&runs, count_cut_off(&call->client),
			      call_option(call, "json") != NULL);
		return 0;
	}
	if (call_option(call, "json")) {
		for (size_t i = 0; i < runs.count; i++)
			print_json(run_to_json(&runs.items[i].run));
		return 0;
	}
	if (isatty(STDOUT_FILENO) && count_cut_off(&call->client) > 0)
		say("agents were cut off; \"paddock restore\" takes them up again");
	if (runs.count == 0 && isatty(STDOUT_FILENO)) {
		print_line("%s", all ? "No runs yet. \"paddock run COMMAND\" starts one." :
				       "No live runs. \"paddock ls --all\" shows ended ones too.");
		return 0;
	}

	bool has_work = shows_work(&runs);
	struct table table = { .shape = has_work ? "lllrrrrrrrlll" : "lllrrrrrrl" };

	table_add_words(&table, "ID NAME STATE AGE CPU MEMORY PIDS ASK BLOCKED");
	table_add_words(&table, has_work ? "CHANGE CHECK MERGE COMMAND" : "COMMAND");
	for (size_t i = 0; i < runs.count; i++)
		add_row(&table, &runs.items[i].run, has_work);
	table_print(&table, true);
	return 0;
}

const struct command command_ls = {
	.name = "ls",
	.summary = "list live runs",
	.example = "paddock ls --all",
	.options = OPTIONS({ "all", 'a', NULL, "ended runs too" },
			   { "watch", 'w', NULL, "go on, and print each run again as it changes" },
			   { "summary", 0, NULL, "count them in one line, as for a status bar" },
			   OPTION_JSON),
	.run = run_ls,
};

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

static void add_fact(void *table, const char *label, enum fact_weight weight, const char *text)
{
	(void)weight;
	table_add_texts(table, label, text);
}

static void print_run(const struct snapshot *snapshot)
{
	const struct run *run = &snapshot->run;
	struct table table = { .shape = "ll" };

	table_add_texts(&table, "id", run->id, "name", run->plan.name);
	run_list_outcome(run, clock_wall_ms(), add_fact, &table);
	if (!run_has_not_started(run)) {
		run_list_usage(run, add_fact, &table);
		run_list_walls(run, add_fact, &table);
	}
	table_add(&table, "blocked");
	table_add(&table, "%" PRId64, run->status.blocked);
	for (size_t i = 0; i < snapshot->request_count; i++) {
		const struct request *request = &snapshot->requests[i];
		scoped_free char *summary = request_summary(request);

		table_add(&table, "%s", request_state_names[request->state]);
		table_add(&table, "%s  %s", request->id, summary);
	}
	table_add_texts(&table, "folder", run->dir);
	table_print(&table, false);
}

static int run_show(struct call *call, struct error *err)
{
	scoped_snapshot struct snapshot snapshot = { 0 };

	if (client_find(&call->client, call->operands.items[0], &snapshot.run, err) < 0)
		return -1;
	if (snapshot_refresh(&snapshot, &call->client, err) < 0)
		say("%s", err->text);
	if (call->client.ops->is_survey_due(&call->client, &snapshot.run))
		call->client.ops->survey(&call->client, &snapshot.run, IGNORED);

	json_object *outbox = call->client.ops->outbox(&call->client, &snapshot.run, GIB);
	json_object_put(snapshot.run.outbox);
	snapshot.run.outbox = outbox;
	if (call_option(call, "json")) {
		print_json(run_to_json(&snapshot.run));
		return 0;
	}
	snapshot.run.changed_files = task_describe_changes(&call->client, &snapshot.run);
	print_run(&snapshot);
	return 0;
}

const struct command command_show = {
	.name = "show",
	.operands = "RUN",
	.summary = "show one run in full",
	.example = "paddock show last",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run",
	.run = run_show,
};

static int run_why(struct call *call, struct error *err)
{
	scoped_run struct run run = { 0 };
	scoped_free char *here = getcwd(NULL, 0);

	if (!*call->operands.items[1])
		return call_refuse(call, err, "the path is empty");
	if (client_find(&call->client, call->operands.items[0], &run, err) < 0)
		return -1;

	scoped_free char *path = user_expand(here ? here : run.plan.cwd, call->operands.items[1]);
	scoped_path_access struct path_access verdict =
		call->client.ops->explain_path(&call->client, &run, path);
	if (!call_option(call, "json")) {
		print_line("%s is %s: %s", path, verdict.access, verdict.reason);
		if (verdict.cure)
			print_line("To change that: %s", verdict.cure);
		if (verdict.cure && run_is_live(&run) && plan_promises(&run.plan)->mounts &&
		    strstr(verdict.cure, "--write"))
			print_line(
				"While it runs, \"paddock share %s [--write] PATH\" can do that.",
				run_short_id(run.id));
		return 0;
	}

	json_object *answer = json_object_new_object();
	json_set_string(answer, "run", run.id);
	json_set_string(answer, "path", path);
	json_set_string(answer, "access", verdict.access);
	json_set_string(answer, "reason", verdict.reason);
	json_set_string(answer, "cure", verdict.cure);
	print_json(answer);
	return 0;
}

const struct command command_why = {
	.name = "why",
	.operands = "RUN PATH",
	.summary = "say why a path is absent or read-only in a run, and what changes that",
	.example = "paddock why last ~/.ssh",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run and one more operand",
	.needs_two = true,
	.run = run_why,
};
