/* The command for the system packages that runs have installed. */
#include "command.h"
#include "paddock/base/fs.h"
#include "paddock/client/planning.h"
#include "print.h"

static void print_packages(const struct call *call, json_object *packages)
{
	struct table table = { .shape = "lll" };
	json_object *each;

	table_add_words(&table, "PACKAGE VERSION SYSTEM");
	json_each(each, packages)
		if (call_option(call, "json"))
			print_json(json_object_get(each));
		else
			table_add_texts(&table, json_get_string(each, "name", ""),
					json_get_string(each, "version", ""),
					json_get_string(each, "system", ""));
	if (call_option(call, "json"))
		strv_free(&table.cells);
	else
		table_print(&table, true);
}

static int run_packages(struct call *call, struct error *err)
{
	const struct client *client = &call->client;
	const char *verb = call->operands.count > 0 ? call->operands.items[0] : "list";
	scoped_plan struct plan plan = { 0 };
	bool clears = str_eq(verb, "clear") || call_option(call, "clear");

	if (!clears && !str_eq(verb, "list"))
		return call_refuse(call, err,
				   "\"%.40s\" is neither list nor clear; a run installs "
				   "packages, as by \"sudo apt-get install NAME\"",
				   verb);
	if (fs_exists(AT_FDCWD, INSIDE_GATE))
		return error_set(
			err, "this works outside a run; inside, \"dpkg -l\" lists its packages");
	str_replace(&plan.workspace, call_option(call, "workspace"));
	if (plan_find_workspace(&plan, err) < 0)
		return -1;

	scoped_json json_object *packages = client->ops->packages(client, plan.workspace);
	int count = (int)json_count(packages);

	if (clears && client->ops->clear_packages(client, plan.workspace, err) < 0)
		return -1;
	if (call_option(call, "json") || (count > 0 && !clears))
		print_packages(call, packages);
	else if (count == 0)
		print_line("No run has installed a package for %s.", plan.workspace);
	else
		print_line("Removed %d package%s. Live runs keep theirs.", count,
			   count == 1 ? "" : "s");
	return 0;
}

const struct command command_packages = {
	.name = "packages",
	.operands = "[list|clear]",
	.summary = "list or clear the system packages that runs have installed here",
	.example = "paddock packages clear",
	.details =
		"In a run, \"sudo apt-get install NAME\" adds to a layer that only the workspace's "
		"runs see.",
	.options = OPTIONS({ "workspace", 'C', "DIR", "of that workspace" },
			   { "clear", 0, NULL, "the same as clear" }, OPTION_JSON),
	.optional = 1,
	.run = run_packages,
};
