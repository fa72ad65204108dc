/* Where a run with no mounts finds things. model/run.h has the contract. */
#include "paddock/base/path.h"
#include "paddock/model/run.h"

/* As store/folder.h names them. */
#define CHECKOUT "work"
#define REPOSITORY "changes/repo"

static bool is_moved(const struct run *run)
{
	return plan_promises(&run->plan)->files && !plan_promises(&run->plan)->mounts;
}

static char *join(const char *folder, const char *middle, const char *below)
{
	return xasprintf("%s%s%s%s%s", folder, *middle ? "/" : "", middle, *below ? "/" : "",
			 below);
}

char *run_path_as_seen(const struct run *run, const char *planned)
{
	const char *workspace = run->plan.workspace, *below;

	if (!is_moved(run) || path_within(planned, run->dir))
		return xstrdup(planned);
	if ((below = path_below(planned, INSIDE_ROOT)))
		return join(run->dir, "", below);
	if (workspace && (below = path_below(planned, workspace)))
		return join(run->dir, CHECKOUT, below);
	return xstrdup(planned);
}

char *run_path_as_planned(const struct run *run, const char *seen)
{
	const char *own = is_moved(run) ? path_below(seen, run->dir) : NULL;
	const char *workspace = run->plan.workspace, *below;

	if (!own || path_within(own, "home") || path_within(own, "tmp"))
		return xstrdup(seen);
	if (workspace && (below = path_below(own, CHECKOUT)))
		return join(workspace, "", below);
	if (workspace && (below = path_below(own, REPOSITORY)))
		return join(workspace, ".git", below);
	return join(INSIDE_ROOT, "", own);
}

static bool starts_with_folder(const char *text, const char *folder)
{
	const char *rest = folder ? str_after(text, folder) : NULL;

	return rest && strchr("/:\"' \n", *rest);
}

char *run_text_as_seen(const struct run *run, const char *text)
{
	const char *const folders[] = { INSIDE_ROOT, run->plan.workspace };
	struct buf out = { 0 };

	if (!is_moved(run))
		return xstrdup(text);
	for (const char *at = text; *at;) {
		bool is_start = (at == text || strchr("=:\"'` \t\n", at[-1])) &&
				!starts_with_folder(at, run->dir);
		size_t which = 0;

		while (is_start && which < ARRAY_LEN(folders) &&
		       !starts_with_folder(at, folders[which]))
			which++;
		if (!is_start || which == ARRAY_LEN(folders)) {
			buf_putc(&out, *at++);
			continue;
		}

		scoped_free char *seen = run_path_as_seen(run, folders[which]);
		buf_puts(&out, seen);
		at += strlen(folders[which]);
	}
	return buf_take(&out);
}
