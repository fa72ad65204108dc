/* The user's own git in their own repository: with their settings, hooks, keys and logins. */
#pragma once

#include "paddock/base/tool.h"
#include "paddock/git/tree.h"

/* Sets it up in the work tree at `top`, with `words` that are between spaces and then `more`. */
void user_git(struct tool *tool, const char *top, const char *words, const char *const *more);

/* As tool_ask(), and as tool_run(). */
char *user_git_ask(const char *top, const char *words, const char *const *more, struct error *err);
int user_git_do(const char *top, const char *words, const char *const *more, struct error *err);

/* Whether any work tree of the git folder `common` has that branch, by its whole name. */
bool git_branch_is_checked_out(const char *common, const char *ref);

/* "a merge", "a rebase" and the like, if the git folder `own` is in the middle of one; else NULL.
 */
const char *git_work_under_way(const char *own);
