/* Brings the user's settings, instructions and skills into a private home. Private to this module.
 */
#pragma once

#include "paddock/agents/outfit.h"

/* An earlier run may have left anything there, and another may be using it now. */
int home_refresh(const struct outfitting *setting, json_object *profile, struct strv *notices,
		 struct error *err);

/* A file of JSON, perhaps with comments, for the caller to own; NULL if a run's link may lead to
 * it. */
json_object *home_read_settings(const char *path, const struct plan *plan, struct error *err);
