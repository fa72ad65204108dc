#include "paddock/landing/merge.h"

#include "work.h"

int pack_run(const struct run *run, int run_dir, const char *fingerprint,
	     struct packed_work *packed, struct error *err)
{
	scoped_work struct work work = { 0 };
	scoped_landing struct landing landing = { 0 };
	scoped_buf struct buf range = { 0 };
	scoped_tool struct tool git = { .input = &range };

	if (work_load(&work, run, run_dir, &landing, err) < 0 ||
	    work_check_whole(&work, &(struct landing_order){ .fingerprint = fingerprint }, &landing,
			     err) < 0)
		return landing.conflicts.count > 0 ?
			       error_context(err, "%s has a conflict", landing.conflicts.items[0]) :
			       -1;
	if (work.moved.count > 0)
		return error_set(err, "its changes to the submodule %s cannot leave this machine",
				 work.moved.items[0]);
	packed->branch = xstrdup(target_name(&work.target));
	packed->base = xstrdup(changes_base(&work.changes));
	packed->head = xstrdup(work.head);
	packed->whole = plumbing_commit(&work.plumbing, work.tree, WORDS(work.head), "All of it\n",
					NULL, err);
	str_copy(packed->fingerprint, FINGERPRINT_SIZE, work.fingerprint);
	strv_extend(&packed->notes, &landing.notes);
	if (!packed->whole)
		return -1;
	buf_printf(&range, "%s\n^%s\n", packed->whole, packed->base);
	plumbing_tool(&work.plumbing, NULL, "pack-objects -q --revs --stdout", NULL, &git);
	return tool_run(&git, 0, &packed->pack, err);
}
