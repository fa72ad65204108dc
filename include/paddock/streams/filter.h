/*
 * Output on its way to a recording: secrets are masked, and lines that name a file for the outbox,
 * or one that could not be opened, are noted. Its owner sets the first three, and the rest starts
 * as zeros.
 */
#pragma once

#include "paddock/base/redact.h"
#include "paddock/files/mentions.h"
#include "paddock/model/part.h"
#include "paddock/store/recording.h"

struct output_filter {
	const struct part_context *with;
	void (*keep)(void *context, enum stream stream, const char *bytes, size_t length);
	void *context;

	struct strv artifacts; /* the paths that were named */
	struct redaction redactions[STREAM_PTY + 1];
	struct mention_stream mentions[STREAM_PTY + 1];
	struct buf line; /* so far, if it may name one */
	bool is_other;	 /* the present line names none */
};

void output_filter_write(struct output_filter *filter, enum stream stream, const char *bytes,
			 size_t length);

/* Passes on what it has held back, and takes in a last line that has no end. */
void output_filter_finish(struct output_filter *filter);
void output_filter_free(struct output_filter *filter);
