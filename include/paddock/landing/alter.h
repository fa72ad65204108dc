/* A sync or an edit as an order, which a live run's keeper and a client can both carry out. */
#pragma once

#include "paddock/model/review.h"
#include "paddock/model/run.h"

/* With no `edit` it is a sync. An edit's texts wait in the run's folder until alter_drop_order().
 */
int alter_make_order(json_object *order, int run_dir, const struct file_edit *edit,
		     struct error *err);
void alter_drop_order(json_object *order, int run_dir);

/* Borrowed: the file that it edits; or NULL, if it is a sync. */
const char *alter_path(json_object *order);

/* On the terms of rewind_run(). `result` gets a sync_result's fields, or an edit's "checkpoint". */
int alter_run(const struct run *run, int run_dir, int root, json_object *order, json_object *result,
	      struct error *err);
