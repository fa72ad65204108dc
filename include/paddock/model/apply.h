/* Which of a run's changes are meant, and what has come of applying them. Each owns its strings. */
#pragma once

#include "paddock/base/strv.h"

#include <stdint.h>

/* All zeros chooses all files and commits. With any paths, it leaves the commits out. */
struct selection {
	struct strv paths; /* below the workspace */
	bool skips_ignored, skips_files;
};

#define scoped_selection SCOPED(selection_free)

void selection_free(struct selection *selection);

/* All zeros is an empty one. */
struct outcome {
	struct strv paths;  /* of the files that were changed */
	struct strv merged; /* those among them that were merged */
	struct strv branches;
	struct strv repositories;	/* that were made, by the paths of their work trees */
	struct strv conflicts, reasons; /* paths, and why for each; with any, nothing was changed */
	struct strv skipped;
	bool has_acted;
	bool has_unmerged;    /* it has taken back a merge */
	bool was_interrupted; /* so an earlier one was finished */
	int64_t remaining;
};

#define scoped_outcome SCOPED(outcome_free)

/* One line on what an apply or an undo has done. The caller owns it. */
char *outcome_describe(const struct outcome *outcome, bool is_undo) ALLOCATES;

void outcome_free(struct outcome *outcome);
