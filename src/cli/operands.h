/* Operands and options that the commands on runs and tasks have in common. */
#pragma once

#include "command.h"
#include "paddock/client/feed.h"

/* The run that a word names, with its status as its keeper has it now. */
int find_current(const struct call *call, const char *word, struct snapshot *snapshot,
		 struct error *err);

/* A path as it lies below the run's workspace, for the caller to own. It starts in the current
 * folder if that is in the workspace, else at its top. */
char *path_in_run(const struct run *run, const char *typed, struct error *err);

/* Reads an option that names a checkpoint. Without it, `*n` stays. */
int checkpoint_option(const struct call *call, const char *name, int64_t *n, struct error *err);

/* The operands from `first` on as one text, or stdin for "-". The caller owns it; NULL on failure.
 */
char *read_prompt(const struct call *call, size_t first, struct error *err);

/* A launch in the background, whose notices are said. */
struct launch detached(const struct plan *plan);
