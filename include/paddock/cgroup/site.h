/*
 * Where this process may make cgroups: below the ones that it was started in, or in the delegated
 * v2 cgroup that $PADDOCK_CGROUP names.
 */
#pragma once

#include "paddock/base/strv.h"

#include <sys/types.h>

/* The jobs that a cgroup does. On a hybrid machine they are spread over several hierarchies. */
enum cgroup_job {
	JOB_TREE, /* freeze and kill as one; only v2 is trusted with it */
	JOB_MEMORY,
	JOB_PIDS,
	JOB_CPU_LIMIT,
	JOB_CPU_TIME,
	JOB_COUNT
};

struct cgroup_site {
	char *folder[JOB_COUNT]; /* NULL where no hierarchy will do the job for us */
	int version[JOB_COUNT];
};

#define scoped_site SCOPED(cgroup_site_close)

/*
 * v2 cannot control children of a cgroup that holds processes. If all of those are among `ours`,
 * they are moved to a leaf. Fails only if $PADDOCK_CGROUP names something unusable.
 */
int cgroup_site_open(struct cgroup_site *site, const pid_t *ours, size_t count, struct error *err);

/* Appends each of the site's folders once. */
void cgroup_site_folders(const struct cgroup_site *site, struct strv *folders);

void cgroup_site_close(struct cgroup_site *site);

/*
 * If limits here need a scope from systemd, appends the words that run a command in one and
 * returns true.
 */
bool cgroup_scope_command(struct strv *argv);
