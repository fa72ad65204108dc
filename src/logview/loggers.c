#include "paddock/logview/loggers.h"

#include "paddock/base/clock.h"

#include <ctype.h>
#include <time.h>

#define WORD_MAX_BYTES 16
/* Seconds below the first are more likely a duration; those past the second are finer units. */
#define EPOCH_LEAST_SECONDS INT64_C(100000000)
#define EPOCH_MOST_SECONDS INT64_C(100000000000)
#define STAMP_MAX_BYTES 80
#define PATH_MAX_KEYS 3
#define JOURNALD_TIME "__REALTIME_TIMESTAMP"

const char *const level_names[LEVEL_COUNT] = { "",	 "trace", "debug", "info",
					       "notice", "warn",  "error", "fatal" };

/* Each spelling has a space on both sides. */
static const char *const spellings[SCALE_COUNT][LEVEL_COUNT] = {
	[SCALE_WORDS] = { [LEVEL_TRACE] = " trace silly finer finest ",
			  [LEVEL_DEBUG] = " debug verbose http fine ",
			  [LEVEL_INFO] = " info information informational success ",
			  [LEVEL_NOTICE] = " notice ",
			  [LEVEL_WARN] = " warn warning ",
			  [LEVEL_ERROR] = " error err exception severe ",
			  [LEVEL_FATAL] =
				  " fatal critical crit alert emergency emerg panic dpanic " },
	/* In the order: none, trace, debug, info, notice, warn, error, fatal. */
	[SCALE_SYSLOG] = { "", "", " 7 ", " 6 ", " 5 ", " 4 ", " 3 ", " 2 1 0 " },
	[SCALE_PINO] = { "", " 10 ", " 20 ", " 30 ", "", " 40 ", " 50 ", " 60 " },
	[SCALE_PYTHON] = { "", "", " 10 ", " 20 ", "", " 30 ", " 40 ", " 50 " },
	[SCALE_OTEL] = { "", " 1 2 3 4 ", " 5 6 7 8 ", " 9 10 11 12 ", "", " 13 14 15 16 ",
			 " 17 18 19 20 ", " 21 22 23 24 " },
	[SCALE_GOOGLE] = { "", "", " 100 ", " 200 ", " 300 ", " 400 ", " 500 ", " 600 700 800 " },
	[SCALE_MONGO] = { "", "", " d d1 d2 d3 d4 d5 ", " i ", "", " w ", " e ", " f " },
	[SCALE_SERILOG] = { [LEVEL_TRACE] = " verbose " },
};

static enum level look_up(enum level_scale scale, const char *text, size_t length)
{
	char word[WORD_MAX_BYTES + sizeof("  ")] = " ";

	if (length > WORD_MAX_BYTES)
		return LEVEL_NONE;
	for (size_t i = 0; i < length; i++) {
		if (text[i] <= ' ')
			return LEVEL_NONE;
		word[i + 1] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' :
									text[i]);
	}
	word[length + 1] = ' ';
	for (enum level level = LEVEL_TRACE; level < LEVEL_COUNT; level++)
		if (spellings[scale][level] && strstr(spellings[scale][level], word))
			return level;
	return LEVEL_NONE;
}

enum level level_parse(enum level_scale scale, const char *text, size_t length)
{
	enum level level = scale == SCALE_WORDS ? LEVEL_NONE : look_up(scale, text, length);

	/* The steps between two words: slog's INFO+2, and OpenTelemetry's INFO2. */
	while (length > 0 && (isdigit((unsigned char)text[length - 1]) || text[length - 1] == '+' ||
			      text[length - 1] == '-'))
		length--;
	return level ? level : look_up(SCALE_WORDS, text, length);
}

/* What a time leaves unsaid. Usually its zone is UTC, and its size tells a number's unit. */
enum stamp_form { STAMP_USUAL, STAMP_LOCAL, STAMP_MICROSECONDS, STAMP_NANOSECONDS };

static int64_t from_whole(int64_t value, enum stamp_form form)
{
	if (form == STAMP_MICROSECONDS || form == STAMP_NANOSECONDS)
		return MAX(value, 0) / (form == STAMP_MICROSECONDS ? 1000 : 1000000);
	if (value < EPOCH_MOST_SECONDS)
		return value < EPOCH_LEAST_SECONDS ? 0 : value * 1000;
	while (value >= EPOCH_MOST_SECONDS * 1000)
		value /= 1000;
	return value;
}

static int64_t from_number(json_object *value, enum stamp_form form)
{
	double number = json_object_get_double(value);

	if (!(number > 0 && number < (double)INT64_MAX))
		return 0;
	/* A double holds the thousandths only nearly. */
	if (number >= (double)EPOCH_LEAST_SECONDS && number < (double)EPOCH_MOST_SECONDS &&
	    form <= STAMP_LOCAL)
		return (int64_t)(number * 1000 + 0.0005);
	return from_whole(json_object_get_int64(value), form);
}

/* Those of web servers and of mail. */
static int64_t from_month_name(const char *text)
{
	static const char *const layouts[] = { "%d/%b/%Y:%T %z", "%a, %d %b %Y %T %z",
					       "%a, %d %b %Y %T GMT" };

	for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
		struct tm parts = { 0 };
		const char *rest = strptime(text, layouts[i], &parts);
		int64_t offset = parts.tm_gmtoff;

		if (rest && !*rest)
			return (timegm(&parts) - offset) * 1000;
	}
	return 0;
}

/* As older releases of structlog write it: 2026-12-25 12:00.59. */
static bool has_dot_for_colon(const char *text)
{
	return strlen(text) == strlen("2026-12-25 12:00.59") && text[strlen(text) - 3] == '.';
}

/* With such a dot, slashes after the year, or a zone's name after the offset or in its place. */
static int64_t from_near_iso(const char *text, bool (*parse)(const char *, int64_t *))
{
	char plain[STAMP_MAX_BYTES];
	int64_t at_ms;

	str_copy(plain, sizeof(plain), text);
	plain[strcspn(plain, "[")] = '\0';
	if (strspn(plain, "0123456789") != strlen("2026"))
		return 0;
	for (char *slash = plain; (slash = strchr(slash, '/'));)
		*slash = '-';
	if (has_dot_for_colon(plain))
		plain[strlen(plain) - 3] = ':';
	if (str_ends_in(plain, " UTC") || str_ends_in(plain, " GMT")) {
		*strrchr(plain, ' ') = '\0';
		parse = time_parse;
	}
	return parse(plain, &at_ms) ? at_ms : 0;
}

/* In milliseconds since the epoch; 0 if it is no time. */
static int64_t stamp_read(json_object *value, enum stamp_form form)
{
	bool (*parse)(const char *, int64_t *) = form == STAMP_LOCAL ? time_parse_local :
								       time_parse;
	const char *text = json_string(value, "");
	int64_t at_ms;

	if (!text[strspn(text, "0123456789.")])
		return from_number(value, form);
	if (!has_dot_for_colon(text) && parse(text, &at_ms))
		return at_ms;
	at_ms = from_near_iso(text, parse);
	return at_ms ? at_ms : from_month_name(text);
}

/*
 * A row names a field and not a logger, since most loggers can be told to use another's names. Of
 * each part's rows, the first that makes sense of an event counts.
 */
struct place {
	const char *path[PATH_MAX_KEYS];
	const char *beside;  /* a key that the event must have too */
	const char *without; /* one that it must lack */
	enum stamp_form form;
	const char *nanoseconds; /* the key of those, next to the seconds */
	enum level_scale scale;
	enum level implied; /* by the key's being there */
};

static const struct place times[] = {
	{ .path = { "ts" } },	      /* Paddock, zap, Caddy */
	{ .path = { "timestamp" } },  /* winston, structlog, GELF, tracing, Google */
	{ .path = { "time" } },	      /* pino, bunyan, zerolog, slog, logrus, Docker */
	{ .path = { "@timestamp" } }, /* ECS, Logstash */
	{ .path = { "datetime" } },   /* Monolog */
	{ .path = { "date" } },
	{ .path = { "created_at" } },
	{ .path = { "createdAt" } },
	{ .path = { "t" } },
	{ .path = { JOURNALD_TIME }, .form = STAMP_MICROSECONDS },
	{ .path = { "@t" } },				/* CLEF */
	{ .path = { "Timestamp" } },			/* Serilog, .NET */
	{ .path = { "T" }, .beside = "M" },		/* zap in development */
	{ .path = { "created" }, .beside = "message" }, /* Python */
	{ .path = { "asctime" }, .form = STAMP_LOCAL },
	{ .path = { "record", "time", "timestamp" } }, /* loguru */
	{ .path = { "t", "$date" } },		       /* MongoDB */
	{ .path = { "timeMillis" } },		       /* Log4j */
	{ .path = { "instant", "epochSecond" }, .nanoseconds = "nanoOfSecond" },
	{ .path = { "timestamp", "seconds" }, .nanoseconds = "nanos" }, /* Google */
	{ .path = { "timestampSeconds" }, .nanoseconds = "timestampNanos" },
	{ .path = { "timeUnixNano" }, .form = STAMP_NANOSECONDS }, /* OpenTelemetry */
	{ .path = { "observedTimeUnixNano" }, .form = STAMP_NANOSECONDS },
	{ .path = { "time_iso8601" } }, /* nginx */
	{ .path = { "time_local" } },
};

/* line_level() counts on the first two being first. */
static const struct place levels[] = {
	{ .path = { "level" } },
	{ .path = { "level" }, .beside = "time", .scale = SCALE_PINO }, /* and bunyan */
	{ .path = { "levelname" } },					/* Python */
	{ .path = { "levelno" }, .scale = SCALE_PYTHON },
	{ .path = { "level_name" } }, /* Monolog */
	{ .path = { "level" }, .beside = "msg", .scale = SCALE_PINO },
	{ .path = { "level" }, .beside = "short_message", .scale = SCALE_SYSLOG }, /* GELF */
	{ .path = { "PRIORITY" }, .scale = SCALE_SYSLOG },			   /* journald */
	{ .path = { "severity" }, .scale = SCALE_GOOGLE },
	{ .path = { "log.level" } }, /* ECS */
	{ .path = { "log", "level" } },
	{ .path = { "@level" } },
	{ .path = { "record", "level", "name" } }, /* loguru */
	{ .path = { "severityNumber" }, .scale = SCALE_OTEL },
	{ .path = { "severityText" } },
	{ .path = { "severity_number" }, .scale = SCALE_OTEL },
	{ .path = { "severity_text" } },
	{ .path = { "s" }, .beside = "ctx", .scale = SCALE_MONGO },
	{ .path = { "L" }, .beside = "M" }, /* zap in development */
	{ .path = { "LogLevel" } },	    /* .NET */
	{ .path = { "Level" }, .scale = SCALE_SERILOG },
	{ .path = { "@l" }, .scale = SCALE_SERILOG }, /* CLEF */
	{ .path = { "@t" }, .without = "@l", .implied = LEVEL_INFO },
};

static const struct place messages[] = {
	{ .path = { "message" } },
	{ .path = { "msg" } },
	{ .path = { "record", "message" } }, /* loguru */
	{ .path = { "text" } },
	{ .path = { "MESSAGE" } },	     /* journald */
	{ .path = { "short_message" } },     /* GELF */
	{ .path = { "fields", "message" } }, /* tracing */
	{ .path = { "textPayload" } },	     /* Google */
	{ .path = { "jsonPayload", "message" } },
	{ .path = { "jsonPayload", "msg" } },
	{ .path = { "@m" } }, /* CLEF */
	{ .path = { "@mt" } },
	{ .path = { "RenderedMessage" } }, /* Serilog */
	{ .path = { "MessageTemplate" } },
	{ .path = { "Message" } }, /* .NET */
	{ .path = { "@message" } },
	{ .path = { "M" }, .beside = "L" },	    /* zap in development */
	{ .path = { "log" } },			    /* Docker */
	{ .path = { "event" }, .beside = "level" }, /* structlog */
	{ .path = { "body" } },			    /* OpenTelemetry */
	{ .path = { "body", "stringValue" } },
};

static const struct {
	const struct place *rows;
	size_t count;
} places[PART_COUNT] = {
	[PART_TIME] = { times, ARRAY_LEN(times) },
	[PART_LEVEL] = { levels, ARRAY_LEN(levels) },
	[PART_MESSAGE] = { messages, ARRAY_LEN(messages) },
};

static uint64_t initial_of(const char *key)
{
	return UINT64_C(1) << (*key & 63);
}

/* Most rows are ruled out by this alone, which is much cheaper than a look-up for each. */
static uint64_t initials_of(json_object *event)
{
	json_object_iter member;
	uint64_t initials = 0;

	if (!json_object_is_type(event, json_type_object))
		return 0;
	json_object_object_foreachC(event, member)
		initials |= initial_of(member.key);
	return initials;
}

/* Says whether the field's value is one that such a part can have. */
static bool make_sense(json_object *event, enum log_part part, const struct place *place,
		       struct log_field *field)
{
	bool is_text = json_object_is_type(field->value, json_type_string);

	if (part == PART_MESSAGE)
		return is_text || (json_object_is_type(field->value, json_type_array) &&
				   journald_wrote(event));
	if (part == PART_TIME) {
		field->at_ms = stamp_read(field->value, place->form);
		if (field->at_ms && field->nanoseconds)
			field->at_ms += CLAMP(json_object_get_int64(field->nanoseconds) / 1000000,
					      0, 999);
		return field->at_ms != 0;
	}
	if (place->implied) {
		*field = (struct log_field){ .level = place->implied };
	} else if (is_text || json_object_is_type(field->value, json_type_int)) {
		const char *word = json_object_get_string(field->value);

		field->level = level_parse(place->scale, word, strlen(word));
	}
	return field->level != LEVEL_NONE;
}

static bool read_place(json_object *event, const struct place *place, struct log_field *field)
{
	json_object *around = event;

	*field = (struct log_field){ .member = json_member(event, place->path[0]) };
	field->value = field->member;
	for (size_t i = 1; i < PATH_MAX_KEYS && place->path[i]; i++) {
		around = field->value;
		field->value = json_member(around, place->path[i]);
	}
	if (!field->value ||
	    (place->beside && !json_object_object_get_ex(event, place->beside, NULL)) ||
	    (place->without && json_member(event, place->without)))
		return false;
	if (place->nanoseconds)
		field->nanoseconds = json_member(around, place->nanoseconds);
	return true;
}

static const struct place *find(json_object *event, enum log_part part, struct log_field *field)
{
	uint64_t initials = initials_of(event);

	for (size_t i = 0; i < places[part].count; i++) {
		const struct place *place = &places[part].rows[i];

		if ((initials & initial_of(place->path[0])) && read_place(event, place, field) &&
		    make_sense(event, part, place, field))
			return place;
	}
	*field = (struct log_field){ 0 };
	return NULL;
}

struct log_field event_field(json_object *event, enum log_part part)
{
	struct log_field field;

	find(event, part, &field);
	return field;
}

int64_t event_time(json_object *event)
{
	return event_field(event, PART_TIME).at_ms;
}

void event_settle_time(json_object *event)
{
	struct log_field field;
	const struct place *place = find(event, PART_TIME, &field);

	if (!place || field.at_ms < 0)
		return;
	if (field.value == field.member && place->form == STAMP_USUAL && !place->nanoseconds)
		json_set_time(event, place->path[0], field.at_ms);
	else if (!json_member(event, "ts"))
		json_set_time(event, "ts", field.at_ms);
}

json_object *event_unwrap(json_object *event)
{
	const char *line = json_get_string(event, "log", "");

	return *line == '{' ? json_parse(line, strlen(line), IGNORED) : NULL;
}

enum level event_level(json_object *event)
{
	enum level level = event_field(event, PART_LEVEL).level;
	scoped_json json_object *wrapped = level ? NULL : event_unwrap(event);

	return wrapped ? event_field(wrapped, PART_LEVEL).level : level;
}

enum level line_level(const char *line, const char *end)
{
	static const struct json_name name = { "level", 5, .rare = 2 };
	static const char after_number[] = ",\"time\":";
	const char *value = json_peek_member(line, end, &name);

	if (!value || json_may_have_name(value, end, &name))
		return LEVEL_NONE;

	const char *stop = *value == '"' ? memchr(value + 1, '"', (size_t)(end - value - 1)) : NULL;
	if (stop)
		return level_parse(SCALE_WORDS, value + 1, (size_t)(stop - value - 1));
	if ((size_t)(end - value) < 2 + strlen(after_number) ||
	    memcmp(value + 2, after_number, strlen(after_number)) != 0)
		return LEVEL_NONE;
	return level_parse(SCALE_PINO, value, 2);
}

bool journald_wrote(json_object *event)
{
	if (!json_object_object_get_ex(event, JOURNALD_TIME, NULL))
		return false;

	/* As journald_may_have_written() has it, or a search would depend on its needle. */
	struct json_object_iterator first = json_object_iter_begin(event);
	return *json_object_iter_peek_name(&first) < 'a';
}

void journald_append_text(struct buf *out, json_object *value)
{
	json_object *item;

	if (!json_object_is_type(value, json_type_array)) {
		buf_puts(out, value ? json_object_get_string(value) : "");
		return;
	}
	json_each(item, value) {
		if (json_object_is_type(item, json_type_int)) {
			char byte = (char)json_object_get_int(item);

			/* A NUL would hide the rest from whatever shows it. */
			buf_putc(out, (char)(byte ? byte : ' '));
			continue;
		}
		buf_puts(out, item_at > 0 ? " " : "");
		journald_append_text(out, item);
	}
}
