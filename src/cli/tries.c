/* compare and pick: the commands on several tries at one task. */
#include "paddock/client/tries.h"

#include "operands.h"
#include "paddock/base/clock.h"
#include "paddock/base/units.h"
#include "print.h"

static void add_try(struct table *table, const struct run *run)
{
	const struct standing *standing = &run->status.standing;
	scoped_free char *size = standing_size(standing);
	scoped_free char *cost = run_cost(run);
	char time[UNIT_TEXT_SIZE];

	table_add_texts(table, run_short_id(run->id), run->plan.name,
			run->plan.agent ? run->plan.agent : "-", run_state_word(run));
	table_add(table, "%lld", (long long)standing->files);
	table_add_texts(table, *size ? size : "-", standing->check ? standing_check(standing) : "-",
			duration_format(run_work_ms(run, clock_wall_ms()), time),
			*cost ? cost : "-");
}

static int run_compare(struct call *call, struct error *err)
{
	const struct client *client = &call->client;
	struct table table = { .shape = "llllrrlrr" };
	scoped_strv struct strv ids = { 0 };
	scoped_run struct run run = { 0 };

	if (client_find(client, call->operands.items[0], &run, err) < 0)
		return -1;
	tries_list(client, &run, &ids);
	if (!call_option(call, "json"))
		table_add_words(&table, "ID NAME AGENT STATE FILES CHANGE CHECK TIME COST");
	strv_each(id, &ids) {
		scoped_snapshot struct snapshot each = { 0 };

		if (find_current(call, id, &each, err) < 0)
			say("%s", err->text);
		else if (call_option(call, "json"))
			print_json(run_to_json(&each.run));
		else
			add_try(&table, &each.run);
	}
	table_print(&table, true);
	return 0;
}

const struct command command_compare = {
	.name = "compare",
	.operands = "RUN",
	.summary = "list the tries at a run's task: their changes, checks, time and cost",
	.example = "paddock compare form",
	.details = "They are its forks, and the runs that \"paddock new\" started with it.",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run",
	.run = run_compare,
};

static int run_pick(struct call *call, struct error *err)
{
	scoped_strv struct strv others = { 0 };
	scoped_run struct run run = { 0 };

	if (client_find(&call->client, call->operands.items[0], &run, err) < 0 ||
	    tries_pick(&call->client, &run, &others, err) < 0)
		return -1;

	scoped_free char *names = strv_join(&others, ", ");
	if (!call_option(call, "json")) {
		print_line("Picked %s, and put away %s.", run.plan.name, names);
		return 0;
	}

	json_object *object = json_object_new_object();
	json_set_string(object, "id", run.id);
	json_set_strv(object, "putAway", &others);
	print_json(object);
	return 0;
}

const struct command command_pick = {
	.name = "pick",
	.operands = "RUN",
	.summary = "keep one try at a task, and put the others away",
	.example = "paddock pick form-2",
	.details = "Those are stopped. Their work stays until they are removed, and picking one "
		   "brings it back.",
	.options = OPTIONS(OPTION_JSON),
	.needs = "a run",
	.run = run_pick,
};
