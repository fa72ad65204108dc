/* What a person does to the file of a diff that they have in view: comments, marks and edits. */
#pragma once

#include "patch_pane.h"
#include "task.h"

/* Its owner sets the first five, which are borrowed. */
struct reviewer {
	struct frame *frame;
	const struct run *run;
	struct patch_pane *pane;
	loop_fn *changed; /* one of the run's files has */
	void *context;

	struct review review;

	struct comment chosen; /* the lines that a dialog is about */
	struct file_edit edit;
	struct buf before, after;
	struct strv texts; /* that `edit` borrows */
	struct span span;
	bool has_span;
	struct task task;
};

/* Reads the review again. */
void reviewer_refresh(struct reviewer *reviewer);

/* `file` is the one that the pane shows, as a changeset has it. */
void reviewer_comment(struct reviewer *reviewer);
void reviewer_delete_comment(struct reviewer *reviewer);

/* Says whether it is seen now. */
bool reviewer_toggle_seen(struct reviewer *reviewer, json_object *file);
void reviewer_toggle_left_out(struct reviewer *reviewer);
void reviewer_take_back(struct reviewer *reviewer, json_object *file);
void reviewer_edit(struct reviewer *reviewer);
void reviewer_page(struct reviewer *reviewer, const struct span *span);

/* Fills an empty list with the keys of what was left out of a file, and has changed since. */
void reviewer_list_stale(const struct reviewer *reviewer, const char *path, const char *patch,
			 struct strv *keys);

/* The checkpoint from which the run's changes are new to the user; or -1. */
int64_t reviewer_looked_at(const struct reviewer *reviewer);
void reviewer_note_look(struct reviewer *reviewer, int64_t checkpoint);

void reviewer_close(struct reviewer *reviewer);
