/* Each target takes any bytes, which are followed by a NUL, and aborts if a property fails. */
#pragma once

#include <assert.h>

#include "paddock/base/buf.h"

typedef void fuzz_fn(const struct buf *input);

fuzz_fn fuzz_wire, fuzz_policy, fuzz_shell, fuzz_query, fuzz_log, fuzz_dns, fuzz_proxy, fuzz_hook,
	fuzz_sanitiser, fuzz_index, fuzz_linediff, fuzz_secrets, fuzz_toml, fuzz_terminal,
	fuzz_request, fuzz_answer, fuzz_json, fuzz_shapes, fuzz_judged, fuzz_graphql, fuzz_leads,
	fuzz_mentions, fuzz_trunk, fuzz_mirror;

/* What follows the first line, which is put in `first` for the caller to own. */
struct buf fuzz_split(const struct buf *input, char **first);

/* A file in memory with those bytes, for the caller to own. */
int fuzz_file(const struct buf *bytes);

/* Asserts that it is UTF-8 with nothing that would act on a terminal, but for `allowed`. */
void assert_inert(const struct buf *text, const char *allowed);
