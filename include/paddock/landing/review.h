/* A person's review of a run's changes: their comments and marks, and their own edits to its files.
 */
#pragma once

#include "paddock/model/review.h"
#include "paddock/model/run.h"

/* These two are quick, and leave the process as it is. */

/* Appends what the run has in a file. The error's code is ENOENT if it has none there. */
int review_read_file(const struct run *run, int run_dir, const char *path, struct buf *text,
		     struct error *err);

/* Moves the comments along with their lines, does what is ordered, and sets `review`. */
int review_update(const struct run *run, int run_dir, const struct review_order *order,
		  struct review *review, struct error *err);

/* Adds those of a forge's comments whose `ids` are new. */
int review_import(const struct run *run, int run_dir, const struct comment *comments,
		  const struct strv *ids, struct error *err);

/* On the terms of rewind_amend(), whose result it has. */
int64_t review_edit_file(const struct run *run, int run_dir, int root, const struct file_edit *edit,
			 struct error *err);
