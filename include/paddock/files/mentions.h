/* Finds the paths that a program's output says it has failed at. No I/O is done here. */
#pragma once

#include "paddock/base/buf.h"

/* `path` is as it was written, and may be relative or start with "~". */
typedef void mention_fn(void *context, const char *path, bool writes);

/* Each line that tells of a missing or read-only file gives all in it that looks like a path. */
void mentions_find(const char *text, size_t length, mention_fn *take, void *context);

/* The same for a text that comes in pieces. All zeros is a new one. */
struct mention_stream {
	struct buf line;  /* that has yet to end */
	int64_t since_ms; /* of a flood it reads only so much in each second */
	size_t read_bytes;
};

/* With no bytes, it takes in the last line and frees the stream. */
void mentions_feed(struct mention_stream *stream, const char *bytes, size_t length,
		   mention_fn *take, void *context);
