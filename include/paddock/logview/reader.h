/* Reads events from JSONL: a journal, or a guard's log of blocked calls. */
#pragma once

#include "paddock/base/json.h"

struct log_reader {
	int fd;
	struct buf held;
	size_t start,
		scanned;  /* in `held`: where the next line starts, and how far it has no end */
	int64_t line;	  /* the number of the last line read */
	bool is_skipping; /* the rest of a line that is too long */
};

#define LOG_READER_INIT                                                                            \
	{                                                                                          \
		.fd = -1                                                                           \
	}
#define scoped_log_reader SCOPED(log_reader_close)

enum log_result { LOG_END, LOG_EVENT, LOG_BAD_LINE, LOG_FAILED };

/* Takes over `fd`. */
void log_reader_open(struct log_reader *reader, int fd);

/* Passes over all but about the last `bytes` of a file. Line numbers then count from there. */
void log_reader_keep_tail(struct log_reader *reader, int64_t bytes);

/*
 * Replaces `*event`, which the caller owns. While the log `may_grow`, a last line with no end is
 * kept for a later call. After LOG_BAD_LINE, which `err` describes, reading can go on.
 */
enum log_result log_read(struct log_reader *reader, bool may_grow, json_object **event,
			 struct error *err);

void log_reader_close(struct log_reader *reader);
