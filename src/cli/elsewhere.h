/* --on: does a command on another machine. */
#pragma once

#include "command.h"

/* `words` are the command's own, from its name on. Returns the exit status, or -1. */
int call_elsewhere(struct call *call, const char *name, char *const *words, struct error *err);
