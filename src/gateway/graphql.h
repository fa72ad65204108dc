/* What a GraphQL request to a forge would do, and whose repository it would read. No I/O is done
 * here. */
#pragma once

#include "paddock/base/json.h"

/*
 * Appends its operations, as paddock-policy(5) lists them. Returns false if it is no GraphQL that
 * we can be sure of.
 * `*has_plain_names` says whether the keys of its answer can be taken for the fields of those
 * names.
 */
bool graphql_describe(const struct buf *body, struct strv *operations, bool *has_plain_names);

/* Appends the ids of the issues and pull requests of the one repository in such an answer. */
void graphql_list_nodes(const struct buf *answer, struct strv *ids);
