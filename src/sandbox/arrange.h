/* Gives a run what its layout lists without a mount: by files in its own folder, and Landlock's
 * rules. */
#pragma once

#include "paddock/sandbox/backend.h"
#include "paddock/sandbox/interior.h"

/* What only a mount could do is an error, if the run would be less safe without it. */
int arrange_in_folder(struct interior *interior, const struct run *run, int dir,
		      struct reach *reach, struct error *err);
