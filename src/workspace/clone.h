/* The git folders of a worktree: its own and its submodules', each made after one of the user's. */
#pragma once

#include "paddock/workspace/workspace.h"

/* One that the user has checked out, and that the workspace's commit has. */
struct submodule {
	char *path;   /* below the workspace */
	char *folder; /* of its repository, below the run's */
	char *commit;
	struct git_folders users;
};

/* Each comes after the one that holds it. All zeros is an empty list. */
struct submodules {
	struct submodule *items;
	size_t count;
};

#define scoped_submodules SCOPED(submodules_free)

void submodules_find(struct submodules *list, const struct workspace *workspace);
void submodules_free(struct submodules *list);

/* Fills repo/ with all but the workspace's own index. */
int clone_repositories(const struct workspace *workspace, const struct submodules *submodules,
		       struct error *err);
