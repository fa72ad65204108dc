/* Gemini CLI. */
#include "lines.h"
#include "paddock/profiles/adapter.h"
#include "providers.h"

#define SEEN_MAX 1024

static const struct agent_tool tools[] = {
	{ "run_shell_command", .family = "bash" },
	{ "read_file", .family = "read" },
	{ "read_many_files", .family = "read", .paths_key = "include" },
	{ "grep_search", .family = "search" },
	{ "glob", .family = "search", .pattern_key = "pattern" },
	{ "list_directory", .family = "search" },
	{ "write_file", .family = "write" },
	{ "replace", .family = "edit" },
	{ 0 },
};

static const char *const harmless_tools[] = { "write_todos", "ask_user", "web_fetch",
					      "google_web_search", NULL };

static const struct line_signature signatures[] = {
	{ .fields = { "/sessionId", "/projectHash" } },
	{ "gemini", .fields = { "/id", "/timestamp", "/content" } },
	{ 0 },
};

/* Says whether the id is new, and remembers it. */
static bool is_new(const struct transcript_sink *sink, const char *id)
{
	if (strv_contains(sink->seen, id))
		return false;
	if (sink->seen->count == SEEN_MAX) {
		scoped_free char *oldest = xstrdup(sink->seen->items[0]);

		strv_remove(sink->seen, oldest);
	}
	strv_push(sink->seen, id);
	return true;
}

static void read_call(const struct transcript_sink *sink, json_object *call)
{
	json_object *answer = value_at(first_at(call, "result"), "functionResponse");
	json_object *response = value_at(answer, "response");
	json_object *output = value_at(response, value_at(response, "error") ? "error" : "output");
	bool is_over = has_text(call, "status", "success") || has_text(call, "status", "error") ||
		       has_text(call, "status", "cancelled");

	if (strv_contains(sink->seen, text_at(call, "id")))
		return;
	sink->call(sink->context, text_at(call, "id"), text_at(call, "name"),
		   value_at(call, "args"));
	if (is_over && is_new(sink, text_at(call, "id")))
		sink->result(sink->context, text_at(call, "id"), output,
			     !has_text(call, "status", "success"),
			     has_text(call, "status", "error") &&
				     strstr(text_at(response, "error"), "Tool execution blocked"));
}

/* A message is written again whenever it changes. */
static bool read_line(const struct transcript_sink *sink, json_object *line)
{
	json_object *content = value_at(line, "content"), *call;
	bool is_empty = !content || (json_object_is_type(content, json_type_string) &&
				     !*json_object_get_string(content));
	const char *start = text_at(first_at(line, "content"), "text");
	bool is_context = str_after(start, "<session_context>") ||
			  str_after(start, "[The previous response was interrupted");

	if ((!has_text(line, "type", "user") && !has_text(line, "type", "gemini")) ||
	    value_at(line, "message"))
		return false;
	if (!is_empty && !is_context && is_new(sink, text_at(line, "id")))
		sink->speech(sink->context, has_text(line, "type", "user"), content);
	json_each(call, json_get(line, "toolCalls", json_type_array))
		read_call(sink, call);
	return true;
}

/* No line says that a turn has ended well. */
static bool follow_line(const struct progress_sink *sink, json_object *line)
{
	json_object *tokens = value_at(line, "tokens");
	int64_t cached = count_at(tokens, "cached");

	if (has_text(line, "type", "gemini"))
		sink->use(sink->context,
			  &(struct model_use){ text_at(line, "id"), text_at(line, "model"),
					       count_at(tokens, "input") +
						       count_at(tokens, "tool") - cached,
					       cached,
					       .out = count_at(tokens, "output") +
						      count_at(tokens, "thoughts") });
	else if (has_text(line, "type", "error") &&
		 str_after(text_at(line, "content"), "[API Error"))
		tell_turn(sink,
			  (struct turn_news){ TURN_FAILED, .text = text_at(line, "content") });
	else if (has_text(line, "type", "info") && has_text(line, "content", "Request cancelled."))
		tell_turn(sink, (struct turn_news){ .kind = TURN_INTERRUPTED });
	else
		return false;
	return true;
}

/* With a key its library leaves the project out of a path, so that goes in the version's place. */
static int use_cloud_token(const struct provider_setup *setup, struct error *err)
{
	const char *project = provider_name_in(setup, "GOOGLE_CLOUD_PROJECT", "", err);
	const char *region =
		project ? provider_name_in(setup, "GOOGLE_CLOUD_LOCATION", "global", err) : NULL;

	if (!region)
		return -1;

	scoped_free char *url = provider_vertex_url(region);
	scoped_free char *version = xasprintf("v1beta1/projects/%s/locations/%s", project, region);

	setup->use_helper(setup,
			  (struct helped_key){ "GOOGLE_API_KEY", "GOOGLE_VERTEX_BASE_URL",
					       VERTEX_TOKEN_COMMAND, .header = "Authorization" },
			  url);
	return setup->set_variable(setup, "GEMINI_API_KEY_AUTH_MECHANISM", "bearer", err) < 0 ?
		       -1 :
		       setup->set_variable(setup, "GOOGLE_GENAI_API_VERSION", version, err);
}

static int choose_provider(const struct provider_setup *setup, const char *name, struct error *err)
{
	static const char cloud[] = "GOOGLE_GENAI_USE_VERTEXAI";
	scoped_json json_object *settings = provider_read_users(setup, ".gemini/settings.json",
								IGNORED);
	bool is_selected = has_text(value_at(value_at(settings, "security"), "auth"),
				    "selectedType", "vertex-ai");

	(void)name;
	if (!(is_selected || provider_is_on(setup, cloud)) || setup->is_passed(setup, cloud) ||
	    setup->is_passed(setup, "GOOGLE_API_KEY") ||
	    setup->is_passed(setup, "GOOGLE_APPLICATION_CREDENTIALS"))
		return 0;
	setup->drop_keys(setup);
	if (*setup->value_of(setup, "GOOGLE_API_KEY"))
		setup->use_helper(setup,
				  (struct helped_key){ "GOOGLE_API_KEY",
						       .url_env = "GOOGLE_VERTEX_BASE_URL" },
				  "https://aiplatform.googleapis.com");
	else if (use_cloud_token(setup, err) < 0)
		return -1;
	return setup->set_variable(setup, cloud, "true", err);
}

static const struct hook_format hook = {
	.tool_key = "tool_name",
	.input_key = "tool_input",
	.id_key = "tool_use_id",
	.events[MOMENT_START] = { "SessionStart" },
	.events[MOMENT_PROMPT] = { "BeforeAgent" },
	.events[MOMENT_RESULT] = { "AfterTool" },
	.events[MOMENT_STOP] = { "AfterAgent" },
	.allowance = "{\"decision\":\"allow\"}\n",
	.denial = "{\"decision\":\"deny\",\"reason\":REASON}\n",
};

const struct agent_adapter gemini_adapter = {
	.hook = &hook,
	.tools = tools,
	.harmless_tools = harmless_tools,
	.project_settings = ".gemini",
	.project_instructions = "GEMINI.md",
	.choose_provider = choose_provider,
	.transcript = { signatures, read_line, follow_line, "SESSION", .whole_key = "projectHash",
			.entries_key = "messages", .output_prefix = "<untrusted_context>\n" },
};
