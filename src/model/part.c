#include "paddock/model/part.h"

#include "paddock/base/clock.h"
#include "paddock/base/text.h"

void part_notice(const struct part_context *with, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *text = xvasprintf(format, args);
	va_end(args);
	with->news->notice(with->keeper, text);
}

void part_report(const struct part_context *with)
{
	with->news->changed(with->keeper, true);
}

void part_report_soon(const struct part_context *with)
{
	with->news->changed(with->keeper, false);
}

void part_done(const struct part_context *with)
{
	with->news->done(with->keeper);
}

void part_stop(const struct part_context *with, enum end_reason reason)
{
	with->news->stop(with->keeper, reason);
}

void part_pause(const struct part_context *with, bool paused)
{
	with->news->pause(with->keeper, paused);
}

char *part_take_notes(const struct part_context *with)
{
	return with->news->take_notes(with->keeper);
}

void part_mention(void *context, const char *path, bool writes)
{
	const struct part_context *with = context;

	if (with->news->mention)
		with->news->mention(with->keeper, path, writes);
}

int64_t part_elapsed_ms(const struct part_context *with)
{
	return clock_awake_ms() - with->started_ms;
}

char *part_first_line(const struct part_context *with, const char *text, size_t most)
{
	scoped_json json_object *masked = json_object_new_string(text);

	redact_json(&with->run->redactor, masked);
	text = json_object_get_string(masked);
	return xstrndup(text, utf8_whole_length(text, MIN(strcspn(text, "\n"), most)));
}

void part_show_activity(const struct part_context *with, const char *activity)
{
	scoped_free char *line = part_first_line(with, activity, ACTIVITY_SIZE - 1);

	str_copy(with->run->status.activity, ACTIVITY_SIZE, line);
	part_report_soon(with);
}
