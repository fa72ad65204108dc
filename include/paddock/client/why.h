/* Explains what a run found at a path. */
#pragma once

#include "paddock/model/run.h"

struct verdict {
	const char *access; /* absent, hidden, read-only, private or writable */
	char *reason;
	char *cure; /* what would change that; or NULL */
};

#define scoped_verdict SCOPED(verdict_free)

/* `path` is absolute. The host's symlinks are followed as they are now. */
struct verdict why_explain(const struct run *run, const char *path);
void verdict_free(struct verdict *verdict);
