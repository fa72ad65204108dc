/* Which of the host's paths a live run may be given. */
#pragma once

#include "paddock/model/run.h"

/* `real` has no link in it. It has the checks of --read, and those of what cannot be mounted over.
 * The error gives only the reason. */
int share_check_live(const struct run *run, const char *real, struct error *err);

/* Whether the run has the host's own there already, and can write it if that is asked. */
bool share_is_needless(const struct run *run, const char *real, bool writes);
