/* The list of commands, and the way from the program's arguments to one of them. */
#include "command.h"
#include "elsewhere.h"
#include "help.h"
#include "helpers.h"
#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/client/local.h"
#include "paddock/git/signing.h"
#include "print.h"
#include "shim.h"
#include "signer.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <sys/auxv.h>

// clang-format off
/* In the order of the help. Each stands for command_NAME, in the file of its subject. */
#define COMMON(EACH) \
	EACH(new) EACH(dashboard) EACH(run) EACH(diff) EACH(merge) EACH(rewind)
#define AGENTS(EACH) \
	EACH(login) EACH(send) EACH(attach) EACH(continue) EACH(restore) EACH(fork) \
	EACH(compare) EACH(pick) EACH(usage)
#define RUNS(EACH) \
	EACH(ls) EACH(show) EACH(logs) EACH(wait) EACH(stop) EACH(kill) EACH(pause) \
	EACH(resume) EACH(rerun) EACH(publish) EACH(packages) EACH(rm) EACH(prune)
#define WORK(EACH) \
	EACH(check) EACH(comment) EACH(blame) EACH(checkpoints) EACH(sync) EACH(pr) \
	EACH(apply) EACH(discard) EACH(arm)
#define PERMITS(EACH) \
	EACH(requests) EACH(approve) EACH(deny) EACH(grants) EACH(policy) EACH(share) \
	EACH(why)
#define RECORDS(EACH) \
	EACH(browse) EACH(audit) EACH(replay) EACH(export) EACH(verify)
#define SERVICE(EACH) \
	EACH(open) EACH(exec) EACH(ps) EACH(cp) EACH(code) EACH(mcp)
#define INSIDE(EACH) \
	EACH(host) EACH(ask) EACH(browser) EACH(hook)
#define MACHINES(EACH) \
	EACH(machine) EACH(serve) EACH(doctor) EACH(demo) EACH(help)
#define HIDDEN(EACH) \
	EACH(keeper) EACH(screen) EACH(steward) EACH(waiter) EACH(browser_server) \
	EACH(complete)
#define COMMANDS(EACH) \
	COMMON(EACH) AGENTS(EACH) RUNS(EACH) WORK(EACH) PERMITS(EACH) RECORDS(EACH) SERVICE(EACH) \
	INSIDE(EACH) MACHINES(EACH) HIDDEN(EACH)

#define DECLARE(name) extern const struct command command_##name;
#define LIST(name) &command_##name,
#define GROUP(heading, MEMBERS) { heading, (const struct command *const[]){ MEMBERS(LIST) NULL } }
// clang-format on

COMMANDS(DECLARE)
static const struct command *const commands[] = { COMMANDS(LIST) NULL };

static const struct command_group groups[] = {
	GROUP("Most of a day", COMMON),
	GROUP("Agents", AGENTS),
	GROUP("Runs", RUNS),
	GROUP("Reviewing and landing their work", WORK),
	GROUP("What they may do", PERMITS),
	GROUP("Reading a run back", RECORDS),
	GROUP("A sandbox for your own programs", SERVICE),
	GROUP("Inside a run", INSIDE),
	GROUP("Machines, and Paddock itself", MACHINES),
	{ 0 },
};

/* The name after a leading --on, which it passes over; or NULL. */
static const char *take_machine(char *const **words)
{
	const char *first = **words ? **words : "";

	if (str_after(first, "--on="))
		return *(*words)++ + strlen("--on=");
	if (!str_eq(first, "--on"))
		return NULL;
	return *++*words ? *(*words)++ : "";
}

static int dispatch(struct call *call, char *const *words, struct error *err)
{
	const char *machine = take_machine(&words);
	bool named = words[0] && words[0][0] != '-';

	if (machine && (!*machine || *machine == '-')) {
		error_set(err, "--on needs a machine's name; \"paddock machine\" lists them");
		return error_with_status(err, STATUS_USAGE);
	}
	if (words[0] && (str_eq(words[0], "--version") || str_eq(words[0], "-V"))) {
		puts("paddock " PACKAGE_VERSION);
		return 0;
	}
	call->command = named ? command_find(commands, words[0], err) : &command_dashboard;
	if (!call->command || call_parse(call, words + named, err) < 0)
		return -1;
	if (call_option(call, "help")) {
		help_print(call, named ? call->command : NULL);
		return 0;
	}
	/* Only for the widths of characters, which a launch has no time or use for. */
	if (call->command->command_at != 1 && call->command != &command_hook &&
	    call->command != &command_exec)
		setlocale(LC_CTYPE, "");
	if (machine)
		return call_elsewhere(call, machine, words, err);
	if (!call->command->is_stateless && local_open(&call->client, err) < 0)
		return -1;
	if (call->command->run_each)
		return call_for_each(call, call->command->run_each);
	return call->command->run(call, err);
}

static const char *started_as(const char *first_word)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's own note of the path that was run
	const char *path = (const char *)getauxval(AT_EXECFN);

	if (!path)
		return "paddock";
	return path_base(str_after(path, INSIDE_LIB "/") && first_word ? first_word : path);
}

/* Under some names it stands in for another program. */
static int act(struct call *call, char *const *argv, struct error *err)
{
	const char *name = started_as(argv[0]);
	char *const *words = argv + (argv[0] != NULL);

	if (str_after(name, SIGNER_PREFIX))
		return signer_main(str_after(name, SIGNER_PREFIX), words, err);
	return shim_exists(name) ? shim_main(name, words, err) : dispatch(call, words, err);
}

int main(int argc, char **argv)
{
	SCOPED(call_free)
	struct call call = { commands, groups, .client.start_keeper = keeper_fork };
	struct error err = { 0 };

	(void)argc;
	fd_ensure_stdio();

	int status = act(&call, argv, &err);
	if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE)
		status = error_errno(&err, "cannot write the output");
	if (status >= 0)
		return status;
	call_complain(&call, &err);
	if (err.status)
		return err.status;
	return call.command && call.command->passes_status ? STATUS_PADDOCK_FAILED : STATUS_FAILED;
}
