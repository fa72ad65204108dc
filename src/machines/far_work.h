/* The operations on the work of another machine's runs. client.h has their contracts. */
#pragma once

#include "paddock/client/client.h"

int far_diff(const struct client *client, const struct run *run, const struct span *span,
	     const struct selection *selection, const struct diff_handlers *handlers, void *context,
	     struct error *err);
int far_apply(const struct client *client, const struct run *run, const struct selection *selection,
	      struct outcome *outcome, struct error *err);
int far_checkpoints(const struct client *client, const struct run *run, struct checkpoints *list,
		    struct error *err);
int far_rewind(const struct client *client, const struct run *run, const struct rewind_order *order,
	       struct rewind_result *result, struct error *err);
int far_survey(const struct client *client, struct run *run, struct error *err);
int far_check(const struct client *client, const struct run *run, const struct check_order *order,
	      struct check_record *record, struct error *err);
bool far_last_check(const struct client *client, const struct run *run,
		    struct check_record *record);
int far_sync(const struct client *client, const struct run *run, struct progress progress,
	     struct sync_result *result, struct error *err);
int far_merge(const struct client *client, const struct run *run, const struct landing_order *order,
	      struct landing *landing, struct error *err);
int far_publish(const struct client *client, const struct run *run,
		const struct landing_order *order, struct landing *landing, struct error *err);
int far_review(const struct client *client, const struct run *run, const struct review_order *order,
	       struct review *review, struct error *err);
int far_read_file(const struct client *client, const struct run *run, const char *path,
		  struct buf *text, struct error *err);
int far_edit(const struct client *client, const struct run *run, const struct file_edit *edit,
	     struct progress progress, struct error *err);
int far_blame(const struct client *client, const struct run *run, const char *path,
	      struct blame *blame, struct error *err);
int far_put_away(const struct client *client, const struct run *run, bool is_away,
		 struct error *err);
int far_hand_over(const struct client *client, const struct run *run, const struct node *file,
		  const char *name, struct buf *path, struct error *err);
