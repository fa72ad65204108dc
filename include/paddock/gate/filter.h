/* The seccomp filter of a run. */
#pragma once

#include "paddock/base/error.h"

#include <stdbool.h>

/* Returns a descriptor, the caller's, of a file of BPF instructions. */
int filter_compile(bool holds_renames, struct error *err);
