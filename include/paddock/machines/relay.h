/* Has another machine's Paddock do a command, on this process's stdin, stdout and stderr. */
#pragma once

#include "paddock/machines/machine.h"

/* It borrows all. */
struct relayed {
	const struct machine *machine;
	const struct strv *words;
	const char *script; /* or NULL. A shell runs it in an empty folder, with Paddock for $0 and
			       the words after that */
	bool is_raw;	    /* else what it prints on a terminal is made inert */
};

/* Returns its exit status. */
int relay_command(struct relayed relayed, struct error *err);

/* The same on other streams, which are borrowed. Any may be FD_NULL. A file gets at most half of
 * its disk's room. */
int relay_with(struct relayed relayed, int input, int output, int errors, struct error *err);
