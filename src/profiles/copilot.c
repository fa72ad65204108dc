/* GitHub Copilot CLI. Given Claude Code's names for its events, it uses those for its tools too. */
#include "lines.h"
#include "paddock/profiles/adapter.h"
#include "providers.h"

/* As its transcript has them. */
static const struct agent_tool tools[] = { { "view", .family = "read" },
					   { "rg", .family = "search" },
					   { "create", .family = "write" },
					   { 0 } };

static const char *const harmless_tools[] = { "list_bash", "read_agent", "read_bash",
					      "report_intent", NULL };

static const struct line_signature signatures[] = {
	{ "session.start", .fields = { "/data/copilotVersion" } },
	{ "user.message", .fields = { "/data/content", "/parentId" } },
	{ "assistant.message", .fields = { "/data/messageId", "/parentId" } },
	{ "session.resume", .fields = { "/data", "/parentId" } },
	{ 0 },
};

static bool is_helpers(json_object *line)
{
	return value_at(line, "agentId") || value_at(value_at(line, "data"), "parentToolCallId");
}

static bool read_line(const struct transcript_sink *sink, json_object *line)
{
	json_object *data = value_at(line, "data"), *error = value_at(data, "error");
	bool is_users = has_text(line, "type", "user.message");

	if (is_users || has_text(line, "type", "assistant.message")) {
		if (*text_at(data, "content") && !is_helpers(line))
			sink->speech(sink->context, is_users, value_at(data, "content"));
	} else if (has_text(line, "type", "tool.execution_start")) {
		sink->call(sink->context, text_at(data, "toolCallId"), text_at(data, "toolName"),
			   json_get(data, "arguments", json_type_object));
	} else if (has_text(line, "type", "tool.execution_complete")) {
		sink->result(sink->context, text_at(data, "toolCallId"),
			     error ? value_at(error, "message") :
				     value_at(value_at(data, "result"), "content"),
			     !json_get_bool(data, "success"), has_text(error, "code", "denied"));
	} else {
		return false;
	}
	return true;
}

static bool follow_line(const struct progress_sink *sink, json_object *line)
{
	json_object *data = value_at(line, "data"), *usage = value_at(data, "usage");
	int64_t cached = count_at(usage, "cacheReadTokens"),
		written = count_at(usage, "cacheWriteTokens");

	if (has_text(line, "type", "session.usage_record"))
		sink->use(sink->context,
			  &(struct model_use){ text_at(line, "id"), text_at(usage, "model"),
					       count_at(usage, "inputTokens") - cached - written,
					       cached, count_at(usage, "outputTokens"), written,
					       .context = count_at(usage, "maxPromptTokens") });
	else if (has_text(line, "type", "session.error") && !is_helpers(line))
		tell_turn(sink,
			  (struct turn_news){ TURN_FAILED, .text = text_at(data, "message") });
	else if (has_text(line, "type", "abort") && value_at(line, "parentId") && !is_helpers(line))
		tell_turn(sink, (struct turn_news){ .kind = TURN_INTERRUPTED });
	else
		return false;
	return true;
}

/* A patch comes as an Edit whose input is its text. */
static void reword(json_object *payload)
{
	if (!strstr(text_at(payload, "tool_input"), "*** Begin Patch"))
		return;

	json_object *input = json_object_new_object();
	json_set(input, "command", json_object_get(value_at(payload, "tool_input")));
	json_set_string(payload, "tool_name", "apply_patch");
	json_set(payload, "tool_input", input);
}

/* Without an address of the user's, it has no use for a key. */
static int choose_provider(const struct provider_setup *setup, const char *name, struct error *err)
{
	const char *command = setup->value_of(setup, "COPILOT_PROVIDER_API_KEY_COMMAND");
	const char *url = setup->value_of(setup, "COPILOT_PROVIDER_BASE_URL");

	(void)name, (void)err;
	if (!*url)
		setup->drop_keys(setup);
	else if (*command && !setup->is_passed(setup, "COPILOT_PROVIDER_API_KEY_COMMAND"))
		setup->use_helper(setup,
				  (struct helped_key){ "COPILOT_PROVIDER_API_KEY",
						       "COPILOT_PROVIDER_BASE_URL",
						       .command = command },
				  url);
	return 0;
}

static const struct hook_format hook = {
	.tool_key = "tool_name",
	.input_key = "tool_input",
	.id_key = "tool_use_id",
	.allowance = HOOK_PERMISSION("\"allow\""),
	.denial = HOOK_PERMISSION_DENIED,
	.takes_bare_news = true,
	.transcript = "~/.copilot/session-state/SESSION/events.jsonl",
	.backups = "~/.copilot/session-state/SESSION/rewind-file-snapshots",
	.reword = reword,
};

const struct agent_adapter copilot_adapter = {
	.hook = &hook,
	.tools = tools,
	.harmless_tools = harmless_tools,
	.project_instructions = "copilot-instructions.md",
	.transcript = { signatures, read_line, .follow = follow_line },
	.choose_provider = choose_provider,
};
