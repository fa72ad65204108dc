#include "paddock/logview/entry.h"

#include "paddock/base/units.h"
#include "paddock/model/event.h"

static char *describe_subject(json_object *event, const char *verb)
{
	scoped_strv struct strv paths = { 0 };
	json_object *input = NULL;
	const char *tool = json_get_string(event, "toolName", NULL);

	json_object_object_get_ex(event, "input", &input);
	if (tool || str_eq(verb, "run.start"))
		return request_summary(tool ? tool : "", input);
	if (json_get_strv(event, "paths", &paths))
		return strv_join(&paths, ", ");
	if (*verb)
		return xstrdup(json_get_string(event, "limit", ""));
	return xstrdup(json_exact(event, NULL));
}

static char *describe_end(json_object *event, const char *reason)
{
	char duration[UNIT_TEXT_SIZE], peak[UNIT_TEXT_SIZE];
	scoped_strv struct strv risky = { 0 };
	bool plain = str_eq(reason, "exit");

	json_get_strv(event, "riskyChanges", &risky);

	scoped_free char *list = strv_join(&risky, ", ");
	return xasprintf("%s%sexit %d after %s, peak %s%s%s", plain ? "" : reason,
			 plain ? "" : ", ", (int)json_get_int(event, "exitCode", 0),
			 duration_format(json_get_int(event, "durationMs", 0), duration),
			 size_format(json_get_int(event, "memoryPeak", 0), peak),
			 *list ? "; risky changes: " : "", list);
}

static char *describe_outcome(json_object *event)
{
	const char *end = json_get_string(event, "endReason", NULL);
	const char *reason = json_get_string(event, "reason", "");
	const char *words = json_get_string(event, "words", NULL);

	if (str_eq(json_get_string(event, "isolation", ""), "none"))
		return xstrdup("UNSANDBOXED");
	if (end)
		return describe_end(event, end);
	if (words)
		return xasprintf("its words: \"%s\"", words);
	if (str_eq(json_get_string(event, "by", ""), "human"))
		return *reason && !str_eq(reason, REASON_NONE_GIVEN) ?
			       xasprintf("by you: %s", reason) :
			       xstrdup("by you");
	return xstrdup(reason);
}

struct log_entry log_entry_of(json_object *event)
{
	const char *run = json_get_string(event, "run", "");
	const char *verb = event_is_blocked(event) ?
				   "deny" :
				   json_get_string(event, "action",
						   json_get_string(event, "event", ""));

	return (struct log_entry){
		.at_ms = json_get_time(event, "ts"),
		.run = run_id_is_valid(run) ? run_short_id(run) : run,
		.verb = verb,
		.kind = json_get_string(event, "kind",
					json_get_string(event, "toolName", NULL) ? "tool" : ""),
		.subject = describe_subject(event, verb),
		.outcome = describe_outcome(event),
	};
}

void log_entry_free(struct log_entry *entry)
{
	free(TAKE(entry->subject));
	free(TAKE(entry->outcome));
}
