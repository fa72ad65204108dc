/* The seccomp filter of a run. */
#pragma once

#include "paddock/base/error.h"

#include <stdbool.h>

/* What it holds for a look, besides every exec. */
struct filter_holds {
	bool renames, network;
	bool all_renames; /* by any of the system calls, and not only by git's */
};

/* Returns a descriptor, the caller's, of a file of BPF instructions. */
int filter_compile(struct filter_holds holds, struct error *err);
