/* Reads past requests from the journals, and tries a pattern on them. */
#include "paddock/client/history.h"

#include "paddock/base/fd.h"
#include "paddock/base/units.h"
#include "paddock/client/records.h"
#include "paddock/kinds/kinds.h"
#include "paddock/policy/judge.h"

#define RUNS_MAX 500
#define JOURNAL_TAIL_BYTES (16 * MIB)
#define READ_MAX_BYTES (256 * MIB)
#define PRECEDENTS_MAX 5000

static void add(struct history *history, const struct run *run, enum request_kind kind,
		json_object *event)
{
	const char *tool = json_get_string(event, "toolName", "");
	json_object *input = json_get(event, "input", json_type_object);

	if (!str_eq(json_get_string(event, "kind", ""), request_kind_names[kind]) ||
	    history->count == PRECEDENTS_MAX)
		return;

	bool is_by_person = str_eq(json_get_string(event, "by", ""), "human");
	struct precedent precedent = {
		.summary = event_summary(event),
		.workspace = run_workspace(run),
		.was_allowed = is_by_person && !event_is_blocked(event),
		.was_denied = is_by_person && event_is_blocked(event),
	};
	str_copy(precedent.id, sizeof(precedent.id), json_get_string(event, "toolCallId", ""));
	subject_read(&precedent.subject, kind, tool, input);
	history->items = xreallocarray(history->items, history->count + 1, sizeof(precedent));

	size_t at = precedent.was_denied ? 0 : history->count;
	memmove(history->items + at + 1, history->items + at,
		(history->count++ - at) * sizeof(precedent));
	history->items[at] = precedent;
}

/* Most lines are execs that a default allowed. A keeper writes "by" in just one way. */
static void search(struct history *history, const struct run *run, enum request_kind kind,
		   const struct buf *text)
{
	static const char key[] = ",\"by\":\"";
	const char *start = buf_text(text);

	for (const char *at = start; (at = strstr(at, key)); at++) {
		const char *by = at + strlen(key);
		struct error torn;

		if (!str_after(by, "human") && !str_after(by, "timeout") && !str_after(by, "grant"))
			continue;

		const char *line = memrchr(start, '\n', (size_t)(at - start));
		line = line ? line + 1 : start;

		scoped_json json_object *event = json_parse(line, strcspn(line, "\n"), &torn);
		add(history, run, kind, event);
	}
}

void history_load(struct history *history, const struct client *client, enum request_kind kind)
{
	scoped_strv struct strv ids = { 0 };
	size_t read_bytes = 0;

	client->ops->list(client, true, &ids);
	for (size_t i = ids.count;
	     i-- > 0 && ids.count - i <= RUNS_MAX && read_bytes < READ_MAX_BYTES;) {
		scoped_run struct run run = { 0 };
		scoped_buf struct buf text = { 0 };
		struct error unreadable;
		bool is_here = client->ops->load(client, ids.items[i], &run, &unreadable) == 0 &&
			       !run.plan.machine;
		scoped_fd int journal = is_here ? journal_of_run(client, run.id, &unreadable) : -1;

		if (journal < 0)
			continue;
		lseek(journal, -JOURNAL_TAIL_BYTES, SEEK_END);
		fd_read_all(journal, &text, 2 * JOURNAL_TAIL_BYTES);
		read_bytes += text.length;
		search(history, &run, kind, &text);
	}
}

int history_match(const struct history *history, enum request_kind kind, const char *pattern,
		  const char *workspace, const struct precedent **found, struct error *err)
{
	scoped_rulebook struct rulebook trial = { 0 };
	int count = 0;

	if (rulebook_allow(&trial, kind, pattern, "", err) < 0)
		return -1;
	for (size_t i = 0; i < history->count; i++)
		if ((!workspace || str_eq(history->items[i].workspace, workspace)) &&
		    judge_pattern(&trial, &history->items[i].subject))
			found[count++] = &history->items[i];
	return count;
}

/* Those that waited together were answered once, and have one id. */
int history_count_allowed(const struct history *history, const struct request *request,
			  const char *workspace)
{
	scoped_subject struct subject subject = { 0 };
	scoped_strv struct strv ids = { 0 };

	subject_read(&subject, request->kind, request->tool_name, request->input);
	strv_push(&ids, request->id);
	for (const struct precedent *each = history->items; each < history->items + history->count;
	     each++)
		if (each->was_allowed && str_eq(each->workspace, workspace) &&
		    subject_equals(&each->subject, &subject))
			strv_push_unique(&ids, each->id);
	return (int)ids.count;
}

void history_free(struct history *history)
{
	for (size_t i = 0; i < history->count; i++) {
		subject_free(&history->items[i].subject);
		free(history->items[i].summary);
		free(history->items[i].workspace);
	}
	free(history->items);
	*history = (struct history){ 0 };
}
