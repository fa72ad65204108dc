#include "paddock/client/decisions.h"

#include <inttypes.h>

#include "paddock/base/fd.h"
#include "paddock/logview/reader.h"

/* One journal that is being read. */
struct reading {
	struct decisions *decisions;
	const struct plan *plan;
	json_object *
		asked; /* by the id of each request that a person was shown: whether it had flags */
	json_object *places; /* by key_of(): the index of a decision */
};

/* The caller owns it. */
static char *key_of(const struct decision *decision)
{
	const struct subject *subject = &decision->subject;
	scoped_json json_object *key = json_object_new_object();
	char hex[DIGEST_TEXT_SIZE];
	size_t length;

	json_set_strv(key, "argv", &subject->argv);
	json_set_strv(key, "paths", &subject->paths);
	json_set_string(key, "resolved", subject->resolved);
	json_set_string(key, "name", subject->name);
	json_set_string(key, "text", subject->text);
	json_set_string(key, "method", subject->method);
	json_set_string(key, "query", subject->query);
	json_set_strv(key, "operations", &subject->operations);
	json_set_bool(key, "anyDownload", subject->is_any_download);

	const char *text = json_exact(key, &length);
	digest_bytes(text, length, hex);
	return xasprintf("%d %d %d %d %d %d %s", subject->kind, subject->port, subject->is_lookup,
			 subject->is_flagged, decision->is_allowed, decision->by, hex);
}

static void decision_free(struct decision *decision)
{
	subject_free(&decision->subject);
	free(decision->summary);
}

/* The walls refuse some things before any rule is asked, and some runs have no wall to ask at. */
static bool was_ruled(const struct reading *reading, const struct decision *decision,
		      json_object *event)
{
	const struct rulebook *book = &reading->decisions->runs[decision->run].book;
	json_object *input = json_get(event, "input", json_type_object);

	if (decision->subject.kind == KIND_NET &&
	    (reading->plan->net != NET_POLICY || json_get_int(input, "hostPort", 0) ||
	     json_get_bool(input, "judged")))
		return false;
	return decision->by != BY_SANDBOX || judge(book, &decision->subject).by == BY_SANDBOX ||
	       json_get(reading->asked, json_get_string(event, "toolCallId", ""),
			json_type_boolean);
}

static void take_decision(struct reading *reading, enum request_kind kind, json_object *event)
{
	struct decisions *all = reading->decisions;
	json_object *input = json_get(event, "input", json_type_object);
	int by = STR_INDEX(decider_names, json_get_string(event, "by", NULL));
	struct decision decision = { .run = all->run_count - 1,
				     .is_allowed = !event_is_blocked(event),
				     .by = by < 0 ? BY_SANDBOX : (enum decider)by,
				     .is_cut = json_get_bool(input, "truncated"),
				     .count = 1 };

	subject_read(&decision.subject, json_get_bool(input, "downloadsOnly") ? KIND_HTTP : kind,
		     json_get_string(event, "toolName", ""), input);
	decision.subject.is_flagged = json_get_bool(reading->asked,
						    json_get_string(event, "toolCallId", ""));

	scoped_free char *key = was_ruled(reading, &decision, event) ? key_of(&decision) : NULL;
	int64_t place = key ? json_get_int(reading->places, key, -1) : -1;

	if (place >= 0)
		all->items[place].count++;
	if (!key || place >= 0) {
		decision_free(&decision);
		return;
	}
	decision.summary = event_summary(event);
	decision.is_cut |= strstr(decision.summary, "********") ||
			   strstr(decision.summary, "\uFFFD");
	json_set_int(reading->places, key, (int64_t)all->count);
	all->items = xgrow(all->items, all->count, sizeof(decision));
	all->items[all->count++] = decision;
}

static void take_event(struct reading *reading, json_object *event)
{
	const char *name = json_get_string(event, "event", "");
	int kind = str_index(request_kind_names, RULED_KINDS, json_get_string(event, "kind", NULL));

	if (kind >= 0 && str_eq(name, "request"))
		json_set_bool(reading->asked, json_get_string(event, "toolCallId", ""),
			      json_count(json_get(event, "flags", json_type_array)) > 0);
	else if (kind >= 0 && str_eq(name, "decision"))
		take_decision(reading, (enum request_kind)kind, event);
	else if (str_eq(name, "grant"))
		reading->decisions->runs[reading->decisions->run_count - 1].has_granted = true;
}

/* A line that cannot be read may have held a denial, so it is an error; but for a torn last one. */
static int read_journal(struct decisions *decisions, const struct records *records,
			struct error *err)
{
	scoped_log_reader struct log_reader reader = LOG_READER_INIT;
	scoped_json json_object *asked = json_object_new_object();
	scoped_json json_object *places = json_object_new_object();
	struct reading reading = { decisions, &records->run.plan, asked, places };

	log_reader_open(&reader, fd_dup(records->log));
	for (;;) {
		scoped_json json_object *event = NULL;
		enum log_result result = log_read(&reader, true, &event, err);

		if (result != LOG_EVENT)
			return result == LOG_END ?
				       0 :
				       error_context(err, "the journal of %s", records->name);
		take_event(&reading, event);
	}
}

int decisions_add(struct decisions *decisions, const struct client *client, const char *word,
		  struct error *err)
{
	scoped_records struct records records = RECORDS_INIT;
	const struct run *run = &records.run;

	if (records_open_run(&records, client, word, err) < 0)
		return -1;
	for (size_t i = 0; i < decisions->run_count; i++)
		if (str_eq(decisions->runs[i].id, run->id))
			return 0;
	decisions->runs = xgrow(decisions->runs, decisions->run_count, sizeof(struct decided_run));

	struct decided_run *own = &decisions->runs[decisions->run_count++];
	*own = (struct decided_run){ .cwd = xstrdup(run->plan.cwd ? run->plan.cwd : "/"),
				     .asks_nobody = run->plan.no_ask,
				     .set_by = json_object_get(run->plan.set_by) };
	str_copy(own->id, sizeof(own->id), run->id);
	for (size_t kind = 0; kind < FOLDED_KINDS; kind++)
		own->uncounted += run->status.folded[kind];
	if (rulebook_from_json(&own->book, run->plan.policy, err) < 0)
		return error_context(err, "the policy of %s", records.name);
	return read_journal(decisions, &records, err);
}

char *decision_describe(const struct decision *decision)
{
	static const char *const deciders[DECIDER_COUNT] = {
		[BY_DEFAULT] = "by default",	     [BY_RULE] = "by a rule",
		[BY_GRANT] = "by a grant",	     [BY_HUMAN] = "by you",
		[BY_TIMEOUT] = "as nobody answered", [BY_SANDBOX] = "by the sandbox",
	};
	scoped_free char *times = xasprintf(", %" PRId64 " times", decision->count);

	return xasprintf("%s %s%s", decision->is_allowed ? "allowed" : "denied",
			 deciders[decision->by], decision->count > 1 ? times : "");
}

void decisions_free(struct decisions *decisions)
{
	for (size_t i = 0; i < decisions->count; i++)
		decision_free(&decisions->items[i]);
	for (size_t i = 0; i < decisions->run_count; i++) {
		rulebook_free(&decisions->runs[i].book);
		free(decisions->runs[i].cwd);
		json_object_put(decisions->runs[i].set_by);
	}
	free(decisions->items);
	free(decisions->runs);
	*decisions = (struct decisions){ 0 };
}
