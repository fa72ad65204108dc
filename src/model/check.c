#include "paddock/model/check.h"

const struct field check_record_fields[] = {
	FIELD(struct check_record, fingerprint, "fingerprint"),
	FIELD(struct check_record, exit_code, "exitCode"),
	FIELD_TIME(struct check_record, at_ms, "at"),
	FIELD(struct check_record, duration_ms, "durationMs"),
	FIELD(struct check_record, output, "output", .fallback = ""),
	FIELDS_END,
};

char *check_record_prompt(const struct check_record *record, const char *command)
{
	return xasprintf("The check \"%.2000s\" has failed with status %d. Mend the cause. Its "
			 "output:\n\n%s",
			 command, record->exit_code,
			 record->output && *record->output ? record->output : "(none)");
}

void check_record_free(struct check_record *record)
{
	fields_free(check_record_fields, record);
}
