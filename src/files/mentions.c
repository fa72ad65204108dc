#include "paddock/files/mentions.h"

#include <ctype.h>

#include "paddock/base/clock.h"
#include "paddock/base/strv.h"
#include "paddock/base/units.h"

#define LINE_MAX_BYTES ((size_t)2048)
#define SECONDS_BYTES ((size_t)4 << 20)
#define WORD_ENDS " \t\r:;,()[]<>=|\"'`"

/* As the C library, shells and the usual languages put it, less a first letter that may be a
 * capital. */
static const char *const failures[] = { " such file",	       "ead-only file system",
					"ermission denied",    "does not exist",
					"not found",	       "annot find",
					"irectory nonexistent" };

static bool tells_of_writing(const char *line)
{
	static const char *const words[] = { "ead-only file system", "cannot create",
					     "cannot touch", "can't create", ", mkdir " };

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (strstr(line, words[i]))
			return true;
	return false;
}

/* Without colours, and with plain quotes for the curly ones of GNU's programs. The caller owns it.
 */
static char *simplify(const char *start, const char *end)
{
	struct buf line = { 0 };

	for (const char *at = start; at < end; at++) {
		if (*at == '\033' && at + 1 < end && at[1] == '[') {
			for (at += 2; at < end && *at < '@';)
				at++;
		} else if (end - at >= 3 &&
			   (memcmp(at, "\u2018", 3) == 0 || memcmp(at, "\u2019", 3) == 0)) {
			buf_putc(&line, '\'');
			at += 2;
		} else {
			buf_putc(&line, (char)(*at ? *at : ' '));
		}
	}
	return buf_take(&line);
}

static void add_candidate(struct strv *paths, const char *start, size_t length)
{
	while (length > 1 && start[length - 1] == '.' && start[length - 2] != '.' &&
	       start[length - 2] != '/')
		length--;

	scoped_free char *path = xstrndup(start, length);
	const char *after = start + length + strspn(start + length, "'\"");

	/* A bare name may be that of a link, which leads out of the workspace. */
	if (length > 1 && (strchr(path, '/') || *path == '.' || str_after(after, ": No such")) &&
	    !str_after(path, "//"))
		strv_push_unique(paths, path);
}

/* A shell's messages start with its script and the line in that. */
static bool is_speaker(const char *line, const char *path)
{
	const char *rest = str_after(line, path);

	return rest && (str_after(rest, ": line ") ||
			(str_after(rest, ": ") && isdigit((unsigned char)rest[2])));
}

/* A path with blanks in it ends at a quote, or at a colon. */
static void read_line(const char *line, mention_fn *take, void *context)
{
	scoped_strv struct strv paths = { 0 };

	for (const char *at = line; *(at += strspn(at, WORD_ENDS)); at += strcspn(at, WORD_ENDS)) {
		const char *closing = at > line && strchr("\"'`", at[-1]) ?
					      strchr(at, at[-1] == '"' ? '"' : '\'') :
					      strstr(at, ": ");

		if (closing && strchr("/~.", *at))
			add_candidate(&paths, at, (size_t)(closing - at));
		add_candidate(&paths, at, strcspn(at, WORD_ENDS));
	}
	strv_each(path, &paths)
		if (!is_speaker(line, path))
			take(context, path, tells_of_writing(line));
}

void mentions_find(const char *text, size_t length, mention_fn *take, void *context)
{
	const char *end = text + length;

	for (size_t i = 0; i < ARRAY_LEN(failures); i++) {
		for (const char *at = text;
		     (at = memmem(at, (size_t)(end - at), failures[i], strlen(failures[i])));) {
			size_t before = MIN((size_t)(at - text), LINE_MAX_BYTES),
			       after = MIN((size_t)(end - at), LINE_MAX_BYTES);
			const char *start = memrchr(at - before, '\n', before),
				   *stop = memchr(at, '\n', after);
			scoped_free char *line = simplify(start ? start + 1 : at - before,
							  stop ? stop : at + after);

			read_line(line, take, context);
			at = stop ? stop : at + after;
		}
	}
}

static bool may_read(struct mention_stream *stream, size_t length)
{
	int64_t now_ms = clock_awake_ms();

	if (now_ms - stream->since_ms >= SECOND_MS)
		*stream = (struct mention_stream){ stream->line, .since_ms = now_ms };
	stream->read_bytes += length;
	return stream->read_bytes <= SECONDS_BYTES;
}

void mentions_feed(struct mention_stream *stream, const char *bytes, size_t length,
		   mention_fn *take, void *context)
{
	struct buf *line = &stream->line;

	if (length == 0) {
		mentions_find(buf_text(line), line->length, take, context);
		buf_free(line);
		return;
	}
	if (!may_read(stream, length)) {
		buf_truncate(line, 0);
		return;
	}

	const char *first = memchr(bytes, '\n', length),
		   *rest = first ? (const char *)memrchr(bytes, '\n', length) + 1 : bytes;
	size_t rest_length = (size_t)(bytes + length - rest);

	if (first) {
		buf_append(line, bytes, MIN((size_t)(first - bytes), LINE_MAX_BYTES));
		mentions_find(buf_text(line), line->length, take, context);
		mentions_find(first, (size_t)(rest - first), take, context);
		buf_truncate(line, 0);
	}
	buf_append(line, rest,
		   MIN(rest_length, LINE_MAX_BYTES - MIN(line->length, LINE_MAX_BYTES)));
}
