/*
 * Where a command for the host finds the work of a run that keeps its changes apart. The warden
 * gets mounts of its own: the host's, with the run's files in the workspace's place.
 */
#pragma once

#include "paddock/git/tree.h"
#include "paddock/hostcmd/task.h"

/* All zeros is none. */
struct stage {
	const struct run *run;
	char *folder;	       /* holds the next three */
	char *users_workspace; /* read-only */
	char *runs_git;	       /* with its objects and refs; NULL if it has none of the user's */
	char *git;	       /* the git folder that the command finds */
	struct git_folders users;
	char *first_settings; /* of `git` */
};

/* Where the user's version of a path now lies; and the reverse, or NULL. The caller owns each. */
char *stage_users_path(const struct stage *stage, const char *path) ALLOCATES;
char *stage_real_path(const struct stage *stage, const char *path);

/* Where the run's git folders now lie, and the user's. The caller owns each. */
struct git_folders stage_runs_folders(const struct stage *stage);
struct git_folders stage_users_folders(const struct stage *stage);

/* Whether the run can write what lies at a path now. */
bool stage_is_runs(const struct stage *stage, const char *path);

/*
 * Gives a warden the mounts of a stage. Says whether the command has the run's files, which one
 * that changes its user cannot: that is moved to an empty folder.
 */
int stage_enter(struct stage *stage, const struct host_task *task, struct error *err);

/* Gives the run what the command has changed in the folder itself, such as HEAD or a new remote. */
void stage_git_finish(const struct stage *stage);

/* Whether only the run's own settings have that remote. */
bool stage_git_lacks_remote(const struct stage *stage, const char *name);
