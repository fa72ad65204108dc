/*
 * Shuts a process out of one folder of its run, with all that it will start, by a Landlock layer of
 * its own. That also closes the memory and the /proc links of all others to it.
 */
#pragma once

#include "listener.h"

struct shutout;

/* `given` is a ruleset that closes the agent's own folder, borrowed; or -1 for one to be made. */
struct shutout *shutout_open(const struct listener *listener, int given, struct error *err);
void shutout_close(struct shutout *shutout);

bool shutout_holds(pid_t pid);

/* For a held exec, which the caller then makes again. If this cannot be done, the exec fails. */
void shutout_apply(struct shutout *shutout, struct held_call call);
