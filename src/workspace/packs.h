/* Copies objects and Git LFS content into a git `folder`. Each new file is appended to `added`. */
#pragma once

#include "paddock/git/stub.h"

/* `checked` must have all that the range builds on. */
int bring_pack(const struct git_stub *source, const struct buf *range,
	       const struct git_stub *checked, const char *folder, struct strv *added,
	       struct error *err);
int bring_lfs(const char *source, const char *folder, struct strv *added, struct error *err);
/* The same, with the stub `checked` itself as the place. */
int bring_pack_into(const struct git_stub *source, const struct buf *range,
		    const struct git_stub *checked, struct error *err);
