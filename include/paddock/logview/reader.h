/* Reads events from a log: a journal, a guard's blocked calls, or any other JSON objects. */
#pragma once

#include "paddock/base/jsonshapes.h"
#include "paddock/logview/decoder.h"
#include "paddock/logview/needle.h"

struct log_reader {
	int fd;
	struct decoder decoder;
	struct buf held;
	int64_t offset;	  /* of `held`, in the decoded text */
	size_t start;	  /* of the next line in `held` */
	size_t scanned;	  /* how far that line is known to have no end */
	size_t found;	  /* where the needle next stands, plus one; 0 if that is not known */
	int64_t line;	  /* the number of the last line read */
	bool is_skipping; /* the rest of a line that is too long */
	bool was_at_end;
	struct json_shapes shapes;

	/* These may be set once it is open. */
	struct needle needle;
	bool pauses; /* now and then, if it finds nothing */
	char *path;  /* to follow through rotation and truncation; owned */
};

#define LOG_READER_INIT ((struct log_reader){ .fd = -1 })
#define scoped_log_reader SCOPED(log_reader_close)

enum log_result { LOG_END, LOG_EVENT, LOG_BAD_LINE, LOG_FAILED, LOG_PAUSED };

/* A line that is not blank. Valid until the next read. */
struct log_line {
	const char *text; /* NULL if it is too long */
	size_t length;
	int64_t number, offset;
};

/* Takes over `fd`. With a `path` to follow, it may be -1. */
void log_reader_open(struct log_reader *reader, int fd);

/* Moves to the start of a line in a plain file. */
void log_reader_seek(struct log_reader *reader, int64_t offset, int64_t lines_before);

/* Moves to about the last `bytes` of a plain file, from where lines then count. */
void log_reader_keep_tail(struct log_reader *reader, int64_t bytes);

/* How much of the decoded text it has got through. */
static inline int64_t log_reader_position(const struct log_reader *reader)
{
	return reader->offset + (int64_t)reader->start;
}

/* LOG_EVENT here means a line. While the log `may_grow`, an unended last one is kept for later. */
enum log_result log_read_line(struct log_reader *reader, bool may_grow, struct log_line *line,
			      struct error *err);

/* The caller owns the result. An error names the line. */
json_object *log_parse(const struct log_line *line, struct error *err);

/* Reads and parses a line into `*event`, the caller's. After LOG_BAD_LINE reading can go on. */
enum log_result log_read(struct log_reader *reader, bool may_grow, json_object **event,
			 struct error *err);

/* The same but quicker, since the event is only lent until the next call, and must not be changed.
 */
enum log_result log_glance(struct log_reader *reader, bool may_grow, json_object **event,
			   struct error *err);
void log_reader_close(struct log_reader *reader);
