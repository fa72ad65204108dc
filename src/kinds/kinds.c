#include "paddock/kinds/kinds.h"

#define DECLARE(name, word) extern const struct kind word##_kind;
#define LIST(name, word) &word##_kind,
REQUEST_KINDS(DECLARE)
const struct kind *const request_kinds[KIND_COUNT] = { REQUEST_KINDS(LIST) };

void subject_read(struct subject *subject, enum request_kind kind, const char *tool_name,
		  json_object *input)
{
	subject_free(subject);
	subject->kind = kind;
	if (request_kinds[kind]->read)
		request_kinds[kind]->read(subject, tool_name, input);
}

char *request_summary(const struct request *request)
{
	return request_kinds[request->kind]->summarise(request->tool_name, request->input);
}

char *event_summary(json_object *event)
{
	int kind = STR_INDEX(request_kind_names, json_get_string(event, "kind", NULL));

	return request_kinds[kind < 0 ? KIND_TOOL : kind]->summarise(
		json_get_string(event, "toolName", ""), json_member(event, "input"));
}

struct wording request_wording(const struct request *request)
{
	struct wording wording = request_kinds[request->kind]->wording;

	if (request_kinds[request->kind]->reword)
		request_kinds[request->kind]->reword(request, &wording);
	return wording;
}

void request_list_facts(const struct request *request, fact_fn *take, void *context)
{
	scoped_free char *quoted = request->words ? xasprintf("\"%s\"", request->words) : NULL;

	strv_each(flag, &request->flags)
		take(context, "CAREFUL", FACT_WARNING, flag);
	request_kinds[request->kind]->list_facts(request, take, context);
	if (request->has_read.count > 0) {
		scoped_free char *files = strv_join(&request->has_read, ", ");
		scoped_free char *text = xasprintf("the run has been able to read those in %s",
						   files);

		take(context, "secrets", FACT_WARNING, text);
	}
	if (request->asked_by)
		take(context, "asked by", FACT_PLAIN, request->asked_by);
	if (quoted)
		take(context, "its words", FACT_HEARSAY, quoted);
	if (request->rule)
		take(context, "rule", FACT_PLAIN, request->rule);
	if (request->rule_reason)
		take(context, "because", FACT_PLAIN, request->rule_reason);
}

void name_pattern_free(struct name_pattern *pattern)
{
	place_pattern_free(&pattern->place);
	strv_free(&pattern->methods);
	free(TAKE(pattern->path));
	free(TAKE(pattern->operation));
}
