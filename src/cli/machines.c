/* machine and serve. */
#include "command.h"

#include <stdio.h>

#include "helpers.h"
#include "paddock/base/fd.h"
#include "paddock/base/text.h"
#include "paddock/client/local.h"
#include "paddock/machines/demand.h"
#include "paddock/machines/look.h"
#include "paddock/machines/relay.h"
#include "paddock/machines/serve.h"
#include "paddock/wire/chore.h"
#include "print.h"

static int look_at(const void *name, struct message *result, struct error *err)
{
	scoped_machine struct machine machine = { 0 };

	if (machine_load(&machine, name, err) < 0)
		return -1;

	json_object *shown = machine_to_json(&machine);
	scoped_json json_object *look = machine_is_recipe(&machine) ? NULL :
								      machine_look(&machine, err);
	const char *failure = machine_is_recipe(&machine) ? NULL : err->text;

	json_set_string(shown, "state", look ? "up" : failure ? "down" : "recipe");
	json_set_string(shown, "problem", look ? machine.trouble : failure);
	if (look)
		json_merge(shown, look);
	json_set(result->body, "machine", shown);
	return 0;
}

static void add_row(struct table *table, json_object *shown)
{
	scoped_strv struct strv words = { 0 };

	json_get_strv(shown, "command", &words);

	scoped_free char *command = text_command(&words);
	table_add_texts(table, json_get_string(shown, "name", ""),
			json_get_string(shown, "state", ""));
	if (json_get_string(shown, "version", NULL)) {
		table_add(table, "%d", (int)json_get_int(shown, "live", 0));
		table_add(table, "%.1f/%d", (double)json_get_int(shown, "loadPercent", 0) / 100,
			  (int)json_get_int(shown, "cores", 0));
		table_add(table, "%d ms", (int)json_get_int(shown, "roundTripMs", 0));
	} else {
		table_add_texts(table, "", "", "");
	}
	table_add_texts(table, json_get_string(shown, "version", ""), command);
}

/* They are all asked at once. */
static int list_machines(const struct call *call, struct error *err)
{
	struct table table = { .shape = "llrrrll" };
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv problems = { 0 };

	machines_list(&names);

	scoped_free struct awaited_chore *looks = xcalloc(names.count + 1, sizeof(*looks));
	for (size_t i = 0; i < names.count; i++)
		if (chore_begin(&looks[i],
				(struct chore_order){ look_at, .subject = names.items[i] },
				err) < 0)
			return -1;
	if (names.count > 0 && !call_option(call, "json"))
		table_add_words(&table, "NAME STATE LIVE LOAD DELAY PADDOCK COMMAND");
	for (size_t i = 0; i < names.count; i++) {
		scoped_message struct message result = { 0 };
		json_object *shown = chore_await(&looks[i], 0, &result, err) < 0 ?
					     NULL :
					     json_get(result.body, "machine", json_type_object);

		if (shown && call_option(call, "json"))
			print_json(json_object_get(shown));
		else if (shown)
			add_row(&table, shown);
		if (!shown ||
		    (!call_option(call, "json") && json_get_string(shown, "problem", NULL)))
			strv_push(&problems, json_get_string(shown, "problem", err->text));
	}
	table_print(&table, true);
	fflush(stdout);
	strv_each(problem, &problems)
		say("%s", problem);
	if (names.count == 0 && !call_option(call, "json"))
		print_line("No other machine yet; add one as by \"paddock machine add lab -- ssh "
			   "lab\".");
	return 0;
}

static int add_machine(struct call *call, struct error *err)
{
	scoped_machine struct machine machine = { 0 };

	if (call->operands.count < 3)
		return call_refuse(
			call, err,
			"add needs a name and a command, as in \"machine add lab -- ssh lab\"");
	machine.name = xstrdup(call->operands.items[1]);
	str_replace(&machine.program, call_option(call, "program"));
	str_replace(&machine.start, call_option(call, "start"));
	str_replace(&machine.remove, call_option(call, "remove"));
	if (!machine.start != !machine.remove)
		return call_refuse(call, err, "--start and --remove go together");
	strv_extend(&machine.command,
		    &(struct strv){ call->operands.items + 2, call->operands.count - 2 });
	if (machine_add(&machine, err) < 0)
		return -1;
	print_line("Added %s. \"paddock machine check %s\" says whether it is ready.", machine.name,
		   machine.name);
	return 0;
}

/* Its own doctor knows the rest. A recipe is checked on a machine that is made for that. */
static int check_machine(struct call *call, const char *name, struct error *err)
{
	scoped_machine struct machine machine = { 0 };
	scoped_machine struct machine made = { 0 };
	scoped_strv struct strv words = { 0 };
	scoped_fd int held = -1;

	strv_split(&words, call_option(call, "json") ? "doctor --json" : "doctor", " ");
	if (machine_load(&machine, name, err) < 0 ||
	    (machine_is_recipe(&machine) &&
	     (held = demand_make(&call->client, &machine, NULL,
				 (struct progress){ say_notice, NULL }, &made, err)) < 0))
		return -1;
	return relay_command((struct relayed){ made.name ? &made : &machine, .words = &words },
			     err);
}

static int remove_machine(struct call *call, const char *name, struct error *err)
{
	scoped_machine struct machine machine = { 0 };

	if (machine_load(&machine, name, IGNORED) < 0 || !machine.made_from)
		return machine_remove(name, err);
	return demand_retire(&call->client, name, call_option(call, "force") != NULL, err);
}

static int run_machine(struct call *call, struct error *err)
{
	const char *verb = call->operands.count > 0 ? call->operands.items[0] : "list";
	bool takes_name = str_eq(verb, "rm") || str_eq(verb, "check");

	call->client.start_keeper = keeper_exec;
	if (str_eq(verb, "add"))
		return add_machine(call, err);
	if (!takes_name && !str_eq(verb, "list"))
		return call_refuse(call, err, "\"%.40s\" is none of list, add, check and rm", verb);
	if (takes_name ? call->operands.count != 2 : call->operands.count > 1)
		return call_refuse(call, err, "%s takes %s", verb,
				   takes_name ? "one machine's name" : "no name");
	if (!takes_name)
		return list_machines(call, err);
	return str_eq(verb, "rm") ? remove_machine(call, call->operands.items[1], err) :
				    check_machine(call, call->operands.items[1], err);
}

const struct command command_machine = {
	.name = "machine",
	.operands = "[list | add NAME -- COMMAND... | check NAME | rm NAME]",
	.summary = "list, add or check other machines, whose runs the dashboard shows too",
	.example = "paddock machine add lab -- ssh lab",
	.details = "COMMAND runs the words that follow it there, as \"ssh lab\" and \"podman exec "
		   "-i box\" do.\n\"paddock --on NAME COMMAND\" does any command there.",
	.options = OPTIONS(
		{ "program", 0, "PATH", "with add: where Paddock is there, if not on PATH" },
		{ "start", 0, "COMMAND",
		  "with add: a shell command that starts one for each task, as {name}" },
		{ "remove", 0, "COMMAND", "and one that removes it again" },
		{ "force", 'f', NULL, "with rm of such a one: without fetching what it has" },
		OPTION_JSON),
	.optional = ANY_NUMBER,
	.run = run_machine,
};

static int run_serve(struct call *call, struct error *err)
{
	call->client.start_keeper = keeper_exec;
	return serve_link(&call->client, err);
}

const struct command command_serve = {
	.name = "serve",
	.summary = "serve this machine's runs to another Paddock, on stdin and stdout",
	.example = "ssh lab paddock serve",
	.details = "The other Paddock starts this itself; see \"paddock help machine\".",
	.run = run_serve,
};
