#include "branch.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/git/refs.h"
#include "paddock/git/user.h"

#define DRAFT "index.paddock"
#define LOCK "index.lock"

/* By now the work tree may hold hooks that the run has written. */
#define NO_HOOKS "-c core.hooksPath=/dev/null -c core.fsmonitor=false "

#define LOCK_TRIES 100
#define LOCK_PAUSE_MS 20

static const char *short_name(const struct ledger_merge *merge)
{
	return merge->branch + strlen(GIT_BRANCHES);
}

/* Our lock is a second name of the draft, so one that was left by a crash is known for ours. */
static void clear_draft(int own)
{
	struct stat draft, lock;

	if (fstatat(own, DRAFT, &draft, 0) == 0 && fstatat(own, LOCK, &lock, 0) == 0 &&
	    draft.st_ino == lock.st_ino)
		unlinkat(own, LOCK, 0);
	unlinkat(own, DRAFT, 0);
	unlinkat(own, DRAFT ".lock", 0);
}

/* Git works on a second name of the index, which it replaces. What the user has staged stays. */
static int write_draft(const char *top, const char *folder, const char *from, const char *to,
		       struct error *err)
{
	scoped_fd int own = fs_open_folder(AT_FDCWD, folder);
	struct node index = node_at(own, "index");
	scoped_tool struct tool merge = { 0 };

	clear_draft(own);
	if (linkat(own, "index", own, DRAFT, 0) < 0 && node_copy(&index, own, DRAFT) < 0)
		return error_errno(err, "cannot copy your index");
	user_git(&merge, top, NO_HOOKS "read-tree -m -i", WORDS(from, to));
	strv_printf(&merge.environment, "GIT_INDEX_FILE=%s/" DRAFT, folder);
	if (tool_run(&merge, 0, NULL, err) == 0)
		return 0;
	clear_draft(own);
	if (str_ends_in(err->text, "."))
		err->text[strlen(err->text) - 1] = '\0';
	return error_advise(err, "commit or unstage what you have staged there");
}

static int await_lock(int own, const char *folder, struct error *err)
{
	for (int i = 0; i < LOCK_TRIES && fs_exists(own, LOCK); i++)
		poll(NULL, 0, LOCK_PAUSE_MS);
	return fs_exists(own, LOCK) ?
		       error_set(err,
				 "git is at work in your repository; if it is not, remove %s/" LOCK,
				 folder) :
		       0;
}

static int move_index(const char *top, const char *folder, const char *from, const char *to,
		      struct error *err)
{
	scoped_fd int own = fs_open_folder(AT_FDCWD, folder);

	for (int i = 0; i < LOCK_TRIES; i++) {
		scoped_tool struct tool refresh = { 0 };
		int64_t written_ns = node_at(own, "index").modified_ns;

		if (write_draft(top, folder, from, to, err) < 0)
			return -1;
		user_git(&refresh, top, NO_HOOKS "update-index -q --ignore-submodules --refresh",
			 NULL);
		strv_printf(&refresh.environment, "GIT_INDEX_FILE=%s/" DRAFT, folder);
		tool_run(&refresh, 1, NULL, IGNORED);

		int result = await_lock(own, folder, err);
		bool is_moved = result == 0 && linkat(own, DRAFT, own, LOCK, 0) == 0 &&
				node_at(own, "index").modified_ns == written_ns &&
				renameat(own, LOCK, own, "index") == 0;

		clear_draft(own);
		if (result < 0 || is_moved)
			return result;
	}
	return error_errno(err, "cannot replace %s/index", folder);
}

static int check_place(const struct git_folders *git, const struct ledger_merge *merge,
		       struct error *err)
{
	scoped_free char *head = git_head_read(git);
	bool is_here = head && str_after(head, "ref: ") &&
		       str_eq(str_after(head, "ref: "), merge->branch);
	bool is_in_use = git_branch_is_checked_out(git->common, merge->branch);
	const char *work = is_in_use ? git_work_under_way(git->own) : NULL;

	if (work)
		return error_set(err, "you are in the middle of %s; finish that first", work);
	if (merge->is_checked_out && !is_here)
		return error_set(err, "you are no longer on %s; switch back to it first",
				 short_name(merge));
	if (!merge->is_checked_out && is_in_use)
		return error_set(err, "%s is checked out%s; switch away from it first",
				 short_name(merge), is_here ? " now" : " in another work tree");
	return 0;
}

int branch_check(const char *top, const struct ledger_merge *merge, bool undoes, struct error *err)
{
	SCOPED(git_folders_free) struct git_folders git = git_folders_find(top);
	scoped_free char *now = git.common ? git_ref_read(git.common, merge->branch) : NULL;
	scoped_fd int own = git.own ? fs_open_folder(AT_FDCWD, git.own) : -1;

	if (!now || (!str_eq(now, merge->from) && !str_eq(now, merge->to)))
		return undoes ? error_set(err,
					  "%s has moved on since that merge; undo the later ones "
					  "first, or \"git revert\" its commits, which were "
					  "%.12s..%.12s",
					  short_name(merge), merge->from, merge->to) :
				error_set(err, "%s has moved meanwhile", short_name(merge));
	if (check_place(&git, merge, err) < 0)
		return -1;
	if (!merge->is_checked_out)
		return 0;
	if (write_draft(top, git.own, undoes ? merge->to : merge->from,
			undoes ? merge->from : merge->to, err) < 0)
		return -1;
	clear_draft(own);
	return await_lock(own, git.own, err);
}

int branch_move(const char *top, const struct ledger_merge *merge, bool undoes, struct error *err)
{
	const char *from = undoes ? merge->to : merge->from, *to = undoes ? merge->from : merge->to;
	SCOPED(git_folders_free) struct git_folders git = git_folders_find(top);

	if (!git.common)
		return error_set(err, "%s is no longer a repository", top);
	if (merge->is_checked_out && move_index(top, git.own, from, to, err) < 0)
		return -1;

	scoped_free char *now = git_ref_read(git.common, merge->branch);
	if (now && str_eq(now, to))
		return 0;
	return user_git_do(top, NO_HOOKS "update-ref -m",
			   WORDS(undoes ? "paddock merge --undo" : "paddock merge", merge->branch,
				 to, from),
			   err);
}
