/* machine and serve; and --on. */
#include "machines.h"

#include <poll.h>
#include <stdio.h>

#include "helpers.h"
#include "paddock/base/text.h"
#include "paddock/client/feed.h"
#include "paddock/client/local.h"
#include "paddock/client/planning.h"
#include "paddock/machines/fleet.h"
#include "paddock/machines/relay.h"
#include "paddock/machines/serve.h"
#include "paddock/wire/chore.h"
#include "print.h"
#include "terminal.h"

/* Any other command is done there, and what it prints is text. */
static const char *const done_from_here[] = { "attach", "browse", "replay", "publish",
					      "sync",	"merge",  "pr",	    "apply" };
static const char *const printing_a_runs_bytes[] = { "run", "rerun", "exec", "login" };
static const char *const only_for_here[] = { "machine", "serve",   "demo", "host",
					     "ask",	"browser", "hook" };

static int open_machine(struct call *call, const char *name, struct error *err)
{
	call->client.start_keeper = keeper_exec;
	return local_open(&call->client, err) < 0 ? -1 : fleet_open(&call->client, name, err);
}

/* Unless the task is to work on something that is there already, or on nothing. It adds to the
 * command's `words`. */
static int send_work(struct call *call, const char *name, struct strv *words, struct error *err)
{
	const char *mode = call_option(call, "mode");
	scoped_plan struct plan here = { 0 };
	scoped_strv struct strv all = { 0 };

	if (call_option(call, "workspace") || call_option(call, "after") ||
	    (mode && (str_eq(mode, "scratch") || str_eq(mode, "virtual"))))
		return 0;
	if ((mode && !str_eq(mode, "worktree")) || call_option(call, "with"))
		return call_refuse(call, err,
				   "work that travels is in a worktree, with what you have not "
				   "committed; -C DIR names a folder on %s",
				   name);
	strv_push(&all, words->items[0]);
	if (plan_find_workspace(&here, err) < 0 || open_machine(call, name, err) < 0 ||
	    fleet_send_work(&call->client, here.workspace, (struct progress){ say_notice, NULL },
			    &all, err) < 0)
		return -1;
	client_close(&call->client);
	strv_extend(&all, &(struct strv){ words->items + 1, words->count - 1 });
	strv_free(words);
	strv_extend(words, &all);
	return 0;
}

int call_elsewhere(struct call *call, const char *name, char *const *words, struct error *err)
{
	const struct command *command = call->command;
	bool is_dashboard = str_eq(command->name, DEFAULT_COMMAND) && is_on_terminal() &&
			    !call_option(call, "json");
	scoped_machine struct machine machine = { 0 };
	scoped_strv struct strv all = { 0 };

	if (STR_INDEX(only_for_here, command->name) >= 0 || !command->summary)
		return call_refuse(call, err, "%s does not go with --on", command->name);
	if (is_dashboard || STR_INDEX(done_from_here, command->name) >= 0) {
		if (open_machine(call, name, err) < 0)
			return -1;
		return command->run_each ? call_for_each(call, command->run_each) :
					   command->run(call, err);
	}
	while (*words)
		strv_push(&all, *words++);
	if (str_eq(command->name, "new") && send_work(call, name, &all, err) < 0)
		return -1;
	return machine_load(&machine, name, err) < 0 ?
		       -1 :
		       relay_command(&machine, &all,
				     STR_INDEX(printing_a_runs_bytes, command->name) >= 0 ||
					     call_option(call, "raw"),
				     err);
}

static int look_at(const void *name, struct message *result, struct error *err)
{
	scoped_machine struct machine machine = { 0 };

	if (machine_load(&machine, name, err) < 0)
		return -1;

	json_object *shown = machine_to_json(&machine);
	scoped_json json_object *look = machine_look(&machine, err);

	json_set_string(shown, "state", look ? "up" : "down");
	json_set_string(shown, "problem", look ? NULL : err->text);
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
	strv_extend(&machine.command,
		    &(struct strv){ call->operands.items + 2, call->operands.count - 2 });
	if (machine_add(&machine, err) < 0)
		return -1;
	print_line("Added %s. \"paddock machine check %s\" says whether it is ready.", machine.name,
		   machine.name);
	return 0;
}

/* Its own doctor knows the rest. */
static int check_machine(const struct call *call, const char *name, struct error *err)
{
	scoped_machine struct machine machine = { 0 };
	scoped_strv struct strv words = { 0 };

	strv_split(&words, call_option(call, "json") ? "doctor --json" : "doctor", " ");
	return machine_load(&machine, name, err) < 0 ? -1 :
						       relay_command(&machine, &words, false, err);
}

static int run_machine(struct call *call, struct error *err)
{
	const char *verb = call->operands.count > 0 ? call->operands.items[0] : "list";
	bool takes_name = str_eq(verb, "rm") || str_eq(verb, "check");

	if (str_eq(verb, "add"))
		return add_machine(call, err);
	if (!takes_name && !str_eq(verb, "list"))
		return call_refuse(call, err, "\"%.40s\" is none of list, add, check and rm", verb);
	if (takes_name ? call->operands.count != 2 : call->operands.count > 1)
		return call_refuse(call, err, "%s takes %s", verb,
				   takes_name ? "one machine's name" : "no name");
	if (!takes_name)
		return list_machines(call, err);
	return str_eq(verb, "rm") ? machine_remove(call->operands.items[1], err) :
				    check_machine(call, call->operands.items[1], err);
}

const struct command command_machine = {
	.name = "machine",
	.operands = "[list | add NAME -- COMMAND... | check NAME | rm NAME]",
	.summary = "list, add or check other machines, whose runs the dashboard shows too",
	.details = "COMMAND runs the words that follow it there, as \"ssh lab\" and \"podman exec "
		   "-i box\" do.\n\"paddock --on NAME COMMAND\" does any command there.",
	.options = OPTIONS({ "program", 0, "PATH",
			     "with add: where Paddock is there, if not on PATH" },
			   OPTION_JSON),
	.optional = ANY_NUMBER,
	.is_stateless = true,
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
	.details = "The other Paddock starts this itself; see \"paddock help machine\".",
	.run = run_serve,
};
