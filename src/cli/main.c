/* The list of commands, the help that is made from it, and the way from the program's arguments to
 * one of them. */
#include "command.h"
#include "elsewhere.h"
#include "helpers.h"
#include "inside.h"
#include "paddock/base/fd.h"
#include "paddock/base/path.h"
#include "paddock/client/local.h"
#include "paddock/git/signing.h"
#include "print.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <sys/auxv.h>

// clang-format off
/* In the order of the help. Each stands for command_NAME, in the file of its subject. */
#define COMMANDS(EACH) \
	EACH(dashboard) EACH(run) EACH(new) EACH(fork) EACH(send) EACH(continue) EACH(restore) EACH(ls) \
	EACH(show) EACH(usage) EACH(logs) EACH(attach) EACH(wait) \
	EACH(stop) EACH(kill) EACH(pause) EACH(resume) EACH(publish) EACH(share) EACH(diff) \
	EACH(checkpoints) EACH(rewind) EACH(arm) EACH(apply) EACH(discard) EACH(rerun) EACH(rm) \
	EACH(check) EACH(comment) EACH(blame) EACH(compare) EACH(pick) EACH(sync) EACH(merge) EACH(pr) \
	EACH(prune) EACH(packages) EACH(open) EACH(exec) EACH(ps) EACH(cp) EACH(code) EACH(mcp) EACH(login) \
	EACH(host) EACH(ask) EACH(browser) EACH(hook) EACH(requests) EACH(approve) EACH(deny) EACH(grants) \
	EACH(policy) EACH(audit) EACH(browse) EACH(replay) EACH(export) EACH(verify) EACH(why) \
	EACH(machine) EACH(serve) EACH(doctor) EACH(demo) EACH(help) EACH(keeper) EACH(screen) EACH(steward) \
	EACH(waiter) EACH(browser_server) EACH(complete)
// clang-format on
#define DECLARE(name) extern const struct command command_##name;
#define LIST(name) &command_##name,

COMMANDS(DECLARE)
static const struct command *const commands[] = { COMMANDS(LIST) NULL };

static void print_commands(void)
{
	struct table table = { .shape = "lll" };

	puts("Paddock runs AI agents in sandboxes, and lets you watch them and decide what may "
	     "leave.\n\n"
	     "usage: paddock [--on MACHINE] [COMMAND] [OPTIONS]\n");
	for (const struct command *const *command = commands; *command; command++) {
		if (!(*command)->summary)
			continue;
		table_add_texts(&table, "", (*command)->name, (*command)->summary);
	}
	table_print(&table, false);
	puts("\nRUN is an id, its last six characters, a name, or \"last\". REQUEST looks like "
	     "3f2a91-4.\n"
	     "\"paddock help COMMAND\" gives a command's options, and \"man paddock\" the rest.");
}

/* Explains `command`; or lists them all, if it is NULL or is kept out of the help. */
static void print_help(const struct command *command)
{
	struct table table = { .shape = "ll" };
	const struct option_spec *option;

	if (!command || !command->summary) {
		print_commands();
		return;
	}
	printf("usage: paddock %s%s%s\n\n", command->name, command->operands ? " " : "",
	       command->operands ? command->operands : "");
	printf("%c%s.\n", command->summary[0] - 'a' + 'A', command->summary + 1);
	if (command->details)
		puts(command->details);
	if (command->options)
		putchar('\n');
	for (size_t i = 0; (option = command_option(command, i)); i++) {
		const char letter[] = { '-', option->letter, ',', '\0' };

		table_add(&table, "  %-3s --%s %s", option->letter ? letter : "", option->name,
			  option->value ? option->value : "");
		table_add(&table, "%s", option->help);
	}
	table_print(&table, false);
}

static int run_help(struct call *call, struct error *err)
{
	const struct command *command = NULL;

	if (call->operands.count > 0 &&
	    !(command = command_find(commands, call->operands.items[0], err)))
		return -1;
	print_help(command);
	return 0;
}

const struct command command_help = {
	.name = "help",
	.operands = "[COMMAND]",
	.summary = "list the commands, or explain one",
	.optional = 1,
	.is_stateless = true,
	.run = run_help,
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
		print_help(named ? call->command : NULL);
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
	SCOPED(call_free) struct call call = { commands, .client.start_keeper = keeper_fork };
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
