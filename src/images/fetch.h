/* Where an image comes from. skopeo, podman and docker fetch it, and umoci unpacks it. */
#pragma once

#include "paddock/base/json.h"
#include "paddock/images/progress.h"

enum image_store { STORE_REGISTRY, STORE_ARCHIVE, STORE_PODMAN, STORE_DOCKER, STORE_COUNT };

extern const char *const image_store_names[STORE_COUNT];

struct image_source {
	enum image_store store;
	const char *name; /* as its store knows it; borrowed */
	char *stamp;	  /* changes when the image does; NULL if that was not asked */
};

void image_source_free(struct image_source *source);

/* A plain name is looked for in podman's store, then in docker's, and else taken for a registry's.
 */
int image_locate(const char *reference, struct image_source *source, struct error *err);

/* Fetches it into the empty `folder`, and returns its configuration, for the caller to own. */
json_object *image_fetch(const struct image_source *source, const char *folder,
			 struct image_progress progress, struct error *err);

/* Then makes `rootfs` there. */
int image_unpack(const char *folder, struct image_progress progress, struct error *err);
