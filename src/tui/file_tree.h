/* Draws a diff's files, as `diff --json` prints them, below their folders. */
#pragma once

#include "canvas.h"
#include "paddock/model/review.h"

/* All is borrowed. */
struct file_tree {
	json_object *files; /* each may have the "digest" of its change */
	int selected;
	const struct strv *marks;
	const struct review *review;
};

int file_tree_rows(json_object *files);

/* Moves `*top` so that the selected file is in view. */
void file_tree_draw(const struct file_tree *tree, struct rect inside, int *top);

bool file_is_seen(const struct review *review, json_object *file);
