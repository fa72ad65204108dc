/* Changes to a run's files that a person has asked for. */
#pragma once

#include "paddock/files/node.h"
#include "paddock/model/checkpoint.h"

/* What is to stand at a path of the run's. It borrows all. */
struct amendment {
	const char *path; /* first, for node_path_order() */
	struct node node;
	bool is_gits; /* the path starts in the git folder of a worktree */
};

/* Its owner frees `items`. */
struct amendments {
	struct amendment *items;
	size_t count;
	enum cause cause;
	const char *label;
};

void amendments_add(struct amendments *list, struct amendment amendment);
