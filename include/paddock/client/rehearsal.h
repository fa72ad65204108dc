/*
 * Forwarded git runs on the host with hooks off, so its pre-push hook is run here first: by a dry
 * run of the same push, to a stand-in remote that has what the remote-tracking branches say.
 */
#pragma once

#include "paddock/base/strv.h"

/* Returns 0 if the command may go on, as any but a push does; else the status to exit with. */
int rehearse_push(const struct strv *argv);

/* That stand-in, as a remote helper of git's on stdin and stdout. Returns its exit status. */
int rehearsal_serve(const char *remote);
