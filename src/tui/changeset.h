/* A run's changes as a view holds them: JSON that a chore has gathered. */
#pragma once

#include "paddock/client/client.h"

struct patch_room {
	int64_t each;	    /* bytes; all together may have sixteen times that */
	const char *wanted; /* a path that gets room in any case; or NULL */
};

/*
 * Slow. Sets the "files", each with a "digest" of its change and its "patch" unless it "isLong" or
 * there was no more room; the "commits"; and the "notes".
 */
int changeset_load(const struct client *client, const struct run *run, const struct span *span,
		   const struct selection *selection, struct patch_room room, json_object *result,
		   struct error *err);

/* The paths and digests of all its files, as one text for the caller to own. */
char *changeset_digest(json_object *changeset) ALLOCATES;
