/* Commits that no apply can bring, since they are in another repository than the workspace's. */
#pragma once

#include "paddock/workspace/changes.h"

/* Notes it among what is left out if the git folder at `path` in the run's tree holds any. */
bool stranded_note(struct changes *changes, const char *path);

/* The same for each submodule. */
void stranded_note_submodules(struct changes *changes);
