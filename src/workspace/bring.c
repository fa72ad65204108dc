#include "bring.h"
#include "packs.h"

#include <stdio.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/git/user.h"

int bring_objects(const struct repository *repository, json_object *branches, struct strv *added,
		  struct error *err)
{
	const char *users = repository->users.common;
	scoped_git_stub struct git_stub both = { 0 };
	scoped_git_stub struct git_stub checked = { 0 };
	scoped_buf struct buf range = { 0 };
	json_object_iter each;

	json_object_object_foreachC(branches, each)
		buf_printf(&range, "%s\n", json_object_get_string(each.val));
	buf_puts(&range, buf_text(&repository->known));
	if (git_stub_open(&checked, users, err) < 0 ||
	    repository_open_stub(repository, &both, err) < 0 ||
	    bring_pack(&both, &range, &checked, users, added, err) < 0)
		return -1;
	return bring_lfs(repository->runs.common, users, added, err);
}

static bool is_brought(const char *ref)
{
	return (str_after(ref, GIT_BRANCHES) || str_after(ref, GIT_TAGS) ||
		str_eq(ref, GIT_STASH)) &&
	       !strpbrk(ref, " \t\r\n") && !strstr(ref, "..");
}

static int write_refs(const struct git_refs *refs, int dir, struct buf *range, struct error *err)
{
	scoped_buf struct buf packed = { 0 };
	bool is_on_branch = refs->branch && is_brought(refs->branch);
	const char *branch = is_on_branch ? refs->branch : GIT_BRANCHES "main";
	scoped_free char *head = is_on_branch || !refs->commit ? xasprintf("ref: %s\n", branch) :
								 xasprintf("%s\n", refs->commit);
	json_object_iter each;

	json_object_object_foreachC(refs->ids, each) {
		if (!is_brought(each.key))
			continue;
		buf_printf(&packed, "%s %s\n", json_object_get_string(each.val), each.key);
		buf_printf(range, "%s\n", json_object_get_string(each.val));
	}
	if (refs->commit)
		buf_printf(range, "%s\n", refs->commit);
	return fs_replace(dir, "HEAD", head, strlen(head), err) < 0 ?
		       -1 :
		       fs_replace(dir, "packed-refs", buf_text(&packed), packed.length, err);
}

/* Git finds stashes by their log. */
static int write_stashes(const struct strv *ids, int dir, struct buf *range, struct error *err)
{
	scoped_fd int logs = ids->count > 0 ? fs_open_making(dir, "logs/" GIT_STASH, NULL) : -1;
	scoped_buf struct buf log = { 0 };

	for (size_t i = 0; i < ids->count; i++) {
		if (i == 0)
			buf_printf(&log, "%0*d", (int)strlen(ids->items[i]), 0);
		buf_printf(&log, "%s %s Paddock <> 1 +0000\tStashed by the run\n",
			   i > 0 ? ids->items[i - 1] : "", ids->items[i]);
		buf_printf(range, "%s\n", ids->items[i]);
	}
	return ids->count > 0 ? fs_replace(logs, "stash", log.data, log.length, err) : 0;
}

int bring_repository(const struct repository *repository, struct git_stub *stub, struct error *err)
{
	scoped_buf struct buf range = { 0 };
	scoped_git_stub struct git_stub both = { 0 };
	scoped_tool struct tool git = { 0 };
	scoped_strv struct strv added = { 0 };

	if (git_stub_open(stub, repository->runs.common, err) < 0)
		return -1;

	scoped_fd int dir = fs_open_folder(AT_FDCWD, stub->path);
	bool is_sha256 = git_uses_sha256(repository->runs.common);
	const char *version = is_sha256 ? "1\n[extensions]\n\tobjectformat = sha256" : "0";
	scoped_free char *settings = xasprintf("[core]\n\trepositoryformatversion = %s\n", version);

	unlinkat(dir, "objects/info/alternates", 0);
	if (write_refs(&repository->refs, dir, &range, err) < 0 ||
	    write_stashes(&repository->stashes, dir, &range, err) < 0 ||
	    repository_open_stub(repository, &both, err) < 0 ||
	    bring_pack_into(&both, &range, stub, err) < 0 ||
	    fs_replace(dir, "config", settings, strlen(settings), err) < 0)
		return -1;
	git_stub_tool(stub, "read-tree HEAD", &git);
	if (repository->refs.commit && tool_run(&git, 0, NULL, err) < 0)
		return -1;
	return bring_lfs(repository->runs.common, stub->path, &added, err);
}

static bool is_same(const char *one, const char *other)
{
	return one && other ? str_eq(one, other) : one == other;
}

int bring_check_branch(const char *common, const char *name, const char *from, const char *to,
		       struct error *err)
{
	scoped_free char *ref = xasprintf(GIT_BRANCHES BRANCH_FOLDER "/%s", name);
	scoped_free char *now = git_ref_read(common, ref);
	scoped_free char *in_the_way = to ? git_ref_read(common, GIT_BRANCHES BRANCH_FOLDER) : NULL;

	if (in_the_way)
		return error_set(err,
				 "your branch \"" BRANCH_FOLDER "\" is in the way of " BRANCH_FOLDER
				 "/%s; rename it",
				 name);
	if (!now || is_same(now, from) || is_same(now, to))
		return 0;
	return error_set(err, "the branch " BRANCH_FOLDER "/%s has moved; rename it to keep it",
			 name);
}

int bring_move_branch(const char *common, const char *name, const char *from, const char *to,
		      struct error *err)
{
	scoped_free char *ref = xasprintf(GIT_BRANCHES BRANCH_FOLDER "/%s", name);

	if (bring_check_branch(common, name, from, to, err) < 0)
		return -1;
	return !to && git_branch_is_checked_out(common, ref) ? 0 :
							       git_ref_write(common, ref, to, err);
}
