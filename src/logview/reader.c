#include "paddock/logview/reader.h"

#include "paddock/base/fs.h"
#include "paddock/logview/loggers.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define KEPT_BYTES ((size_t)MIB)

void log_reader_open(struct log_reader *reader, int fd)
{
	*reader = (struct log_reader){ .fd = fd };
	decoder_open(&reader->decoder, fd);
}

static void start_at(struct log_reader *reader, int64_t offset, int64_t lines_before)
{
	buf_free(&reader->held);
	reader->start = reader->scanned = reader->found = 0;
	reader->offset = offset;
	reader->line = lines_before;
	reader->is_skipping = false;
}

void log_reader_seek(struct log_reader *reader, int64_t offset, int64_t lines_before)
{
	decoder_seek(&reader->decoder, offset);
	start_at(reader, offset, lines_before);
}

void log_reader_keep_tail(struct log_reader *reader, int64_t bytes)
{
	struct stat info;

	if (fstat(reader->fd, &info) < 0 || info.st_size <= bytes)
		return;
	log_reader_seek(reader, info.st_size - bytes - 1, 0);
	reader->is_skipping = true;
}

static void start_over(struct log_reader *reader)
{
	lseek(reader->fd, 0, SEEK_SET);
	decoder_close(&reader->decoder);
	decoder_open(&reader->decoder, reader->fd);
	start_at(reader, 0, 0);
}

/* Until something is written to the new file, the writer may still be using the old. */
static bool has_successor(const struct log_reader *reader)
{
	struct stat ours, named;

	return reader->path && stat(reader->path, &named) == 0 && named.st_size > 0 &&
	       (fstat(reader->fd, &ours) < 0 || ours.st_ino != named.st_ino ||
		ours.st_dev != named.st_dev);
}

static ssize_t fill(struct log_reader *reader, bool may_grow, struct error *err)
{
	if (reader->path && reader->was_at_end && decoder_is_truncated(&reader->decoder))
		start_over(reader);
	buf_consume(&reader->held, reader->start);
	reader->offset += (int64_t)reader->start;
	reader->scanned -= reader->start;
	reader->start = reader->found = 0;
	if (reader->held.capacity > KEPT_BYTES && reader->held.length < KEPT_BYTES / 4) {
		scoped_buf struct buf large = reader->held;

		reader->held = (struct buf){ 0 };
		buf_append(&reader->held, large.data, large.length);
	}

	bool is_absent = reader->fd < 0 && reader->path;
	ssize_t got = is_absent ? 0 : decoder_read(&reader->decoder, may_grow, &reader->held, err);
	reader->was_at_end = got == 0;
	return got;
}

static bool lacks_needle(struct log_reader *reader, const char *text, const char *stop)
{
	const char *all = reader->held.data, *end = all + reader->held.length;

	if (reader->found <= (size_t)(text - all))
		reader->found = (size_t)(needle_find(&reader->needle, text, end) - all) + 1;
	return all + reader->found > stop && needle_excuses(&reader->needle, text, stop);
}

/* Says whether it is one to hand out. */
static bool take_line(struct log_reader *reader, size_t end, struct log_line *line)
{
	const char *text = reader->held.data + reader->start, *stop = reader->held.data + end;
	int64_t offset = log_reader_position(reader);

	reader->start = reader->scanned = MIN(end + 1, reader->held.length);
	if (reader->is_skipping) {
		reader->is_skipping = false;
		return false;
	}
	reader->line++;
	log_line_trim(&text, &stop);

	size_t length = (size_t)(stop - text);
	if (length == 0 || (length <= LOG_LINE_MAX_BYTES &&
			    ((reader->needle.length && lacks_needle(reader, text, stop)) ||
			     (reader->needle.other_levels &&
			      needle_rules_out_level(&reader->needle, text, stop)))))
		return false;
	*line = (struct log_line){ length > LOG_LINE_MAX_BYTES ? NULL : text, length, reader->line,
				   offset };
	return true;
}

/* Most lines lie before the needle's next place, and need only be counted. */
static void pass_excused(struct log_reader *reader)
{
	const char *all = reader->held.data, *line = all + reader->start, *end;
	int64_t count = 0;

	if (reader->found <= reader->start + 1 || reader->found > LOG_LINE_MAX_BYTES ||
	    reader->is_skipping || reader->needle.is_implied)
		return;
	for (const char *limit = all + reader->found - 1;
	     (end = memchr(line, '\n', (size_t)(limit - line))) && *line == '{' && end[-1] == '}' &&
	     !journald_may_have_written(line);
	     line = end + 1)
		count++;
	reader->line += count;
	reader->start = (size_t)(line - all);
	reader->scanned = MAX(reader->scanned, reader->start);
}

/* Says whether a line was found in what is held. */
static bool search_held(struct log_reader *reader, struct log_line *line)
{
	const char *text = buf_text(&reader->held);

	for (const char *end;
	     (end = memchr(text + reader->scanned, '\n', reader->held.length - reader->scanned));
	     pass_excused(reader))
		if (take_line(reader, (size_t)(end - text), line))
			return true;
	reader->scanned = reader->held.length;
	if (!reader->is_skipping &&
	    reader->scanned - reader->start > LOG_LINE_MAX_BYTES + LOG_LINE_SLACK_BYTES) {
		*line = (struct log_line){ .number = ++reader->line,
					   .offset = log_reader_position(reader) };
		reader->is_skipping = true;
		return true;
	}
	if (reader->is_skipping)
		reader->start = reader->scanned;
	return false;
}

enum log_result log_read_line(struct log_reader *reader, bool may_grow, struct log_line *line,
			      struct error *err)
{
	for (int fills = 0; !search_held(reader, line); fills++) {
		if (fills > 0 && reader->pauses)
			return LOG_PAUSED;

		bool is_rotated = reader->was_at_end && has_successor(reader);
		ssize_t got = fill(reader, may_grow && !is_rotated, err);

		if (got < 0)
			return LOG_FAILED;
		if (got > 0)
			continue;
		if (reader->held.length > 0 && (!may_grow || is_rotated)) {
			if (take_line(reader, reader->held.length, line))
				break;
		} else if (is_rotated) {
			fd_close(&reader->fd);
			reader->fd = open(reader->path,
					  O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
			start_over(reader);
			reader->was_at_end = false;
		} else {
			if (reader->held.length == 0)
				buf_free(&reader->held);
			return LOG_END;
		}
	}
	return LOG_EVENT;
}

static json_object *explain(const struct log_line *line, struct error *err)
{
	if (!line->text)
		error_set(err, "longer than 16 MiB");
	error_context(err, "line %" PRId64, line->number);
	return NULL;
}

json_object *log_parse(const struct log_line *line, struct error *err)
{
	json_object *event = line->text ? json_parse(line->text, line->length, err) : NULL;

	return event ? event : explain(line, err);
}

enum log_result log_read(struct log_reader *reader, bool may_grow, json_object **event,
			 struct error *err)
{
	struct log_line line;

	json_release(event);

	enum log_result result = log_read_line(reader, may_grow, &line, err);
	if (result != LOG_EVENT)
		return result;
	*event = log_parse(&line, err);
	return *event ? LOG_EVENT : LOG_BAD_LINE;
}

enum log_result log_glance(struct log_reader *reader, bool may_grow, json_object **event,
			   struct error *err)
{
	struct log_line line;
	enum log_result result = log_read_line(reader, may_grow, &line, err);

	if (result != LOG_EVENT)
		return result;
	*event = line.text ? json_shapes_parse(&reader->shapes, line.text, line.length, err) : NULL;
	if (*event)
		return LOG_EVENT;
	explain(&line, err);
	return LOG_BAD_LINE;
}

void log_reader_close(struct log_reader *reader)
{
	json_shapes_free(&reader->shapes);
	decoder_close(&reader->decoder);
	fd_close(&reader->fd);
	buf_free(&reader->held);
	free(TAKE(reader->path));
}
