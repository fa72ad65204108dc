#include "paddock/model/landing.h"

#include <inttypes.h>

#define NAMED_MAX 40

const struct field sync_result_fields[] = {
	FIELD(struct sync_result, branch, "branch"),
	FIELD(struct sync_result, commits, "commits"),
	FIELD(struct sync_result, files, "files"),
	FIELD(struct sync_result, checkpoint, "checkpoint", .omit_empty = true),
	FIELD(struct sync_result, conflicts, "conflicts"),
	FIELD(struct sync_result, notes, "notes", .omit_empty = true),
	FIELDS_END,
};

static const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static char *name_some(const struct strv *paths)
{
	scoped_free char *some = strv_join(
		&(struct strv){ paths->items, MIN(paths->count, (size_t)NAMED_MAX) }, ", ");

	return xasprintf("%.8000s%s", some, paths->count > NAMED_MAX ? " and more" : "");
}

char *sync_describe(const struct sync_result *result)
{
	scoped_free char *conflicts = name_some(&result->conflicts);

	if (!result->checkpoint && *conflicts)
		return xasprintf("It has yet to resolve the conflicts in %s.", conflicts);
	if (!result->checkpoint)
		return xasprintf("It has all of %s already.", result->branch);
	if (result->commits == 0 && !*conflicts)
		return xasprintf("Followed %s, which has moved back; that changed %" PRId64
				 " file%s.",
				 result->branch, result->files, plural(result->files));
	return xasprintf("Brought %" PRId64 " commit%s of %s, which changed %" PRId64
			 " file%s%s%s.",
			 result->commits, plural(result->commits), result->branch, result->files,
			 plural(result->files), *conflicts ? "; there are conflicts in " : "",
			 conflicts);
}

char *sync_tell_agent(const struct sync_result *result)
{
	scoped_free char *conflicts = name_some(&result->conflicts);

	if (!*conflicts)
		return xasprintf("The user has merged the new commits of %s into your work, which "
				 "changed %" PRId64
				 " file%s. Read a file again before you edit it.",
				 result->branch, result->files, plural(result->files));
	return xasprintf(
		"The new commits of %s are being merged into your work, and there are conflicts in "
		"%s. "
		"Resolve them so that the intent of both sides is kept, and leave no conflict "
		"markers. "
		"Then \"git add\" those files, and commit. \"git status\" shows what is left.",
		result->branch, conflicts);
}

void sync_result_free(struct sync_result *result)
{
	fields_free(sync_result_fields, result);
	*result = (struct sync_result){ 0 };
}

const struct field landing_fields[] = {
	FIELD(struct landing, branch, "branch"),
	FIELD(struct landing, commit, "commit"),
	FIELD(struct landing, subjects, "commits"),
	FIELD(struct landing, paths, "paths"),
	FIELD(struct landing, risky, "risky"),
	FIELD(struct landing, conflicts, "conflicts"),
	FIELD(struct landing, reasons, "reasons", .omit_empty = true),
	FIELD(struct landing, notes, "notes", .omit_empty = true),
	FIELD(struct landing, fingerprint, "fingerprint", .omit_empty = true),
	FIELD(struct landing, behind, "behind", .omit_empty = true),
	FIELD(struct landing, has_upstream_conflicts, "needsSync", .omit_empty = true),
	FIELD(struct landing, runs_hooks, "hooks", .omit_empty = true),
	FIELD(struct landing, signs, "signed", .omit_empty = true),
	FIELD(struct landing, has_acted, "changed"),
	FIELD(struct landing, was_interrupted, "finishedEarlier", .omit_empty = true),
	FIELD(struct landing, remote, "remote"),
	FIELD(struct landing, base, "base"),
	FIELD(struct landing, url, "url"),
	FIELD(struct landing, title, "title"),
	FIELD(struct landing, body, "body"),
	FIELD(struct landing, number, "number", .omit_empty = true),
	FIELD(struct landing, is_new, "opened", .omit_empty = true),
	FIELDS_END,
};

char *landing_describe(const struct landing *landing)
{
	int64_t commits = (int64_t)landing->subjects.count, files = (int64_t)landing->paths.count;

	if (landing->was_interrupted)
		return xstrdup("Finished the merge that had been interrupted.");
	if (!landing->has_acted)
		return xasprintf("There is nothing to merge into %s.", landing->branch);
	return xasprintf("Merged %" PRId64 " commit%s into %s, changing %" PRId64 " file%s.",
			 commits, plural(commits), landing->branch, files, plural(files));
}

char *landing_describe_pull(const struct landing *landing)
{
	const char *deed = landing->is_new    ? "Opened" :
			   landing->has_acted ? "Updated" :
						"Nothing new for";

	return xasprintf("%s #%" PRId64 ", from %s into %s: %s", deed, landing->number,
			 landing->branch, landing->base, landing->url);
}

char *landing_join_text(const struct landing *landing)
{
	return xasprintf("%s\n\n%s%s", landing->title, landing->body, *landing->body ? "\n" : "");
}

int landing_split_text(struct landing *landing, const char *text, struct error *err)
{
	const char *title = text + strspn(text, " \t\n"), *body = title + strcspn(title, "\n");
	size_t length;

	if (!*title)
		return error_set(err, "the text is empty, so nothing was published");
	free(landing->title);
	free(landing->body);
	landing->title = xstrndup(title, (size_t)(body - title));
	body += strspn(body, "\n");
	for (length = strlen(body); length > 0 && strchr(" \t\n", body[length - 1]);)
		length--;
	landing->body = xstrndup(body, length);
	return 0;
}

void landing_free(struct landing *landing)
{
	fields_free(landing_fields, landing);
	*landing = (struct landing){ 0 };
}

const struct field packed_work_fields[] = {
	FIELD(struct packed_work, branch, "branch", .fallback = ""),
	FIELD(struct packed_work, base, "base", .fallback = ""),
	FIELD(struct packed_work, head, "head", .fallback = ""),
	FIELD(struct packed_work, whole, "whole", .fallback = ""),
	FIELD(struct packed_work, fingerprint, "fingerprint"),
	FIELD(struct packed_work, notes, "notes"),
	FIELDS_END,
};

void packed_work_free(struct packed_work *work)
{
	fields_free(packed_work_fields, work);
	buf_free(&work->pack);
}
