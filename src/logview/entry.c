#include "paddock/logview/entry.h"

#include "paddock/base/units.h"
#include "paddock/model/event.h"

#include <inttypes.h>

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

static char *describe_traffic(json_object *event)
{
	char sent[UNIT_TEXT_SIZE], received[UNIT_TEXT_SIZE];

	return xasprintf("sent %s, received %s",
			 size_format(json_get_int(event, "bytesSent", 0), sent),
			 size_format(json_get_int(event, "bytesReceived", 0), received));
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
	if (!*reason && json_get(event, "bytesSent", json_type_int))
		return describe_traffic(event);
	if (words)
		return xasprintf("its words: \"%s\"", words);
	if (str_eq(json_get_string(event, "by", ""), "human"))
		return *reason && !str_eq(reason, REASON_NONE_GIVEN) ?
			       xasprintf("by you: %s", reason) :
			       xstrdup("by you");
	return xstrdup(*reason ? reason : json_get_string(event, "rule", ""));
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
