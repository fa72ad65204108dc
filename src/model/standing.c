#include "paddock/model/standing.h"

#include <inttypes.h>

static const char *const check_names[CHECK_STATE_COUNT] = { NULL, "running", "pass", "fail",
							    "stale" };
static const char *const merge_names[MERGE_STATE_COUNT] = { NULL, "clean", "conflicts",
							    "unresolved", "merged" };

const struct field pull_status_fields[] = {
	FIELD(struct pull_status, number, "number"),
	FIELD(struct pull_status, state, "state"),
	FIELD(struct pull_status, checks, "checks", .omit_empty = true),
	FIELD(struct pull_status, is_behind, "behind", .omit_empty = true),
	FIELDS_END,
};

static bool has_pull(const void *standing)
{
	return ((const struct standing *)standing)->pull.number > 0;
}

static bool has_branch(const void *standing)
{
	return ((const struct standing *)standing)->merges != MERGES_UNKNOWN;
}

const struct field standing_fields[] = {
	FIELD(struct standing, fingerprint, "fingerprint"),
	FIELD(struct standing, files, "files"),
	FIELD(struct standing, added, "added"),
	FIELD(struct standing, removed, "removed"),
	FIELD_ENUM(struct standing, check, check_names, "check"),
	FIELD(struct standing, behind, "behind", .when = has_branch),
	FIELD_ENUM(struct standing, merges, merge_names, "merges"),
	FIELD_STRUCT(struct standing, pull, pull_status_fields, "pullRequest", .when = has_pull),
	FIELDS_END,
};

char *standing_size(const struct standing *standing)
{
	if (standing->files == 0)
		return xstrdup("");
	if (standing->added + standing->removed == 0)
		return xasprintf("%" PRId64 " file%s", standing->files,
				 standing->files == 1 ? "" : "s");
	return xasprintf("+%" PRId64 " -%" PRId64, standing->added, standing->removed);
}

const char *standing_check(const struct standing *standing)
{
	static const char *const words[CHECK_STATE_COUNT] = { "", "running", "pass", "fail",
							      "out of date" };

	return words[standing->check];
}

char *standing_merge(const struct standing *standing)
{
	const struct pull_status *pull = &standing->pull;
	bool is_open = str_eq(pull->state, "open") || str_eq(pull->state, "draft");
	scoped_strv struct strv words = { 0 };

	if (standing->merges == MERGES_DONE)
		return xstrdup("merged");
	if (pull->number)
		strv_printf(&words, "#%" PRId64 " %s%s", pull->number,
			    is_open && *pull->checks ? pull->checks : pull->state,
			    pull->is_behind ? ", not pushed" : "");
	if (pull->number && !is_open && !pull->is_behind)
		return strv_join(&words, "");
	if (standing->behind > 0)
		strv_printf(&words, "%" PRId64 " behind", standing->behind);
	if (standing->merges == MERGES_WITH_CONFLICTS || standing->merges == MERGES_UNRESOLVED)
		strv_push(&words, merge_names[standing->merges]);
	else if (standing->merges == MERGES_CLEANLY && standing->files > 0 && !pull->number)
		strv_push(&words, "clean");
	return strv_join(&words, ", ");
}
