/* The programs that a user has installed outside the system's folders. */
#pragma once

#include "paddock/sandbox/layout.h"

/* Shares, read-only, what the folders of `search_path` need in order to work. */
void toolchains_add(struct layout *layout, const char *search_path, const struct strv *hidden);
