/* What runs can write, and so must not decide where a login goes or what the host executes. */
#pragma once

#include "paddock/model/plan.h"

/* Only the plan's workspace, `write` and `hide` count, here and in all of this module. */
bool runs_can_write(const struct plan *plan, const char *path);

/* The text of one of the user's files, for the caller to own; NULL if it is missing, hidden or a
 * run's to write. */
char *read_users_file(const struct plan *plan, const char *path);

/* PATH, less the folders that runs can write. The caller owns it. */
char *safe_search_path(const struct plan *plan) ALLOCATES;

/* Whether a command or a variable names something that runs can write. */
bool mentions_runs_files(const struct plan *plan, const char *text);

/* For a chore: from now on neither it nor the user's programs that it starts can read those, by
 * whatever name. Says whether that has worked. */
bool hide_runs_files(const struct plan *plan);
