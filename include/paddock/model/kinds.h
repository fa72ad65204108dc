/*
 * The kinds of request. A row has the word by which journals and grants know one, and by which a
 * file in src/kinds/ defines `WORD_kind`. A policy can have rules for those up to "host".
 */
#pragma once

#include <stdbool.h>

/* clang-format off */
#define REQUEST_KINDS(row) \
	row(EXEC, exec) \
	row(NET, net) \
	row(TOOL, tool) \
	row(HTTP, http) \
	row(HOST, host) \
	row(SYSCALL, syscall) \
	row(FILE, file) \
	row(CHECKPOINT, checkpoint) \
	row(READ, read) \
	row(BUDGET, budget) \
	row(PATH, path)
/* clang-format on */

#define RULED_KINDS (KIND_HOST + 1)
#define FOLDED_KINDS (KIND_HTTP + 1) /* a full journal only counts these */
#define RULED_KIND_WORDS "exec net tool http host"

#define KIND_ENUM(name, word) KIND_##name,
enum request_kind { REQUEST_KINDS(KIND_ENUM) KIND_COUNT };

extern const char *const request_kind_names[KIND_COUNT];

/* The kind whose default counts for this one. */
static inline enum request_kind kind_of_default(enum request_kind kind)
{
	return kind == KIND_HTTP ? KIND_NET : kind;
}

static inline bool kind_uses_network(enum request_kind kind)
{
	return kind == KIND_NET || kind == KIND_HTTP;
}
