/*
 * OCI images, unpacked in the state folder:
 *
 *   images/DIGEST/rootfs      its files. DIGEST is of its layers' and its environment's, and so is
 *                             the same whichever way it has come
 *   images/DIGEST/image.json  {name, env}; the folder's time is that of its last use
 *   images/names/HASH         {digest, stamp}: what a name has last stood for
 */
#pragma once

#include "paddock/images/progress.h"
#include "paddock/model/plan.h"
#include "paddock/store/state.h"

/*
 * Sets the plan's `rootfs` and `image_env` from its `image`, which is fetched if need be. A plan
 * that has had one keeps that, unless it has gone. Returns a lock, the caller's, against its being
 * pruned.
 */
int image_provide(struct plan *plan, const char *state, struct image_progress progress,
		  struct error *err);

/* Removes those that were last used before that time, but for the `kept` folders of files, and
 * appends their names. */
int images_prune(const char *state, int64_t before_ms, const struct strv *kept, bool is_dry,
		 struct strv *names, struct error *err);
