/* One of the user's shell commands for a task, which a keeper has its own run do as a job. */
#pragma once

#include "paddock/jobs/jobs.h"
#include "paddock/store/task.h"
#include "paddock/wire/remote.h"

/* All zeros is one that is not running. */
struct script {
	struct remote remote;
};

/* Takes over `output`, which must not block; or -1. It runs at the top of the workspace. */
int script_start(struct script *script, const struct part_context *with, struct jobs *jobs,
		 const char *command, int output, const struct remote_handlers *handlers,
		 void *context, struct error *err);

/* When it is done: fills in all but the fingerprint. It fails if the command had no end of its own.
 */
int script_finish(struct script *script, const struct part_context *with,
		  struct check_record *record, struct error *err);

/* Stops it, if it is running. */
void script_close(struct script *script);

static inline bool script_is_running(const struct script *script)
{
	return script->remote.loop != NULL;
}
