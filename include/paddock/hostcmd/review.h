/* What a host command would really run, and which parts of that a run could have written. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/base/strv.h"

struct review {
	char *program;
	struct strv flags;	/* for a person to read */
	struct buf fingerprint; /* differs if the program or a flagged file does */
};

#define scoped_review SCOPED(review_free)

/*
 * Judges `argv` as if run in the current folder; `writable` holds the paths that live runs can
 * write. An error has the status that a shell would give.
 */
int review_command(struct review *review, const struct strv *argv, const struct strv *writable,
		   struct error *err);

void review_free(struct review *review);
