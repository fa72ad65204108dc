/* What a host command would really run, and which parts of that a run could have written. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/base/strv.h"

/* All zeros but `writable`. */
struct review {
	const struct strv *writable; /* of all live runs, as struct run holds them */
	char *cwd;
	char *program;
	struct strv flags;	/* for a person to read */
	struct buf fingerprint; /* differs if the program, a flag or a flagged file does */
	int64_t hashed_bytes;
};

#define scoped_review SCOPED(review_free)

/* Judges `argv` as if run in the current folder. An error has the status that a shell would give.
 */
int review_command(struct review *review, const struct strv *argv, struct error *err);

void review_flag(struct review *review, const char *format, ...) PRINTF_LIKE(2, 3);
void review_fingerprint(struct review *review, const char *path);

/* Whether a run can write what an absolute path leads to, or a symlink on the way. */
bool review_is_writable(const struct review *review, const char *path);

void review_free(struct review *review);
