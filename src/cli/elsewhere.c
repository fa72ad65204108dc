#include "elsewhere.h"

#include "copy.h"
#include "helpers.h"
#include "paddock/base/fd.h"
#include "paddock/client/local.h"
#include "paddock/client/planning.h"
#include "paddock/machines/demand.h"
#include "paddock/machines/fleet.h"
#include "paddock/machines/relay.h"
#include "print.h"
#include "terminal.h"

/* Any other command is done there, and what it prints is text. */
static const char *const done_from_here[] = { "attach", "browse", "replay", "publish", "sync",
					      "merge",	"pr",	  "apply",  "comment" };
static const char *const printing_a_runs_bytes[] = { "run", "rerun", "exec", "login" };
static const char *const only_for_here[] = { "machine", "serve",   "demo", "host",
					     "ask",	"browser", "hook" };
static const char *const starting_runs[] = { "new", "run", "open", "mcp" };

static const struct progress aloud = { say_notice, NULL };

static int open_machine(struct call *call, const char *name, struct error *err)
{
	return local_open(&call->client, err) < 0 ? -1 : fleet_open(&call->client, name, err);
}

/* Unless the task is to work on something that is there already, or on nothing. */
static int send_work(struct call *call, const char *name, struct strv *options, int *lock,
		     struct error *err)
{
	const char *mode = call_option(call, "mode");
	scoped_plan struct plan here = { 0 };

	if (call_option(call, "workspace") || call_option(call, "after") ||
	    (mode && (str_eq(mode, "scratch") || str_eq(mode, "virtual"))))
		return 0;
	if ((mode && !str_eq(mode, "worktree")) || call_option(call, "with"))
		return call_refuse(call, err,
				   "work that travels is in a worktree, with what you have not "
				   "committed; -C DIR names a folder on %s",
				   name);
	if (plan_find_workspace(&here, err) < 0 || open_machine(call, name, err) < 0 ||
	    (*lock = fleet_send_work(&call->client, here.workspace, aloud, options, err)) < 0)
		return -1;
	client_close(&call->client);
	return 0;
}

/* The word that names the run, or the sandbox's key, that a command is about. The caller owns it;
 * or NULL. */
static char *find_subject(const struct call *call)
{
	const char *first = call->operands.count > 0 ? call->operands.items[0] : NULL;

	for (size_t i = 0; str_eq(call->command->name, "cp") && i < call->operands.count; i++)
		if (copy_may_name_run(call->operands.items[i]))
			return xstrndup(call->operands.items[i],
					strcspn(call->operands.items[i], ":"));
	if (first && request_id_is_valid(first))
		return xstrndup(first, RUN_SHORT_ID_LENGTH);
	return first ? xstrdup(first) : NULL;
}

static bool has_run(struct call *call, const char *name, const char *word)
{
	scoped_run struct run run = { 0 };

	return open_machine(call, name, IGNORED) == 0 &&
	       client_find(&call->client, word, &run, IGNORED) == 0;
}

/* Among the machines that have been made from a recipe. */
static int find_made(struct call *call, const struct machine *recipe, struct machine *made,
		     struct error *err)
{
	scoped_free char *word = find_subject(call);
	scoped_free char *keyed = word ? demand_name(recipe, word) : NULL;
	scoped_strv struct strv names = { 0 };
	scoped_strv struct strv found = { 0 };

	machines_list(&names);
	if (keyed && strv_contains(&names, keyed))
		return machine_load(made, keyed, err);
	strv_each(name, &names) {
		scoped_machine struct machine other = { 0 };

		if (machine_load(&other, name, IGNORED) == 0 && other.isolation &&
		    str_eq(other.made_from ? other.made_from : "", recipe->name) &&
		    (!word || has_run(call, name, word)))
			strv_push(&found, name);
	}
	if (found.count == 1)
		return machine_load(made, found.items[0], err);

	scoped_free char *choices = strv_join(&found, ", ");
	if (found.count > 1)
		return error_set(err, "%s has made several machines; name one of %s", recipe->name,
				 choices);
	return error_set(err,
			 "no machine of %s's has that now; the work of one that has been removed "
			 "is here, in \"paddock ls -a\"",
			 recipe->name);
}

/* Replaces a recipe by one of its machines. Sets `*held` to a lock on any such machine. */
static int choose_machine(struct call *call, const char *name, struct machine *machine, int *held,
			  struct error *err)
{
	scoped_machine struct machine recipe = { 0 };
	const char *key = str_eq(call->command->name, "open") ? call->operands.items[0] :
								call_option(call, "key");

	if (machine_load(&recipe, name, err) < 0)
		return -1;
	if (machine_is_recipe(&recipe) && STR_INDEX(starting_runs, call->command->name) >= 0)
		return *held = demand_make(&call->client, &recipe, key, aloud, machine, err);
	if ((machine_is_recipe(&recipe) ? find_made(call, &recipe, machine, err) :
					  machine_load(machine, name, err)) < 0)
		return -1;
	return machine->made_from ? *held = demand_hold(machine, err) : 0;
}

int call_elsewhere(struct call *call, const char *name, char *const *words, struct error *err)
{
	const struct command *command = call->command;
	bool is_dashboard = str_eq(command->name, DEFAULT_COMMAND) && is_on_terminal() &&
			    !call_option(call, "json");
	scoped_machine struct machine machine = { 0 };
	scoped_strv struct strv all = { 0 };
	scoped_fd int held = -1;
	scoped_fd int sent = -1;

	if (STR_INDEX(only_for_here, command->name) >= 0 || !command->summary)
		return call_refuse(call, err, "%s does not go with --on", command->name);
	call->client.start_keeper = keeper_exec;
	if (choose_machine(call, name, &machine, &held, err) < 0)
		return -1;
	if (is_dashboard || STR_INDEX(done_from_here, command->name) >= 0) {
		if (open_machine(call, machine.name, err) < 0)
			return -1;
		return command->run_each ? call_for_each(call, command->run_each) :
					   command->run(call, err);
	}
	if (str_eq(command->name, "cp"))
		return copy_elsewhere(call, &machine, err);
	if (*words)
		strv_push(&all, *words++);
	if (machine.isolation && STR_INDEX(starting_runs, command->name) >= 0)
		strv_printf(&all, "--isolation=%s", machine.isolation);
	if (str_eq(command->name, "new") && send_work(call, machine.name, &all, &sent, err) < 0)
		return -1;
	while (*words)
		strv_push(&all, *words++);
	return relay_command((struct relayed){ &machine, &all,
					       .is_raw = STR_INDEX(printing_a_runs_bytes,
								   command->name) >= 0 ||
							 call_option(call, "raw") },
			     err);
}
