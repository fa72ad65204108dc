/*
 * Forwarded git runs on the host with hooks off, so its pre-push hook is run inside first: by a dry
 * run of the same push, to a stand-in remote that has what the remote-tracking branches say.
 * `git` is the path of the real one, or NULL where there is none.
 */
#pragma once

#include "paddock/base/strv.h"

/* Returns 0 if the command may go on, as any but a push does; else the status to exit with. */
int prepush_run_hook(const char *git, const struct strv *argv);

/* Is that stand-in remote, on stdin and stdout. */
int prepush_serve_as_remote(const char *git, const char *remote);
