/*
 * transcript.jsonl: a line of Paddock's, and then what the run's agent has added to its own
 * transcripts, with secrets masked. Nothing here parses it; its owner is handed each line.
 */
#pragma once

#include "paddock/model/run.h"

#define TRANSCRIPT_OWN_START "{\"paddock\":\"transcript\""
#define TRANSCRIPTS_MAX 1024

struct transcript_source {
	char *path;
	int64_t offset;
	bool is_aside;	 /* a sub-agent's, which is read and not copied */
	bool is_resumed; /* it was there before the run */

	uint64_t inode;		     /* at the last look; or 0 */
	struct line_ending *endings; /* of the latest lines, in a ring */
	size_t lines;
};

/* The line is not masked, and has no newline. */
typedef void transcript_line_fn(void *context, const struct transcript_source *source,
				const char *line, size_t length);

struct transcript_copy {
	/* Set by its owner, and borrowed. */
	int dir;  /* the run's folder */
	int root; /* of the files as the run sees them */
	const struct run *run;
	transcript_line_fn *take; /* or NULL */
	void *context;

	bool is_open;
	int to;
	int64_t size, written; /* taken from the sources; in the copy */
	int failure;	       /* the errno of the last write, which is tried again; or 0 */
	struct transcript_source *sources;
	size_t count;
};

/* What a file held before the run began, as a resumed one does, is left out. */
void transcript_add(struct transcript_copy *copy, const char *path, bool is_aside);

/* Copies a bounded stretch of what is new, and says whether there was any. */
bool transcript_catch_up(struct transcript_copy *copy);
void transcript_close(struct transcript_copy *copy);
