#include "paddock/streams/filter.h"

#define MARK "ARTIFACT_PATH:"
#define LINE_MAX_BYTES 500
#define PATHS_MAX 50

static void end_line(struct output_filter *filter)
{
	const char *rest = filter->is_other ? NULL : str_after(buf_text(&filter->line), MARK);
	const char *start = rest ? rest + strspn(rest, " ") : NULL;
	scoped_free char *path = start ? xstrndup(start, strcspn(start, "\r")) : NULL;

	if (path && *path && filter->artifacts.count < PATHS_MAX)
		strv_push_unique(&filter->artifacts, path);
	buf_truncate(&filter->line, 0);
	filter->is_other = false;
}

/* Where the next line starts that could be one: most output is passed over in one search. */
static const char *find_candidate(const char *bytes, const char *end)
{
	const char *found = memmem(bytes, (size_t)(end - bytes), "\n" MARK, strlen("\n" MARK));

	found = found ? found : memrchr(bytes, '\n', (size_t)(end - bytes));
	return found ? found + 1 : NULL;
}

static void find_artifacts(struct output_filter *filter, const char *bytes, size_t length)
{
	for (const char *end = bytes + length; bytes && bytes < end;) {
		if (filter->is_other) {
			bytes = find_candidate(bytes, end);
			filter->is_other = !bytes;
			continue;
		}

		const char *stop = memchr(bytes, '\n', (size_t)(end - bytes));
		size_t taken = (size_t)((stop ? stop : end) - bytes);

		buf_append(&filter->line, bytes, MIN(taken, (size_t)LINE_MAX_BYTES + 1));
		filter->is_other = filter->line.length > LINE_MAX_BYTES ||
				   strncmp(buf_text(&filter->line), MARK,
					   MIN(filter->line.length, strlen(MARK))) != 0;
		if (filter->is_other)
			buf_truncate(&filter->line, 0);
		else if (stop)
			end_line(filter);
		bytes += taken + (stop && !filter->is_other);
	}
}

void output_filter_write(struct output_filter *filter, enum stream stream, const char *bytes,
			 size_t length)
{
	scoped_buf struct buf masked = { 0 };

	if (stream != STREAM_ERR)
		find_artifacts(filter, bytes, length);
	if (filter->with->run->redactor.forms.count > 0) {
		redaction_feed(&filter->redactions[stream], &filter->with->run->redactor, bytes,
			       length, &masked);
		bytes = masked.data;
		length = masked.length;
	}
	if (length == 0)
		return;
	mentions_feed(&filter->mentions[stream], bytes, length, part_mention, (void *)filter->with);
	filter->keep(filter->context, stream, bytes, length);
}

void output_filter_finish(struct output_filter *filter)
{
	for (enum stream stream = STREAM_OUT; stream <= STREAM_PTY; stream++) {
		scoped_buf struct buf rest = { 0 };

		redaction_finish(&filter->redactions[stream], &filter->with->run->redactor, &rest);
		if (rest.length > 0)
			filter->keep(filter->context, stream, rest.data, rest.length);
		mentions_feed(&filter->mentions[stream], NULL, 0, part_mention,
			      (void *)filter->with);
	}
	end_line(filter);
}

void output_filter_free(struct output_filter *filter)
{
	strv_free(&filter->artifacts);
	buf_free(&filter->line);
	for (size_t i = 0; i < ARRAY_LEN(filter->mentions); i++)
		buf_free(&filter->mentions[i].line);
}
