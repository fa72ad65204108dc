/* The dialog that finds an action by what is typed, and does it. */
#pragma once

#include "frame.h"

/* `common` are the bindings of every view, and `views` ends in NULL. Both must last. */
void palette_open(struct frame *frame, const struct binding *common,
		  const struct view_kind *const *views);
