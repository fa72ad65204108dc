#include "paddock/git/user.h"

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/git/refs.h"
#include <limits.h>

void user_git(struct tool *tool, const char *top, const char *words, const char *const *more)
{
	tool->is_users = tool->is_trusted = true;
	tool->cwd = top;
	strv_push(&tool->argv, "git");
	strv_split(&tool->argv, words, " ");
	tool_add(tool, more);
}

char *user_git_ask(const char *top, const char *words, const char *const *more, struct error *err)
{
	scoped_tool struct tool git = { 0 };

	user_git(&git, top, words, more);
	return tool_ask(&git, err);
}

int user_git_do(const char *top, const char *words, const char *const *more, struct error *err)
{
	scoped_free char *output = user_git_ask(top, words, more, err);

	return output ? 0 : -1;
}

/* A rebase and a bisection leave the branch, and come back to it. */
static bool is_held(const char *own, const char *ref)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, own);
	bool is_found = false;

	for (const char *const *name =
		     WORDS("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START");
	     *name; name++) {
		scoped_strv struct strv lines = { 0 };

		fs_read_split(dir, *name, PATH_MAX, "\n", &lines);
		is_found |= strv_contains(&lines, ref) ||
			    strv_contains(&lines, ref + strlen(GIT_BRANCHES));
	}
	return is_found;
}

bool git_branch_is_checked_out(const char *common, const char *ref)
{
	scoped_free char *folder = path_join(common, "worktrees");
	scoped_free char *shared = xstrdup(common);
	scoped_strv struct strv trees = { 0 };
	bool is_found = false;

	fs_list(AT_FDCWD, folder, &trees);
	for (size_t i = 0; i <= trees.count; i++) {
		scoped_free char *own = i < trees.count ? path_join(folder, trees.items[i]) :
							  xstrdup(common);
		scoped_free char *head = git_head_read(&(struct git_folders){ own, shared });

		is_found |= is_held(own, ref) || (head && str_after(head, "ref: ") &&
						  str_eq(str_after(head, "ref: "), ref));
	}
	return is_found;
}

const char *git_work_under_way(const char *own)
{
	static const char *const signs[][2] = {
		{ "rebase-merge", "a rebase" }, { "rebase-apply", "a rebase" },
		{ "MERGE_HEAD", "a merge" },	{ "CHERRY_PICK_HEAD", "a cherry-pick" },
		{ "REVERT_HEAD", "a revert" },	{ "BISECT_LOG", "a bisection" },
	};

	for (size_t i = 0; i < ARRAY_LEN(signs); i++)
		if (fs_has(own, signs[i][0]))
			return signs[i][1];
	return NULL;
}
