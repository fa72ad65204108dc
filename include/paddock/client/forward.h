/* Inside a run: what Paddock does when it is started under the name of a forwarded program. */
#pragma once

#include "paddock/base/strv.h"

/* Whether a forwarding rule has put that name first on PATH. */
bool forward_has_shim(const char *name);

/* Whether the command, typed in the current folder, is one for the host. */
bool forward_applies(const struct strv *argv);

/* The program that a shim stands in front of, for the caller to own; or NULL. */
char *forward_find_real(const char *name);
