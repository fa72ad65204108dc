/* Files on their way to or from a run on another machine. */
#pragma once

#include "paddock/machines/machine.h"
#include "paddock/model/job.h"

/* Copies the host's `sources` to RUN:PATH there. Returns the exit status. `reports` gets what "cp
 * --json" prints there. */
int parcel_send(const struct machine *machine, const struct strv *sources, const char *destination,
		int reports, struct error *err);

/* The name on this machine of a source in those reports, for the caller to own. */
char *parcel_source(const struct strv *sources, const char *there);

/* Fetches each RUN:PATH into the empty `folder`, under its number from 0. Returns the exit status.
 */
int parcel_fetch(const struct machine *machine, const struct strv *sources, const char *folder,
		 struct error *err);

/* Answers for that folder as a run would to JOB_EXISTS, JOB_LIST or JOB_READ, which writes to
 * `file`. The caller owns the result. */
json_object *parcel_answer(int folder, json_object *order, int file, struct error *err);
