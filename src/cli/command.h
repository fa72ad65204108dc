/* A command of the program: a descriptor, which main.c lists; and one use of it. */
#pragma once

#include "paddock/client/client.h"

struct option_spec {
	const char *name; /* without its dashes */
	char letter;
	const char *value; /* the word for its value in the help; NULL if it takes none */
	const char *help;
};

#define OPTION_JSON                                                                                \
	{                                                                                          \
		"json", 0, NULL, "print one JSON object a line"                                    \
	}
#define OPTIONS(...) ((const struct option_spec[]){ __VA_ARGS__, { 0 } })
#define ANY_NUMBER SIZE_MAX
#define DEFAULT_COMMAND "dashboard"

struct call;

typedef int operand_fn(struct call *call, const char *operand, struct error *err);

struct command {
	const char *name;
	const char *operands; /* as the help shows them */
	const char *summary;  /* NULL keeps it out of the help */
	const char *details;
	const char *example; /* a whole line for a shell */
	const struct option_spec *options;
	const struct option_spec *shared_options; /* that other commands take too */
	const char *needs; /* the operands that it cannot do without, in words; or NULL */
	bool needs_two;	   /* those are two, not one */
	size_t optional;   /* how many more it takes */

	size_t command_at; /* which operand, from 1, starts a command and ends the options; or 0 */
	const char *command_verb; /* the first operand with which alone that holds; or NULL */
	bool passes_status;	  /* it exits as something else did, so its own failures are 125 */
	bool is_stateless;	  /* it needs no state folder */

	/* Returns the exit status, or -1 with an error. */
	int (*run)(struct call *call, struct error *err);
	operand_fn *run_each; /* in its place, for call_for_each() */
};

/* Those that serve one purpose. */
struct command_group {
	const char *heading;
	const struct command *const *commands; /* it ends in NULL */
};

/* One use of a command. */
struct call {
	const struct command *const *commands; /* all that there are; it ends in NULL */
	const struct command_group
		*groups; /* those that the help lists; it ends in one with no heading */
	const struct command *command;
	struct strv option_names, option_values; /* in the order given; a flag's value is "" */
	struct strv operands;
	struct client client; /* open, unless the command is stateless */
};

enum { STATUS_FAILED = 1, STATUS_USAGE = 2 };

/* An error names the nearest commands. */
const struct command *command_find(const struct command *const *commands, const char *name,
				   struct error *err);

/* Counts through its own options and then the shared ones. NULL past the last. */
const struct option_spec *command_option(const struct command *command, size_t index);

/* Fills in the call's options and operands. Every command also takes --help. */
int call_parse(struct call *call, char *const *words, struct error *err);

/* The last value given for an option, or NULL. */
const char *call_option(const struct call *call, const char *name);

/* Marks an error as the user's misuse of the command, and returns -1. */
int call_misused(const struct call *call, struct error *err);

/* error_set() and call_misused() in one. */
int call_refuse(const struct call *call, struct error *err, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Does `act` for every operand, whatever the others give. Returns the exit status. */
int call_for_each(struct call *call, operand_fn *act);

void call_free(struct call *call);

/* Says what has gone wrong. */
void call_complain(const struct call *call, struct error *err);
