/* Works out what applying changes would do to the workspace as it is now. Private to this module.
 */
#pragma once

#include "paddock/workspace/apply.h"

/* Adds to `steps`, with their contents in `draft`; or else to the outcome's conflicts. */
int reconcile(const struct changes *changes, int draft, json_object *steps, struct outcome *outcome,
	      struct error *err);
