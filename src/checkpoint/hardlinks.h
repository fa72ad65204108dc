/* A hard link would let a run write to a file outside its workspace. */
#pragma once

#include "inventory.h"

/*
 * Gives the workspace its own copies of the files that it shares with the outside. Links from the
 * store's folder `large` do not count. `stamps` has, by path, when each big folder of packages had
 * last changed; with NULL all such folders are passed over. Returns how many copies it has made,
 * and adds the files that could not be given one to `still_shared`.
 */
int64_t hardlinks_unshare(const struct inventory *inventory, int large, json_object *stamps,
			  struct strv *still_shared);
