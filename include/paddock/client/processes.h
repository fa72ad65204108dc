/* The processes of a live run and of its host commands. All zeros is an empty list. */
#pragma once

#include "paddock/base/proc.h"
#include "paddock/client/snapshot.h"

struct process {
	struct proc_info info;
	char *command; /* the process's own word, and not inert */
	int depth;
	bool is_on_host;
	double cpu_percent; /* since the reading before; negative if there was none */
};

struct processes {
	struct process *items; /* each followed by its descendants */
	size_t count, left_out;
	int64_t read_ms;
};

/* Replaces the list. The snapshot must have its details. */
void processes_read(struct processes *processes, const struct snapshot *snapshot);
void processes_free(struct processes *processes);
