/* What has come of a task's check, or of its set-up. It owns its strings. */
#pragma once

#include "paddock/base/units.h"
#include "paddock/model/standing.h"

struct check_record {
	char fingerprint[FINGERPRINT_SIZE]; /* of the changes that it was of */
	int exit_code;
	int64_t at_ms, duration_ms;
	char *output; /* its end, masked and inert */
};

#define CHECK_OUTPUT_MAX_BYTES 12000
#define TASK_COMMAND_MS HOUR_MS /* that a check or a set-up may take */

extern const struct field check_record_fields[];

/* What its agent is told of a failure. The caller owns the result. */
char *check_record_prompt(const struct check_record *record, const char *command) ALLOCATES;
void check_record_free(struct check_record *record);
