#include "paddock/base/clock.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "paddock/base/mem.h"

static int64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_wall_ms(void)
{
	return read_clock(CLOCK_REALTIME);
}

int64_t clock_awake_ms(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_boot_ms(void)
{
	return read_clock(CLOCK_BOOTTIME);
}

const char *time_format(int64_t wall_ms, char text[TIME_TEXT_SIZE])
{
	time_t seconds = wall_ms < 0 ? 0 : wall_ms / 1000;
	struct tm parts = { 0 };

	gmtime_r(&seconds, &parts);
	size_t used = strftime(text, TIME_TEXT_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
	snprintf(text + used, TIME_TEXT_SIZE - used, ".%03dZ",
		 wall_ms < 0 ? 0 : (int)(wall_ms % 1000));
	return text;
}

const char *time_format_local(int64_t wall_ms, const char *format, char text[TIME_TEXT_SIZE])
{
	time_t seconds = wall_ms / 1000;
	struct tm parts = { 0 };

	localtime_r(&seconds, &parts);
	if (strftime(text, TIME_TEXT_SIZE, format, &parts) == 0)
		text[0] = '\0';
	return text;
}

static const char *parse_fraction(const char *text, int *ms)
{
	if (*text != '.' && *text != ',')
		return text;
	text++;
	for (int scale = 100; isdigit((unsigned char)*text); scale /= 10)
		*ms += (*text++ - '0') * scale;
	return text;
}

static bool parse_time(const char *text, bool is_local, int64_t *wall_ms)
{
	struct tm parts = { .tm_isdst = -1 };
	struct tm zone = { 0 };
	int ms = 0;

	text = strptime(text, "%Y-%m-%d", &parts);
	if (text && (*text == 'T' || *text == 't' || *text == ' ')) {
		text = strptime(text + 1, "%H:%M", &parts);
		if (text && *text == ':')
			text = strptime(text + 1, "%S", &parts);
		if (text)
			text = parse_fraction(text, &ms);
		if (text && *text) {
			text = strptime(text, "%z", &zone);
			is_local = false;
		}
	}
	if (!text || *text)
		return false;
	*wall_ms = ((int64_t)(is_local ? mktime : timegm)(&parts) - zone.tm_gmtoff) * 1000 + ms;
	return true;
}

/* A log's next time is mostly in the same minute, and libc takes long over a date. */
static bool parse_in_known_minute(const char *text, int64_t *wall_ms)
{
	static char minute[sizeof("2026-12-25T12:00:")];
	static int64_t minute_ms;
	const size_t length = sizeof(minute) - 1;
	int ms = 0;

	if (strnlen(text, length + 2) < length + 2 || text[length - 1] != ':' ||
	    text[length] < '0' || text[length] > '5' || !isdigit((unsigned char)text[length + 1]) ||
	    !str_eq(parse_fraction(text + length + 2, &ms), "Z"))
		return false;
	ms += ((text[length] - '0') * 10 + text[length + 1] - '0') * 1000;
	if (memcmp(text, minute, length) != 0) {
		if (text[length - 4] != ':' || !parse_time(text, false, wall_ms))
			return false;
		memcpy(minute, text, length);
		minute_ms = *wall_ms - ms;
	}
	*wall_ms = minute_ms + ms;
	return true;
}

bool time_parse(const char *text, int64_t *wall_ms)
{
	return parse_in_known_minute(text, wall_ms) || parse_time(text, false, wall_ms);
}

bool time_parse_local(const char *text, int64_t *wall_ms)
{
	return parse_time(text, true, wall_ms);
}
