/* The seccomp filter of a run. */
#pragma once

#include "paddock/base/error.h"

/* Compiles the rules. Returns a descriptor, the caller's, of a file of BPF instructions. */
int filter_compile(struct error *err);
