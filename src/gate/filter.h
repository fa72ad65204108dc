/* The seccomp filter of a run, and the system calls that it refuses. */
#pragma once

#include <seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "paddock/base/error.h"

#define NESTED "sandboxes do not nest: a run cannot create or join namespaces"

/* What it holds for a look, besides every exec and what the preloaded library marks. */
struct filter_holds {
	bool connects, renames;
	int (*add_deputys_rules)(scmp_filter_ctx filter,
				 bool has_hosts_network); /* or NULL; see deputy.h */
	bool has_hosts_network;
};

/* Returns a descriptor, the caller's, of a file of BPF instructions. */
int filter_compile(struct filter_holds holds, struct error *err);

struct syscall_rule {
	const char *name;
	const char *reason; /* NULL to refuse it quietly, as a call that this kernel lacks */

	/* With a mask, only when (argument & mask) == value. */
	unsigned argument;
	uint64_t mask, value;
};

extern const struct syscall_rule syscall_rules[];
extern const size_t syscall_rule_count;

/* The rule that a call of the native architecture falls under, or NULL. */
const struct syscall_rule *syscall_rule_find(const struct seccomp_data *call);
