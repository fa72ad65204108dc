#include "paddock/logview/entry.h"

#include "paddock/base/text.h"
#include "paddock/base/units.h"
#include "paddock/logview/stamp.h"
#include "paddock/model/event.h"

#include <inttypes.h>

static const char *first_key(json_object *event, const char *const *keys)
{
	while (*keys && !json_get_string(event, *keys, NULL))
		keys++;
	return *keys;
}

static const char *verb_key(json_object *event)
{
	return first_key(event,
			 (const char *[]){ "action", "event", "level", "severity", "type", NULL });
}

static const char *message_key(json_object *event)
{
	return first_key(event, (const char *[]){ "message", "msg", "text", NULL });
}

static bool is_unknown(json_object *event)
{
	return !json_get_string(event, "toolName", NULL) &&
	       !(json_get_string(event, "event", NULL) && json_get_string(event, "run", NULL));
}

/* All that is shown nowhere else, as KEY=VALUE. */
static char *describe_fields(json_object *event)
{
	const char *const shown[] = { event_time_key(event), verb_key(event), message_key(event) };
	struct buf text = { 0 };
	json_object_iter field;

	json_object_object_foreachC(event, field) {
		const char *word = json_get_string(event, field.key, "");

		if (STR_INDEX(shown, field.key) < 0)
			buf_printf(&text, "%s%s=%s", text.length ? " " : "", field.key,
				   *word && !strpbrk(word, " =\"") ? word :
								     json_exact(field.val, NULL));
	}
	return buf_take(&text);
}

static char *describe_subject(json_object *event, const char *verb)
{
	scoped_strv struct strv paths = { 0 };
	json_object *input = NULL;
	json_object *grant = json_get(event, "grant", json_type_object);
	const char *tool = json_get_string(event, "toolName", NULL);

	json_object_object_get_ex(event, "input", &input);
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
		return request_summary(tool ? tool : "", input);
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
	const char *unwrapped = str_after(output, "<untrusted_context>\n"); /* by Gemini CLI */
	const char *start = unwrapped ? unwrapped : output;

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

	if (str_eq(json_get_string(event, "isolation", ""), "none"))
		return xstrdup("UNSANDBOXED");
	if (end && !json_get(event, "exitCode", json_type_int))
		return xasprintf("%s after %s", str_eq(end, "exit") ? "ended" : end,
				 duration_format(json_get_int(event, "durationMs", 0),
						 (char[UNIT_TEXT_SIZE]){ 0 }));
	if (output)
		return describe_output(output, json_get_bool(event, "failed"));
	if (end)
		return describe_end(event, end);
	if (str_eq(json_get_string(event, "event", ""), "exec.end"))
		return xasprintf("exit %d after %s", (int)json_get_int(event, "exitCode", 0),
				 duration_format(json_get_int(event, "durationMs", 0),
						 (char[UNIT_TEXT_SIZE]){ 0 }));
	if (!*reason && json_get(event, "bytesSent", json_type_int))
		return describe_traffic(event);
	if (words)
		return xasprintf("its words: \"%s\"", words);
	if (str_eq(json_get_string(event, "by", ""), "human"))
		return *reason && !str_eq(reason, REASON_NONE_GIVEN) ?
			       xasprintf("by you: %s", reason) :
			       xstrdup(event_is_blocked(event) ? "denied by you" : "by you");
	return xstrdup(*reason ? reason : json_get_string(event, "rule", ""));
}

static enum entry_tone tone_of(json_object *event, const char *verb)
{
	static const char *const bad[] = { "deny",  "limit", "exec.end", "hook.silent",
					   "error", "fatal", "critical" };
	static const char *const waiting[] = { "request", "pause", "warn", "warning" };

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		if (strcasecmp(verb, bad[i]) == 0 || json_get_int(event, "exitCode", 0))
			return TONE_BAD;
	for (size_t i = 0; i < ARRAY_LEN(waiting); i++)
		if (strcasecmp(verb, waiting[i]) == 0)
			return TONE_WAITING;
	if (str_eq(json_get_string(event, "by", ""), "human"))
		return TONE_GOOD;
	return str_after(verb, "run.") || str_after(verb, "host.") || str_eq(verb, "prompt") ?
		       TONE_NOTABLE :
		       TONE_ROUTINE;
}

struct log_entry log_entry_of(json_object *event)
{
	const char *run = json_get_string(event, "run", "");
	const char *key = verb_key(event), *message = message_key(event);
	const char *verb = event_is_blocked(event) ? "deny" :
			   key			   ? json_get_string(event, key, "") :
						     "";
	struct log_entry entry = { event_time(event), "", verb, "", .tone = tone_of(event, verb) };

	if (is_unknown(event)) {
		entry.subject = message ? xstrdup(json_get_string(event, message, "")) :
					  describe_fields(event);
		entry.outcome = message ? describe_fields(event) : xstrdup("");
		return entry;
	}
	entry.verb = str_eq(verb, "exec.end")	 ? "failed" :
		     str_eq(verb, "hook.silent") ? "no hook" :
						   verb;
	entry.run = run_id_is_valid(run) ? run_short_id(run) : run;
	entry.kind = json_get_string(event, "kind",
				     json_get_string(event, "toolName", NULL) ? "tool" : "");
	entry.subject = describe_subject(event, verb);
	entry.outcome = describe_outcome(event);
	return entry;
}

void log_entry_free(struct log_entry *entry)
{
	free(TAKE(entry->subject));
	free(TAKE(entry->outcome));
}
