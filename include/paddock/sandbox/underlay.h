/*
 * Lays a tree of files under a run's system folders, at its launch or while it runs. The system's
 * own files lie on top, so the tree can add to them and replace none.
 */
#pragma once

#include "paddock/model/part.h"
#include "paddock/sandbox/layout.h"

/* Appends the mounts of the system's folders. */
void underlay_list_folders(const struct layout *layout, struct layout *folders);

void underlay_at_launch(struct layout *layout, const char *files);

/* For a chore, which needs the run's users, mounts and root. `folders` are as listed above. */
int underlay_live(const struct part_context *with, const struct layout *folders, const char *files,
		  struct error *err);
