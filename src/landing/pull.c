#include "pull.h"

const struct field pull_fields[] = {
	FIELD(struct pull, remote, "remote"),
	FIELD(struct pull, branch, "branch"),
	FIELD(struct pull, target, "target"),
	FIELD(struct pull, forge, "forge"),
	FIELD(struct pull, url, "url"),
	FIELD_INLINE(struct pull, status, pull_status_fields),
	FIELD(struct pull, commit, "commit"),
	FIELD(struct pull, base, "base"),
	FIELD(struct pull, head, "head"),
	FIELD(struct pull, is_pushed, "pushed"),
	FIELD(struct pull, fingerprint, "fingerprint"),
	FIELDS_END,
};

void pull_free(struct pull *pull)
{
	fields_free(pull_fields, pull);
}
