/* A selection of changes, and the outcome of an apply in words. */
#include "paddock/model/apply.h"

#include "paddock/base/buf.h"

void selection_free(struct selection *selection)
{
	strv_free(&selection->paths);
}

char *outcome_describe(const struct outcome *outcome, bool is_undo)
{
	scoped_free char *branches = strv_join(&outcome->branches, ", ");
	scoped_free char *made = strv_join(&outcome->repositories, ", ");
	const char *verb = outcome->was_interrupted ? "Finished applying" : "Applied";
	struct buf text = { 0 };

	if (!outcome->has_acted)
		return xstrdup("There is nothing to apply.");
	buf_printf(&text, "%s %zu file%s", is_undo ? "Restored" : verb, outcome->paths.count,
		   outcome->paths.count == 1 ? "" : "s");
	if (outcome->has_unmerged)
		buf_puts(&text, ", and took the merge's commits off your branch");
	if (outcome->merged.count > 0)
		buf_printf(&text, ", %zu merged with yours", outcome->merged.count);
	if (*branches && !is_undo)
		buf_printf(&text, "; its commits are on %s", branches);
	if (*made && !is_undo)
		buf_printf(&text, "; it made a repository in %s", made);
	if (outcome->remaining > 0 && !is_undo)
		buf_puts(&text, "; more is left");
	buf_putc(&text, '.');
	return buf_take(&text);
}

void outcome_free(struct outcome *outcome)
{
	strv_free(&outcome->paths);
	strv_free(&outcome->merged);
	strv_free(&outcome->branches);
	strv_free(&outcome->repositories);
	strv_free(&outcome->conflicts);
	strv_free(&outcome->reasons);
	strv_free(&outcome->skipped);
}
