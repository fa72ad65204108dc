#include "paddock/logview/entry.h"

#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/kinds/kinds.h"
#include "paddock/logview/loggers.h"
#include "paddock/model/event.h"
#include "paddock/profiles/builtin.h"

#include <inttypes.h>

#define NESTED_PATH_BYTES 60

/* For an event with no level that is known. */
static json_object *verb_of(json_object *event)
{
	static const char *const keys[] = { "action", "event", "level", "severity", "type" };
	json_object *verb = NULL;

	for (size_t i = 0; i < ARRAY_LEN(keys) && !verb; i++)
		verb = json_get(event, keys[i], json_type_string);
	return verb;
}

static bool is_unknown(json_object *event)
{
	return !json_get_string(event, "toolName", NULL) &&
	       !(json_get_string(event, "event", NULL) && json_get_string(event, "run", NULL) &&
		 !json_get_string(event, "level", NULL));
}

static bool is_shown(const struct log_field *shown, json_object *value)
{
	for (size_t i = 0; value && i < PART_COUNT; i++)
		if (value == shown[i].value || value == shown[i].nanoseconds)
			return true;
	return false;
}

static bool surrounds(const struct log_field *shown, json_object *value)
{
	for (size_t i = 0; json_object_is_type(value, json_type_object) && i < PART_COUNT; i++)
		if (value == shown[i].member)
			return true;
	return false;
}

static void append_field(struct buf *text, const char *key, json_object *value)
{
	const char *word = json_string(value, "");

	buf_printf(text, "%s%s=%s", text->length ? " " : "", key,
		   *word && !strpbrk(word, " =\"") ? word : json_exact(value, NULL));
}

/* The rest of an object that a shown field is in, under keys with dots. */
static void append_nested(struct buf *text, const char *path, json_object *object,
			  const struct log_field *shown)
{
	json_object_iter field;

	json_object_object_foreachC(object, field) {
		if (is_shown(shown, field.val))
			continue;

		/* Cut short, as every key below repeats it. */
		scoped_free char *key = xasprintf("%.*s.%s", NESTED_PATH_BYTES, path, field.key);
		if (json_object_is_type(field.val, json_type_object))
			append_nested(text, key, field.val, shown);
		else
			append_field(text, key, field.val);
	}
}

/* All that is shown nowhere else, as KEY=VALUE. */
static void append_fields(struct buf *text, json_object *event, const struct log_field *shown)
{
	bool is_journals = journald_wrote(event);
	json_object_iter field;

	json_object_object_foreachC(event, field) {
		/* The journal's cursors and the like would push all else out of view. */
		if (is_shown(shown, field.val) || (is_journals && str_after(field.key, "__")))
			continue;
		if (surrounds(shown, field.val))
			append_nested(text, field.key, field.val, shown);
		else
			append_field(text, field.key, field.val);
	}
}

/* A word such as "critical" or "http" tells more than the level that it counts as. */
static bool says_more(const struct log_field *field)
{
	const char *name = level_names[field->level];

	return json_object_get_string_len(field->value) > (int)strlen("D1") &&
	       strncasecmp(json_object_get_string(field->value), name, strlen(name)) != 0;
}

/* Appends its message, without the newline that many loggers leave on it, and its other fields. */
static void describe_record(json_object *event, struct buf *message, struct buf *fields)
{
	scoped_json json_object *wrapped = event_unwrap(event);
	struct log_field shown[PART_COUNT];

	for (enum log_part part = PART_TIME; part < PART_COUNT; part++)
		shown[part] = event_field(event, part);
	if (!shown[PART_LEVEL].level)
		shown[PART_LEVEL].value = verb_of(event);
	else if (says_more(&shown[PART_LEVEL]))
		shown[PART_LEVEL].value = NULL;
	if (wrapped && shown[PART_MESSAGE].value == json_get(event, "log", json_type_string))
		describe_record(wrapped, message, fields);
	else
		journald_append_text(message, shown[PART_MESSAGE].value);
	while (message->length > 0 && strchr("\r\n", message->data[message->length - 1]))
		buf_truncate(message, message->length - 1);
	append_fields(fields, event, shown);
}

static char *describe_subject(json_object *event, const char *verb)
{
	static const char *const typed[] = { "send", "answer", "unsent" };
	scoped_strv struct strv paths = { 0 };
	json_object *grant = json_get(event, "grant", json_type_object);
	const char *tool = json_get_string(event, "toolName", NULL);

	if (str_eq(verb, "folded"))
		return xasprintf("%s, %" PRId64 " times", tool ? tool : "",
				 json_get_int(event, "count", 0));
	if (str_eq(verb, "publish"))
		return xasprintf("port %d on 127.0.0.1:%d", (int)json_get_int(event, "port", 0),
				 (int)json_get_int(event, "hostPort", 0));
	if (grant)
		return xasprintf("%s (%s, %s)", json_get_string(grant, "match", ""),
				 json_get_string(grant, "id", ""),
				 json_get_string(grant, "scope", ""));
	if (tool || str_eq(verb, "run.start"))
		return event_summary(event);
	if (json_get_string(event, "text", NULL) && STR_INDEX(typed, verb) >= 0)
		return xstrdup(json_get_string(event, "text", ""));
	if (json_get_strv(event, "paths", &paths))
		return strv_join(&paths, ", ");
	return xstrdup(json_get_string(event, "limit", json_get_string(event, "path", "")));
}

static char *describe_end(json_object *event, const char *reason)
{
	char duration[UNIT_TEXT_SIZE], peak[UNIT_TEXT_SIZE];
	scoped_strv struct strv risky = { 0 };
	bool plain = str_eq(reason, "exit");

	json_get_strv(event, "riskyChanges", &risky);

	scoped_free char *list = strv_join(&risky, ", ");
	int64_t bytes = json_get_int(event, "memoryPeak", -1);
	return xasprintf("%s%sexit %d after %s%s%s%s%s", plain ? "" : reason, plain ? "" : ", ",
			 (int)json_get_int(event, "exitCode", 0),
			 duration_format(json_get_int(event, "durationMs", 0), duration),
			 bytes < 0 ? "" : ", peak ", bytes < 0 ? "" : size_format(bytes, peak),
			 *list ? "; risky changes: " : "", list);
}

static char *describe_traffic(json_object *event)
{
	char sent[UNIT_TEXT_SIZE], received[UNIT_TEXT_SIZE];

	return xasprintf("sent %s, received %s",
			 size_format(json_get_int(event, "bytesSent", 0), sent),
			 size_format(json_get_int(event, "bytesReceived", 0), received));
}

static char *describe_output(const char *output, bool has_failed)
{
	const char *start = builtin_unwrap_output(output);

	return xasprintf("%s%.*s", has_failed ? "failed: " : "",
			 (int)utf8_whole_length(start, MIN(strcspn(start, "\n"), (size_t)200)),
			 start);
}

static char *describe_outcome(json_object *event)
{
	const char *end = json_get_string(event, "endReason", NULL);
	const char *reason = json_get_string(event, "reason", "");
	const char *words = json_get_string(event, "words", NULL);
	const char *output = json_get_string(event, "output", NULL);
	char duration[UNIT_TEXT_SIZE];

	if (str_eq(json_get_string(event, "isolation", ""), "none"))
		return xstrdup("UNSANDBOXED");
	if (end && !json_get(event, "exitCode", json_type_int))
		return xasprintf("%s after %s", str_eq(end, "exit") ? "ended" : end,
				 duration_format(json_get_int(event, "durationMs", 0), duration));
	if (output)
		return describe_output(output, json_get_bool(event, "failed"));
	if (end)
		return describe_end(event, end);
	if (str_eq(json_get_string(event, "event", ""), "exec.end"))
		return xasprintf("exit %d after %s", (int)json_get_int(event, "exitCode", 0),
				 duration_format(json_get_int(event, "durationMs", 0), duration));
	if (!*reason && json_get(event, "bytesSent", json_type_int))
		return describe_traffic(event);
	if (words)
		return xasprintf("its words: \"%s\"", words);
	if (!str_eq(json_get_string(event, "by", ""), "human"))
		return xstrdup(*reason ? reason : json_get_string(event, "rule", ""));
	if (*reason && !str_eq(reason, REASON_NONE_GIVEN))
		return xasprintf("by you: %s", reason);
	return xstrdup(event_is_blocked(event) ? "denied by you" : "by you");
}

static enum entry_tone tone_of(json_object *event, const char *verb, enum level level)
{
	static const char *const bad[] = { "deny", "limit", "exec.end", "hook.silent" };
	static const char *const waiting[] = { "request", "pause" };

	if (level >= LEVEL_ERROR || STR_INDEX(bad, verb) >= 0 || json_get_int(event, "exitCode", 0))
		return TONE_BAD;
	if (level == LEVEL_WARN || STR_INDEX(waiting, verb) >= 0)
		return TONE_WAITING;
	if (str_eq(json_get_string(event, "by", ""), "human"))
		return TONE_GOOD;
	if (str_after(verb, "run.") || str_after(verb, "host.") || str_eq(verb, "prompt"))
		return TONE_NOTABLE;
	return TONE_ROUTINE;
}

static const char *verb_word(json_object *event, enum level level)
{
	if (event_is_blocked(event))
		return "deny";
	return level ? level_names[level] : json_string(verb_of(event), "");
}

struct log_entry log_entry_words(json_object *event)
{
	bool is_record = is_unknown(event);
	struct log_entry entry = { .verb = verb_word(event,
						     is_record ? event_level(event) : LEVEL_NONE) };

	if (is_record) {
		struct buf message = { 0 }, fields = { 0 };

		describe_record(event, &message, &fields);

		bool has_message = message.length > 0;
		entry.subject = buf_take(has_message ? &message : &fields);
		entry.outcome = buf_take(has_message ? &fields : &message);
		return entry;
	}
	entry.subject = describe_subject(event, entry.verb);
	entry.outcome = describe_outcome(event);
	return entry;
}

struct log_entry log_entry_of(json_object *event)
{
	struct log_entry entry = log_entry_words(event);
	const char *run = json_get_string(event, "run", ""), *verb = entry.verb;
	bool is_record = is_unknown(event);

	entry.at_ms = event_time(event);
	entry.tone = tone_of(event, verb,
			     is_record ? level_parse(SCALE_WORDS, verb, strlen(verb)) : LEVEL_NONE);
	entry.run = entry.kind = "";
	if (is_record)
		return entry;
	if (str_eq(verb, "exec.end"))
		entry.verb = "failed";
	else if (str_eq(verb, "hook.silent"))
		entry.verb = "no hook";
	entry.run = run_id_is_valid(run) ? run_short_id(run) : run;
	entry.kind = json_get_string(event, "kind",
				     json_get_string(event, "toolName", NULL) ? "tool" : "");
	return entry;
}

void log_entry_free(struct log_entry *entry)
{
	free(TAKE(entry->subject));
	free(TAKE(entry->outcome));
}
