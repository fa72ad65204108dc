#include "paddock/base/digest.h"
#include "paddock/landing/merge.h"

#include "work.h"

/* Unlike the work's own, it also changes with a commit's words, and with what is left out. */
static int take_fingerprint(const struct work *work, const char *expected,
			    struct packed_work *packed, struct error *err)
{
	scoped_free char *all = xasprintf("%s %s %s", work->fingerprint, work->head, work->tree);
	char digest[DIGEST_TEXT_SIZE];

	digest_bytes(all, strlen(all), digest);
	str_copy(packed->fingerprint, FINGERPRINT_SIZE, digest);
	if (expected && !str_eq(expected, packed->fingerprint))
		return error_set(err,
				 "its work has changed meanwhile, so nothing was done; look again");
	return 0;
}

int pack_run(const struct run *run, int run_dir, const char *fingerprint,
	     struct packed_work *packed, struct error *err)
{
	scoped_work struct work work = { 0 };
	scoped_landing struct landing landing = { 0 };
	scoped_buf struct buf range = { 0 };
	scoped_tool struct tool git = { .input = &range };

	if (work_load(&work, run, run_dir, &landing, err) < 0 ||
	    work_check_whole(&work, &(struct landing_order){ 0 }, &landing, err) < 0)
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
	strv_extend(&packed->notes, &landing.notes);
	if (!packed->whole || take_fingerprint(&work, fingerprint, packed, err) < 0)
		return -1;
	buf_printf(&range, "%s\n^%s\n", packed->whole, packed->base);
	plumbing_tool(&work.plumbing, NULL, "pack-objects -q --revs --stdout", NULL, &git);
	return tool_run(&git, 0, &packed->pack, err);
}
