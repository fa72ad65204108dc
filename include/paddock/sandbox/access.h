/* Says what a run finds at one of the host's paths, and why, from the notes of its mounts. */
#pragma once

#include "paddock/model/mount.h"
#include "paddock/model/run.h"

/* What a run finds at a path. */
struct path_access {
	const char *access; /* absent, hidden, read-only, private or writable */
	char *reason;
	char *cure; /* what would change that; or NULL */
};

#define scoped_path_access SCOPED(path_access_free)

struct path_access path_explain(const struct run *run, const char *path);
void path_access_free(struct path_access *access);

/* Where it leads for the run: through the host's links, until one that it does not have. The caller
 * owns the result. */
char *path_resolve_for_run(const struct run *run, const char *path) ALLOCATES;

bool mount_shows_hosts_files(enum mount_reason reason);

/* Whether it lies where the usual tools keep the user's keys or logins. */
bool path_holds_keys(const char *path);
