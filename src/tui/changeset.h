/* A run's changes as a view holds them: JSON that a chore has gathered. */
#pragma once

#include "paddock/client/client.h"

/*
 * Slow. Sets the "files", each with a "digest" of its change and its "patch" unless that is past
 * `patch_bytes`; the "commits"; and the "notes".
 */
int changeset_load(const struct client *client, const struct run *run, const struct span *span,
		   const struct selection *selection, int64_t patch_bytes, json_object *result,
		   struct error *err);
