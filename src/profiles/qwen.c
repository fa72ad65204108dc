/* Qwen Code. Its hooks are Claude Code's, and its tools Gemini CLI's. */
#include "lines.h"
#include "paddock/base/fs.h"
#include "paddock/profiles/adapter.h"
#include "providers.h"

#define SYSTEM_SETTINGS "/etc/qwen-code/settings.json"
#define HEADER_SECRET_LEAST_BYTES 8 /* a shorter value is a mere label */

static const struct agent_tool tools[] = { { "notebook_edit", .family = "edit" }, { 0 } };

static const char *const harmless_tools[] = { "agent",	     "ask_user_question", "get_goal",
					      "list_agents", "todo_write",	  "tool_search",
					      NULL };

static const struct line_signature signatures[] = {
	{ .fields = { "/parentUuid", "/sessionId", "/message/parts" } },
	{ .fields = { "/parentUuid", "/sessionId", "/systemPayload" } },
	{ 0 },
};

static void read_result(const struct transcript_sink *sink, json_object *line, json_object *answer)
{
	json_object *response = value_at(answer, "response"), *error = value_at(response, "error");

	sink->result(sink->context, text_at(answer, "id"),
		     error ? error : value_at(response, "output"), error != NULL,
		     has_text(value_at(line, "toolCallResult"), "errorType", "execution_denied"));
}

static bool read_line(const struct transcript_sink *sink, json_object *line)
{
	json_object *parts = json_get(value_at(line, "message"), "parts", json_type_array), *part;
	scoped_json json_object *said = json_object_new_array();
	bool is_users = has_text(line, "type", "user");

	/* What a hook adds to a prompt is a part of its own. */
	json_each(part, parts)
		if (*text_at(part, "text") && !json_get_bool(part, "thought") &&
		    !(is_users && part_at > 0))
			json_object_array_add(said, json_object_get(part));
	if (json_count(said) > 0 && (is_users || has_text(line, "type", "assistant")))
		sink->speech(sink->context, is_users, said);
	json_each(part, parts) {
		json_object *call = value_at(part, "functionCall");

		if (call)
			sink->call(sink->context, text_at(call, "id"), text_at(call, "name"),
				   value_at(call, "args"));
		else if (value_at(part, "functionResponse"))
			read_result(sink, line, value_at(part, "functionResponse"));
	}
	return parts != NULL;
}

/* It notes each answer so, those to its sub-agents too. */
static bool follow_line(const struct progress_sink *sink, json_object *line)
{
	json_object *event = value_at(value_at(line, "systemPayload"), "uiEvent");
	int64_t cached = count_at(event, "cached_content_token_count");

	sink->notes->context = json_get_int(line, "contextWindowSize", sink->notes->context);
	if (!has_text(event, "event.name", "qwen-code.api_response"))
		return false;
	sink->use(sink->context,
		  &(struct model_use){ text_at(line, "uuid"), text_at(event, "model"),
				       count_at(event, "input_token_count") - cached, cached,
				       count_at(event, "output_token_count"),
				       .context = sink->notes->context });
	return true;
}

/* The gateway holds a header's secret as it does a key. The model is at the pointer `place`. */
static void hold_headers(const struct provider_setup *setup, json_object *model, const char *place,
			 const char *url_env)
{
	json_object *headers = json_get(value_at(model, "generationConfig"), "customHeaders",
					json_type_object);
	json_object_iter each;

	if (!headers)
		return;
	json_object_object_foreachC(headers, each) {
		const char *text = json_string(each.val, ""), *reference = strchr(text, '$');
		json_object *named = json_part(json_part(setup->profile, "provider"), "named");
		scoped_free char *variable = NULL;

		if (reference) {
			reference += strspn(reference, "${");
			variable = xstrndup(reference, strcspn(reference, "} "));
		} else if (strlen(text) >= HEADER_SECRET_LEAST_BYTES) {
			scoped_free char *pointer =
				xasprintf("%s/generationConfig/customHeaders/%s", place, each.key);

			variable = xasprintf("PADDOCK_PROVIDER_HEADER_%d",
					     json_object_object_length(named));
			json_set_string(named, variable, pointer);

			scoped_free char *inside = xasprintf("{$%s}", variable);
			json_object_set_string(each.val, inside);
		}
		if (variable && *setup->value_of(setup, variable) &&
		    !setup->is_passed(setup, variable))
			setup->use_key(setup, variable, url_env, each.key);
	}
}

/* `urls` has the variable for each key's address. */
static int point_at_gateway(const struct provider_setup *setup, json_object *model,
			    const char *place, json_object *urls, struct error *err)
{
	const char *key = text_at(model, "envKey"), *url = text_at(model, "baseUrl");
	scoped_free char *spare = xasprintf("PADDOCK_PROVIDER_URL_%d",
					    json_object_object_length(urls));
	json_object *known = value_at(urls, key);

	if (!*url || !*key || !*setup->value_of(setup, key) || setup->is_passed(setup, key))
		return *url ? setup->use_address(setup, NULL, url, err) : 0;
	if (known && !has_text(known, "url", url))
		return error_set(err,
				 "%s is the key for two addresses in Qwen Code's settings, and can "
				 "go to only one; give each its own variable",
				 key);
	if (!known) {
		json_set_string(json_part(urls, key), "url", url);
		json_set_string(json_part(urls, key), "variable", spare);
		setup->use_key(setup, key, spare, NULL);
		if (setup->use_address(setup, spare, url, err) < 0)
			return -1;
	}

	scoped_free char *inside = xasprintf("{$%s}", text_at(value_at(urls, key), "variable"));
	json_set_string(model, "baseUrl", inside);
	hold_headers(setup, model, place, text_at(value_at(urls, key), "variable"));
	return 0;
}

/* Our settings take the place of the machine's, so they must have those. */
static int keep_systems(const struct provider_setup *setup, struct error *err)
{
	json_object *files = json_part(setup->profile, "files");
	json_object *settings = fs_exists(AT_FDCWD, SYSTEM_SETTINGS) ?
					setup->read_json(setup, SYSTEM_SETTINGS, err) :
					json_object_new_object();

	if (!settings)
		return -1;
	json_blend(settings, value_at(files, "settings.json"));
	json_set(files, "settings.json", settings);
	return 0;
}

static int choose_provider(const struct provider_setup *setup, const char *name, struct error *err)
{
	scoped_json json_object *users = provider_read_users(setup, name, err);
	scoped_json json_object *urls = json_object_new_object();
	json_object *providers = json_get(users, "modelProviders", json_type_object), *model;
	json_object_iter each;

	if (!users || keep_systems(setup, err) < 0)
		return -1;
	if (!providers)
		return 0;
	json_object_object_foreachC(providers, each)
		json_each(model, json_get(providers, each.key, json_type_array)) {
			scoped_free char *place = xasprintf("/modelProviders/%s/%zu", each.key,
							    model_at);

			if (point_at_gateway(setup, model, place, urls, err) < 0)
				return -1;
		}
	if (json_object_object_length(urls) > 0)
		json_set(json_part(json_part(setup->profile, "files"), "settings.json"),
			 "modelProviders", json_object_get(providers));
	return 0;
}

static const struct hook_format hook = {
	.tool_key = "tool_name",
	.input_key = "tool_input",
	.id_key = "tool_use_id",
	.allowance = HOOK_PERMISSION("\"allow\""),
	.denial = HOOK_PERMISSION_DENIED,
};

const struct agent_adapter qwen_adapter = {
	.hook = &hook,
	.tools = tools,
	.harmless_tools = harmless_tools,
	.project_settings = ".qwen",
	.project_instructions = "QWEN.md",
	.transcript = { signatures, read_line, .follow = follow_line },
	.choose_provider = choose_provider,
};
