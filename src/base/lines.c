#include "paddock/base/lines.h"

#include <errno.h>
#include <unistd.h>

#define CHUNK_BYTES 65536

bool lines_read(struct lines *lines, int fd)
{
	if (lines->start > 0)
		buf_consume(&lines->held, lines->start);
	lines->start = 0;

	ssize_t got = read(fd, buf_reserve(&lines->held, CHUNK_BYTES), CHUNK_BYTES);
	if (got > 0)
		buf_commit(&lines->held, (size_t)got);
	return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

enum line_result lines_next(struct lines *lines, size_t most, const char **line, size_t *length)
{
	for (;;) {
		size_t left = lines->held.length - lines->start;
		bool was_skipping = lines->is_skipping;

		*line = buf_text(&lines->held) + lines->start;

		const char *end = memchr(*line + lines->searched, '\n', left - lines->searched);
		*length = end ? (size_t)(end - *line) : left;
		if (!end && !was_skipping && left <= most) {
			lines->searched = left;
			return LINE_NONE;
		}
		lines->start += *length + (end != NULL);
		lines->searched = 0;
		lines->is_skipping = !end;
		if (!was_skipping)
			return *length > most ? LINE_TOO_LONG : LINE_WHOLE;
		if (!end)
			return LINE_NONE;
	}
}

void lines_free(struct lines *lines)
{
	buf_free(&lines->held);
	*lines = (struct lines){ 0 };
}
