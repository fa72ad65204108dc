/* Changes as they are without some of their hunks. */
#pragma once

#include "paddock/workspace/change.h"

/* Makes the change at a path so. Fails if a key, as files/hunks.h has them, is that of no hunk. */
int changes_take_back(struct changes *changes, const char *path, const struct strv *keys,
		      struct error *err);

/* Does that for all that the user has left out in their review. Returns how many hunks those are.
 */
int changes_leave_out(struct changes *changes, struct error *err);
