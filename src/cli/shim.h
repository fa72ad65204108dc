/* The programs that Paddock stands in for inside a run. */
#pragma once

#include "paddock/base/error.h"

#include <stdbool.h>

/* Whether a forwarding rule has put that name first on PATH. */
bool shim_exists(const char *name);

/*
 * Has the host run a program of that name, where the policy forwards it; or else runs the real one.
 * Returns an exit status, or -1.
 */
int shim_main(const char *name, char *const *arguments, struct error *err);
