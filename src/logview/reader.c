#include "paddock/logview/reader.h"

#include "paddock/base/fd.h"
#include "paddock/base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define LINE_MAX_BYTES ((size_t)(16 * MIB))
#define CHUNK_BYTES 65536

void log_reader_open(struct log_reader *reader, int fd)
{
	*reader = (struct log_reader){ .fd = fd };
}

void log_reader_keep_tail(struct log_reader *reader, int64_t bytes)
{
	off_t size = lseek(reader->fd, 0, SEEK_END);

	reader->is_skipping = size > bytes;
	lseek(reader->fd, size > bytes ? size - bytes - 1 : 0, SEEK_SET);
}

static ssize_t fill(struct log_reader *reader)
{
	ssize_t got;

	buf_consume(&reader->held, reader->start);
	reader->scanned -= reader->start;
	reader->start = 0;
	do
		got = read(reader->fd, buf_reserve(&reader->held, CHUNK_BYTES), CHUNK_BYTES);
	while (got < 0 && errno == EINTR);
	buf_commit(&reader->held, got > 0 ? (size_t)got : 0);
	return got;
}

/* Takes the line that ends at `end`. LOG_END here means that it holds nothing to report. */
static enum log_result take_line(struct log_reader *reader, size_t end, json_object **event,
				 struct error *err)
{
	const char *line = reader->held.data + reader->start;
	const char *stop = reader->held.data + end;

	reader->start = reader->scanned = MIN(end + 1, reader->held.length);
	if (reader->is_skipping) {
		reader->is_skipping = false;
		return LOG_END;
	}
	reader->line++;
	if (stop - line >= 3 && str_after(line, "\xef\xbb\xbf"))
		line += 3;
	while (stop > line && (stop[-1] == '\r' || stop[-1] == ' ' || stop[-1] == '\t'))
		stop--;
	if (stop == line)
		return LOG_END;
	*event = json_parse(line, (size_t)(stop - line), err);
	if (*event)
		return LOG_EVENT;
	error_context(err, "line %" PRId64, reader->line);
	return LOG_BAD_LINE;
}

enum log_result log_read(struct log_reader *reader, bool may_grow, json_object **event,
			 struct error *err)
{
	enum log_result result = LOG_END;

	json_release(event);
	while (result == LOG_END) {
		const char *text = buf_text(&reader->held);
		const char *end = memchr(text + reader->scanned, '\n',
					 reader->held.length - reader->scanned);

		if (end) {
			result = take_line(reader, (size_t)(end - text), event, err);
			continue;
		}
		reader->scanned = reader->held.length;
		if (reader->is_skipping) {
			reader->start = reader->scanned;
		} else if (reader->scanned - reader->start > LINE_MAX_BYTES) {
			reader->is_skipping = true;
			error_set(err, "line %" PRId64 ": longer than 16 MiB", ++reader->line);
			return LOG_BAD_LINE;
		}

		ssize_t got = fill(reader);
		if (got < 0) {
			error_errno(err, "cannot read it");
			return LOG_FAILED;
		}
		if (got == 0 && (may_grow || reader->held.length == 0)) {
			if (reader->held.length == 0)
				buf_free(&reader->held);
			return LOG_END;
		}
		if (got == 0)
			result = take_line(reader, reader->held.length, event, err);
	}
	return result;
}

void log_reader_close(struct log_reader *reader)
{
	fd_close(&reader->fd);
	buf_free(&reader->held);
}
