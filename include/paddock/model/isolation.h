/* The back ends that can isolate a run, and their promises. sandbox/backend.h has what they do. */
#pragma once

#include <stdbool.h>

struct promises {
	/* It can use only the files that are shared with it. */
	bool files;
	/* It has mounts of its own: Paddock's files are below /paddock, its workspace and home have
	 * the user's paths, and parts of a folder can be pinned or masked. */
	bool mounts;
	/* Its connections are judged, unless it asks for the host's network. */
	bool network;
	/* It runs under the filter, so its execs are seen and can be refused. */
	bool calls;
};

/*
 * Tightest last. A row has the word for --isolation, by which a file in src/sandbox/ defines
 * `WORD_backend`, and then the promises.
 */
/* clang-format off */
#define BACKENDS(row) \
	row(NONE, none, .files = false) \
	row(LANDLOCK, landlock, .files = true, .network = true, .calls = true) \
	row(FULL, full, .files = true, .mounts = true, .network = true, .calls = true)
/* clang-format on */

/* Numbered from the end, so that all zeros is the tightest. */
#define BACKEND_ROW(name, ...) ROW_OF_##name,
#define BACKEND_ENUM(name, ...) ISOLATION_##name = ISOLATION_COUNT - 1 - ROW_OF_##name,
enum { BACKENDS(BACKEND_ROW) ISOLATION_COUNT };
enum isolation { BACKENDS(BACKEND_ENUM) };

extern const char *const isolation_names[ISOLATION_COUNT];
extern const struct promises isolation_promises[ISOLATION_COUNT];

/* Those of the back end that has this word, which must be one of them. */
const struct promises *promises_by_word(const char *word);

/* A run that lacks any of them is marked UNSANDBOXED. */
static inline bool promises_are_whole(const struct promises *promises)
{
	return promises->files && promises->network && promises->calls;
}
