/* The certificates of the authorities that a user trusts, such as a company's proxy. */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/sandbox/layout.h"

/*
 * Lets the run read a file or a folder of them, and never a private key. Returns the path by which
 * it can, for the caller to own; or NULL if `path` is no such thing.
 */
char *certificates_bring(struct layout *layout, const struct plan *plan, const char *path);

/* Appends the certificates in a file that are not in `known`, and nothing else of it. */
void certificates_read(const char *path, const char *known, struct buf *out);
