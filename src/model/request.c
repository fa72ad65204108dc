#include "paddock/model/request.h"

const char *const request_state_names[REQUEST_STATE_COUNT] = { "pending", "running" };

const char *const scope_names[SCOPE_COUNT] = { "once", "run", "always" };

bool request_id_is_valid(const char *text)
{
	if (strspn(text, "0123456789abcdef") != RUN_SHORT_ID_LENGTH ||
	    text[RUN_SHORT_ID_LENGTH] != '-')
		return false;

	const char *serial = text + RUN_SHORT_ID_LENGTH + 1;
	size_t digits = strspn(serial, "0123456789");
	return digits > 0 && digits < 19 && serial[digits] == '\0';
}

static bool is_running(const void *request)
{
	return ((const struct request *)request)->state == REQUEST_RUNNING;
}

static void write_askers(json_object *object, const void *request)
{
	json_set_int(object, "askers", MAX(((const struct request *)request)->askers, 1));
}

static void write_usage(json_object *object, const void *request)
{
	if (is_running(request))
		fields_write(usage_fields, &((const struct request *)request)->usage, object);
}

static void read_progress(void *value, json_object *object)
{
	struct request *request = value;

	request->askers = json_get_int(object, "askers", 1);
	request->usage = (struct usage){ 0 };
	fields_read(usage_fields, &request->usage, object);
}

static const struct field progress_fields[] = {
	FIELD_ENUM(struct request, state, request_state_names, "state"),
	FIELD_TIME(struct request, expires_ms, "expiresAt"),
	FIELD_CUSTOM(write_askers, read_progress),
	FIELD_TIME(struct request, started_ms, "startedAt", .when = is_running),
	FIELD(struct request, needs_input, "needsInput", .when = is_running),
	FIELD_CUSTOM(write_usage, NULL),
	FIELDS_END,
};

static const char *const unwalled_names[] = { NULL, "none" };

static const struct field request_fields[] = {
	FIELD(struct request, id, "id"),
	FIELD(struct request, run, "run"),
	FIELD_ENUM(struct request, kind, request_kind_names, "kind"),
	FIELD(struct request, tool_name, "toolName", .fallback = ""),
	FIELD(struct request, input, "input"),
	FIELD(struct request, program, "program"),
	FIELD(struct request, resolved, "resolved"),
	FIELD(struct request, asked_by, "askedBy"),
	FIELD(struct request, words, "words"),
	FIELD(struct request, flags, "flags"),
	FIELD(struct request, has_read, "hasRead", .omit_empty = true),
	FIELD(struct request, rule, "rule"),
	FIELD(struct request, rule_reason, "ruleReason"),
	FIELD(struct request, pattern, "pattern"),
	FIELD(struct request, downloads, "downloads"),
	FIELD_ENUM(struct request, is_unwalled, unwalled_names, "isolation"),
	FIELD_TIME(struct request, asked_ms, "askedAt"),
	FIELD(struct request, trace_id, NULL),
	FIELD_INCLUDE(progress_fields),
	FIELDS_END,
};

json_object *request_progress_to_json(const struct request *request)
{
	json_object *object = json_object_new_object();

	json_set_string(object, "id", request->id);
	fields_write(progress_fields, request, object);
	return object;
}

json_object *request_to_json(const struct request *request)
{
	return fields_to_json(request_fields, request);
}

void request_progress_from_json(struct request *request, json_object *object)
{
	fields_read(progress_fields, request, object);
}

/* One of a kind that a later Paddock has added is shown as the gravest. */
void request_from_json(struct request *request, json_object *object)
{
	request_free(request);
	request->kind = KIND_HOST;
	fields_read(request_fields, request, object);
}

void request_free(struct request *request)
{
	fields_free(request_fields, request);
	*request = (struct request){ 0 };
}

void request_take_card(struct request *request, json_object *card)
{
	json_merge(request->input, json_get(card, "input", json_type_object));
	str_replace(&request->program, json_get_string(card, "program", NULL));
	str_replace(&request->resolved, json_get_string(card, "resolved", NULL));
	json_get_strv(card, "flags", &request->flags);
}

enum request_kind request_grant_kind(const struct request *request, const char *pattern)
{
	return request->downloads && pattern && strchr(pattern, ' ') ? KIND_HTTP : request->kind;
}

bool request_is_for_agents_server(const struct request *request)
{
	return request->kind == KIND_NET && json_get_bool(request->input, "agentsServer");
}
