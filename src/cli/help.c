#include "help.h"

#include <stdio.h>

#include "print.h"

/* The first group's examples stand with them. */
static void list_commands(const struct command_group *groups)
{
	puts("Paddock runs AI agents in sandboxes, from a prompt to merged work.\n\n"
	     "usage: paddock [--on MACHINE] [COMMAND] [OPTIONS]");
	for (const struct command_group *group = groups; group->heading; group++) {
		printf("\n%s\n", group->heading);
		for (const struct command *const *each = group->commands; *each; each++) {
			printf("  %-11s  %s\n", (*each)->name, (*each)->summary);
			if (group == groups)
				printf("  %-11s    $ %s\n", "", (*each)->example);
		}
	}
	puts("\nRUN is an id, its last six characters, a name, or \"last\". REQUEST looks like "
	     "3f2a91-4.\n"
	     "\"paddock help COMMAND\" gives its options and an example, and \"man paddock\" the "
	     "rest.");
}

void help_print(const struct call *call, const struct command *command)
{
	struct table table = { .shape = "ll" };
	const struct option_spec *option;

	if (!command || !command->summary) {
		list_commands(call->groups);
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
	printf("\nexample: %s\n", command->example);
}

static int run_help(struct call *call, struct error *err)
{
	const struct command *command = NULL;

	if (call->operands.count > 0 &&
	    !(command = command_find(call->commands, call->operands.items[0], err)))
		return -1;
	help_print(call, command);
	return 0;
}

const struct command command_help = {
	.name = "help",
	.operands = "[COMMAND]",
	.summary = "list the commands, or explain one",
	.example = "paddock help merge",
	.optional = 1,
	.is_stateless = true,
	.run = run_help,
};
