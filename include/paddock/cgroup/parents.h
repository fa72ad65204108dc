/*
 * Where this process may make cgroups: below the ones that it was started in, or in the delegated
 * v2 cgroup that $PADDOCK_CGROUP names.
 */
#pragma once

#include "paddock/base/strv.h"

#include <sys/types.h>

/* The duties that a cgroup does. On a hybrid machine they are spread over several hierarchies. */
enum cgroup_duty {
	DUTY_TREE, /* freeze and kill as one; only v2 is trusted with it */
	DUTY_MEMORY,
	DUTY_PIDS,
	DUTY_CPU_LIMIT,
	DUTY_CPU_TIME,
	DUTY_COUNT
};

struct cgroup_parents {
	char *folder[DUTY_COUNT]; /* NULL where no hierarchy will do the duty for us */
	int version[DUTY_COUNT];
};

/*
 * v2 cannot control children of a cgroup that holds processes. If all of those are among `ours`,
 * they are moved to a leaf. Fails only if $PADDOCK_CGROUP names something unusable.
 */
int cgroup_parents_open(struct cgroup_parents *parents, const pid_t *ours, size_t count,
			struct error *err);

/* Appends each of their folders once. */
void cgroup_parents_folders(const struct cgroup_parents *parents, struct strv *folders);

void cgroup_parents_close(struct cgroup_parents *parents);
