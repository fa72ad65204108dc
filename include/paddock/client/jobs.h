/* Orders for jobs, and their results as users' programs get them. Each result is the caller's. */
#pragma once

#include "paddock/client/box.h"
#include "paddock/model/job.h"
#include "paddock/model/request.h"
#include "paddock/wire/remote.h"

json_object *job_order(enum job_kind kind) ALLOCATES;

/* Adds NAME=VALUE; or NAME, which passes on this process's own. */
int job_add_variable(json_object *order, const char *written, struct error *err);

/* Of a command, whose output was captured. */
json_object *command_result(const struct remote *remote) ALLOCATES;
json_object *code_result(const struct remote *remote) ALLOCATES;

/* Whether a background process did start, even if it has ended since. */
bool process_has_started(json_object *outcome);

/* What a job on files has found; or NULL, with why it has failed. */
json_object *files_result(const struct remote *remote, struct error *err);

/* Says whether a command did not simply exit, and if so describes how it ended. */
bool job_explain(json_object *outcome, json_object *order, const struct run *run,
		 struct error *err);

/* The folder with what a job has printed, for a playback to own; -1 if there is none. */
int job_open_recording(const struct client *client, const char *run_id, const char *job_id);
