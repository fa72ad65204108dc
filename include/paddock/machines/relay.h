/* Has another machine's Paddock do a command, on this process's stdin, stdout and stderr. */
#pragma once

#include "paddock/machines/machine.h"

/* Unless it `is_raw`, what it prints on a terminal is made inert. Returns its exit status. */
int relay_command(const struct machine *machine, const struct strv *words, bool is_raw,
		  struct error *err);
