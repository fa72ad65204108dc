/* The second table of operations: on one other machine's runs. */
#pragma once

#include "call.h"

/* `here` is this machine's client, and outlives it. One that `is_lasting` reconnects, and is not
 * waited for. */
int far_open(struct client *client, const struct client *here, const char *name, bool is_lasting,
	     struct error *err);
