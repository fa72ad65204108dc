#include "paddock/base/units.h"

#include "paddock/base/mem.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

/* Far above any real limit, and low enough that sums and changes of unit cannot overflow. */
#define VALUE_MAX 1e15

struct unit {
	const char *spellings;
	int64_t scale;
};

static const struct unit size_units[] = {
	{ "b", 1 },	     { "k kb kib", KIB },	 { "m mb mib", MIB },
	{ "g gb gib", GIB }, { "t tb tib", 1024 * GIB }, { NULL, 1 },
};

static const struct unit time_units[] = {
	{ "ms", 1 },	 { "s sec", SECOND_MS }, { "m min", MINUTE_MS }, { "h hr", HOUR_MS },
	{ "d", DAY_MS }, { "w", 7 * DAY_MS },	 { NULL, SECOND_MS },
};

/* Not strtod, which follows the locale and takes signs, exponents, hex and "inf". */
static bool read_decimal(const char **text, double *value)
{
	const char *at = *text + strspn(*text, " ");
	bool any = false;

	for (*value = 0; isdigit((unsigned char)*at); at++, any = true)
		*value = *value * 10 + (*at - '0');
	if (*at == '.') {
		double scale = 1;

		for (at++; isdigit((unsigned char)*at); at++, any = true)
			*value += (*at - '0') * (scale /= 10);
	}
	*text = at + strspn(at, " ");
	return any;
}

/* The scale of the unit at `*text`, or 0. The table's last row is for a number with no unit. */
static int64_t read_unit(const char **text, const struct unit *unit)
{
	const char *word = *text;
	size_t length = 0;

	while (isalpha((unsigned char)word[length]))
		length++;
	*text += length;
	for (; unit->spellings; unit++) {
		for (const char *at = unit->spellings; *at; at += strspn(at, " ")) {
			size_t span = strcspn(at, " ");

			if (span == length && strncasecmp(at, word, length) == 0)
				return unit->scale;
			at += span;
		}
	}
	return length == 0 && **text == '\0' ? unit->scale : 0;
}

static bool read_quantity(const char **text, const struct unit *units, double *value)
{
	if (!read_decimal(text, value))
		return false;

	int64_t scale = read_unit(text, units);
	*value *= (double)scale;
	*text += strspn(*text, " ");
	return scale != 0;
}

static int store(const char *text, double value, int64_t *result, struct error *err)
{
	if (value > VALUE_MAX)
		return error_set(err, "\"%s\" is too large", text);
	*result = (int64_t)(value * 2 + 1) / 2;
	return 0;
}

int size_parse(const char *text, int64_t *bytes, struct error *err)
{
	const char *at = text;
	double value;

	if (!read_quantity(&at, size_units, &value) || *at)
		return error_set(err, "\"%s\" is not a size; write one like 512M or 4G", text);
	return store(text, value, bytes, err);
}

int duration_parse(const char *text, int64_t *ms, struct error *err)
{
	const char *at = text;
	double total = 0;

	do {
		double value;

		if (!read_quantity(&at, time_units, &value))
			return error_set(err,
					 "\"%s\" is not a duration; write one like 90s, 10m or 2h",
					 text);
		total += value;
	} while (*at);
	return store(text, total, ms, err);
}

int milli_parse(const char *text, int64_t *thousandths, struct error *err)
{
	const char *at = text;
	double value;

	if (!read_decimal(&at, &value) || *at)
		return error_set(err, "\"%s\" is not a number; write one like 2 or 0.5", text);
	return store(text, value * 1000, thousandths, err);
}

int count_parse(const char *text, int64_t *count, struct error *err)
{
	const char *at = text;
	double value;

	if (strchr(text, '.') || !read_decimal(&at, &value) || *at)
		return error_set(err, "\"%s\" is not a whole number", text);
	return store(text, value, count, err);
}

const char *size_format(int64_t bytes, char text[UNIT_TEXT_SIZE])
{
	static const char letters[] = "BKMGTPE";
	double value = (double)MAX(bytes, 0);
	size_t unit = 0;

	while (value >= 999.5) {
		value /= 1024;
		unit++;
	}

	int tenths = (int)(value * 20 + 1) / 2;
	if (tenths < 100 && tenths % 10 != 0)
		snprintf(text, UNIT_TEXT_SIZE, "%d.%d%c", tenths / 10, tenths % 10, letters[unit]);
	else
		snprintf(text, UNIT_TEXT_SIZE, "%d%c", (int)(value * 2 + 1) / 2, letters[unit]);
	return text;
}

const char *duration_format(int64_t ms, char text[UNIT_TEXT_SIZE])
{
	static const struct {
		int64_t size;
		char letter;
	} steps[] = { { DAY_MS, 'd' }, { HOUR_MS, 'h' }, { MINUTE_MS, 'm' }, { SECOND_MS, 's' } };

	ms = MAX(ms, 0);
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		if (ms < steps[i].size)
			continue;

		int used = snprintf(text, UNIT_TEXT_SIZE, "%" PRId64 "%c", ms / steps[i].size,
				    steps[i].letter);
		if (i + 1 < ARRAY_LEN(steps) && ms % steps[i].size >= steps[i + 1].size)
			snprintf(text + used, UNIT_TEXT_SIZE - (size_t)used, "%02d%c",
				 (int)(ms % steps[i].size / steps[i + 1].size),
				 steps[i + 1].letter);
		return text;
	}
	snprintf(text, UNIT_TEXT_SIZE, "%d%s", (int)ms, ms ? "ms" : "s");
	return text;
}

const char *countdown_format(int64_t ms, char text[UNIT_TEXT_SIZE])
{
	int64_t seconds = (MAX(ms, 0) + 999) / 1000;
	int minutes = (int)(seconds / 60 % 60);

	if (seconds >= 3600)
		snprintf(text, UNIT_TEXT_SIZE, "%" PRId64 ":%02d:%02d", seconds / 3600, minutes,
			 (int)(seconds % 60));
	else
		snprintf(text, UNIT_TEXT_SIZE, "%d:%02d", minutes, (int)(seconds % 60));
	return text;
}
