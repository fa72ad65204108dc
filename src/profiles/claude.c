/* Claude Code. */
#include "lines.h"
#include "paddock/base/redact.h"
#include "paddock/base/text.h"
#include "paddock/profiles/adapter.h"
#include "providers.h"

#define INTERRUPTED "[Request interrupted by user"
#define HELPERS_KEY "PADDOCK_HELPERS_KEY"

static const struct agent_tool tools[] = {
	{ "Bash", .family = "bash" },
	{ "Monitor", .family = "bash" },
	{ "PowerShell", .family = "bash" },
	{ "Read", .family = "read" },
	{ "Grep", .family = "search" },
	{ "Glob", .family = "search", .pattern_key = "pattern" },
	{ "LS", .family = "search" },
	{ "Write", .family = "write" },
	{ "Edit", .family = "edit" },
	{ "MultiEdit", .family = "edit" },
	{ "NotebookEdit", .family = "edit" },
	{ 0 },
};

static const char *const harmless_tools[] = { "Agent",	       "Task",	       "TaskOutput",
					      "TaskCreate",    "TaskUpdate",   "TaskList",
					      "TaskGet",       "TodoWrite",    "AskUserQuestion",
					      "EnterPlanMode", "ExitPlanMode", "ToolSearch",
					      "WebFetch",      "WebSearch",    NULL };

/* While it only plans, a yes of ours would let it act. */
static bool is_planning(json_object *payload)
{
	return has_text(payload, "permission_mode", "plan");
}

static const struct line_signature signatures[] = {
	{ .fields = { "/parentUuid", "/isSidechain" } },
	{ "user", .fields = { "/message/role", "/message/content" } },
	{ "assistant", .fields = { "/message/content/0/type" } },
	{ "system", .fields = { "/subtype", "/session_id" } },
	{ "summary", .fields = { "/leafUuid" } },
	{ "file-history-snapshot", .fields = { "/messageId" } },
	{ "api-request-route", .fields = { "/sessionId" } },
	{ "queue-operation", .fields = { "/operation" } },
	{ "permission-mode", .fields = { "/sessionId" } },
	{ 0 },
};

static bool is_rejected(json_object *object)
{
	return has_text(value_at(object, "permissionDecision"), "decision", "reject");
}

static bool read_line(const struct transcript_sink *sink, json_object *line)
{
	json_object *message = json_get(line, "message", json_type_object), *part;
	bool is_denied = json_get_string(line, "toolDenialKind", NULL) || is_rejected(line);
	bool is_users = has_text(line, "type", "user");

	if (!value_at(message, "content") || (!is_users && !has_text(line, "type", "assistant")))
		return false;
	if (!json_get_bool(line, "isMeta"))
		sink->speech(sink->context, is_users, value_at(message, "content"));
	json_each(part, json_get(message, "content", json_type_array)) {
		if (has_text(part, "type", "tool_use"))
			sink->call(sink->context, text_at(part, "id"), text_at(part, "name"),
				   value_at(part, "input"));
		else if (has_text(part, "type", "tool_result"))
			sink->result(sink->context, text_at(part, "tool_use_id"),
				     value_at(part, "content"), json_get_bool(part, "is_error"),
				     is_denied || is_rejected(part));
	}
	return true;
}

static void follow_answer(const struct progress_sink *sink, json_object *line)
{
	json_object *message = value_at(line, "message"), *usage = value_at(message, "usage");
	const char *text = text_at(first_at(message, "content"), "text");

	if (json_get_bool(line, "isApiErrorMessage")) {
		tell_turn(sink,
			  (struct turn_news){ TURN_FAILED, text,
					      count_at(value_at(line, "quotaLimits"), "resetsAt") *
						      1000 });
		return;
	}
	sink->use(sink->context,
		  &(struct model_use){
			  text_at(message, "id"), text_at(message, "model"),
			  count_at(usage, "input_tokens"),
			  count_at(usage, "cache_read_input_tokens"),
			  count_at(usage, "output_tokens"),
			  count_at(usage, "cache_creation_input_tokens"),
			  .written_for_long = count_at(value_at(usage, "cache_creation"),
						       "ephemeral_1h_input_tokens") });
}

/* It writes these as it exits. */
static void follow_totals(const struct progress_sink *sink, json_object *line)
{
	struct model_use totals = { "", .model = "" };
	json_object *models = json_get(line, "modelUsage", json_type_object);
	json_object_iter each;

	if (!models)
		return;
	json_object_object_foreachC(models, each) {
		totals.fresh += count_at(each.val, "inputTokens");
		totals.cached += count_at(each.val, "cacheReadInputTokens");
		totals.written += count_at(each.val, "cacheCreationInputTokens");
		totals.out += count_at(each.val, "outputTokens");
	}
	if (!json_get_bool(line, "hasUnknownModelCost"))
		totals.dollars = json_object_get_double(value_at(line, "totalCostUSD"));
	sink->totals(sink->context, &totals);
}

static bool follow_line(const struct progress_sink *sink, json_object *line)
{
	json_object *message = json_get(line, "message", json_type_object);
	bool is_users = message && has_text(line, "type", "user");

	if (value_at(message, "parts"))
		return false;
	if (message && has_text(line, "type", "assistant"))
		follow_answer(sink, line);
	else if (is_users && str_after(text_at(first_at(message, "content"), "text"), INTERRUPTED))
		tell_turn(sink, (struct turn_news){ .kind = TURN_INTERRUPTED });
	else if (is_users && value_at(line, "turnOrigin") && *text_at(message, "content") != '<')
		tell_turn(sink, (struct turn_news){ .kind = TURN_BEGUN });
	else if (has_text(line, "subtype", "turn_duration"))
		tell_turn(sink, (struct turn_news){
					.kind = count_at(line, "pendingBackgroundAgentCount") ?
							TURN_LEFT_TO_HELPERS :
							TURN_ENDED });
	else if (has_text(line, "type", "cost-state"))
		follow_totals(sink, line);
	else
		return false;
	return true;
}

/* Those that it ranks highest. */
static json_object *own_settings(const struct provider_setup *setup)
{
	return json_part(json_part(setup->profile, "files"), "settings.json");
}

/* A company's gateway signs in to the cloud itself, and may want a token of its own. */
static int choose_cloud_gateway(const struct provider_setup *setup, const char *url_env,
				const char *skip, struct error *err)
{
	setup->use_key(setup, "ANTHROPIC_AUTH_TOKEN", url_env, NULL);
	if (!*setup->value_of(setup, url_env))
		return error_set(err, "%s is set, and %s does not name the gateway", skip, url_env);
	return setup->set_variable(setup, skip, "1", err);
}

/* As in AWS's own libraries, a profile comes before the variables. The caller owns the result. */
static char *make_aws_command(const struct provider_setup *setup)
{
	static const char print[] =
		"echo $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY $AWS_SESSION_TOKEN";
	const char *profile = setup->value_of(setup, "AWS_PROFILE");
	scoped_strv struct strv words = { 0 };

	if (!*profile && *setup->value_of(setup, "AWS_ACCESS_KEY_ID"))
		return xstrdup(print);
	strv_split(&words, "aws configure export-credentials --format env", " ");
	if (*profile)
		strv_printf(&words, "--profile=%s", profile);

	scoped_free char *ask = text_command(&words);
	return xasprintf("keys=$(%s) && unset AWS_SESSION_TOKEN && eval \"$keys\" && %s", ask,
			 print);
}

static int choose_bedrock(const struct provider_setup *setup, struct error *err)
{
	static const char url_env[] = "ANTHROPIC_BEDROCK_BASE_URL";
	const char *region = provider_name_in(setup, "AWS_REGION", "us-east-1", err);

	if (!region)
		return -1;
	if (provider_is_on(setup, "CLAUDE_CODE_SKIP_BEDROCK_AUTH"))
		return choose_cloud_gateway(setup, url_env, "CLAUDE_CODE_SKIP_BEDROCK_AUTH", err);

	scoped_free char *url = xasprintf("https://bedrock-runtime.%s.amazonaws.com", region);
	scoped_free char *command = make_aws_command(setup);
	struct helped_key key = { "AWS_ACCESS_KEY_ID", url_env, command, .region = region };

	if (*setup->value_of(setup, "AWS_BEARER_TOKEN_BEDROCK"))
		key = (struct helped_key){ "AWS_BEARER_TOKEN_BEDROCK", .url_env = url_env };
	setup->use_helper(setup, key, url);
	json_set_string(json_part(own_settings(setup), "env"), "AWS_PROFILE", "");
	return setup->set_variable(setup, "AWS_REGION", region, err) < 0 ?
		       -1 :
		       setup->set_variable(setup, "AWS_SECRET_ACCESS_KEY", STAND_IN, err);
}

static int choose_vertex(const struct provider_setup *setup, struct error *err)
{
	static const char url_env[] = "ANTHROPIC_VERTEX_BASE_URL";
	const char *region = provider_name_in(setup, "CLOUD_ML_REGION", "us-east5", err);

	if (!region)
		return -1;
	if (provider_is_on(setup, "CLAUDE_CODE_SKIP_VERTEX_AUTH"))
		return choose_cloud_gateway(setup, url_env, "CLAUDE_CODE_SKIP_VERTEX_AUTH", err);

	scoped_free char *host = provider_vertex_url(region);
	scoped_free char *url = xasprintf("%s/v1", host);

	setup->use_helper(setup,
			  (struct helped_key){ "ANTHROPIC_AUTH_TOKEN", url_env,
					       .command = VERTEX_TOKEN_COMMAND },
			  url);
	return setup->set_variable(setup, "CLAUDE_CODE_SKIP_VERTEX_AUTH", "1", err);
}

/* Only the user's own, since it runs on the host. */
static void choose_key_helper(const struct provider_setup *setup, const char *name)
{
	scoped_json json_object *settings = provider_read_users(setup, name, IGNORED);
	const char *command = text_at(settings, "apiKeyHelper");

	if (!*command || setup->is_passed(setup, HELPERS_KEY) || setup->is_writable(setup, name))
		return;
	setup->use_helper(
		setup, (struct helped_key){ HELPERS_KEY, "ANTHROPIC_BASE_URL", .command = command },
		"https://api.anthropic.com");
	json_set_string(own_settings(setup), "apiKeyHelper", "echo {$" HELPERS_KEY "}");
}

static int choose_provider(const struct provider_setup *setup, const char *name, struct error *err)
{
	bool is_bedrock = provider_is_on(setup, "CLAUDE_CODE_USE_BEDROCK");
	const char *cloud = is_bedrock ? "CLAUDE_CODE_USE_BEDROCK" : "CLAUDE_CODE_USE_VERTEX";

	if (!provider_is_on(setup, cloud)) {
		choose_key_helper(setup, name);
		return 0;
	}
	/* Then the user has given the run the cloud's credentials. */
	if (setup->is_passed(setup, cloud) ||
	    setup->is_passed(setup, is_bedrock ? "AWS_SECRET_ACCESS_KEY" :
						 "GOOGLE_APPLICATION_CREDENTIALS"))
		return 0;
	setup->drop_keys(setup);
	if (setup->set_variable(setup, cloud, "1", err) < 0)
		return -1;
	return is_bedrock ? choose_bedrock(setup, err) : choose_vertex(setup, err);
}

static const struct hook_format hook = {
	.tool_key = "tool_name",
	.input_key = "tool_input",
	.id_key = "tool_use_id",
	.events[MOMENT_START] = { "SessionStart" },
	.events[MOMENT_PROMPT] = { "UserPromptSubmit" },
	.events[MOMENT_RESULT] = { "PostToolUse", "PostToolUseFailure" },
	.events[MOMENT_STOP] = { "Stop", "StopFailure" },
	.allowance = HOOK_PERMISSION("\"allow\""),
	.denial = HOOK_PERMISSION_DENIED,
	.leaves_to_agent = is_planning,
};

const struct agent_adapter claude_adapter = {
	.hook = &hook,
	.tools = tools,
	.harmless_tools = harmless_tools,
	.project_settings = ".claude",
	.project_instructions = "CLAUDE.md",
	.transcript = { signatures, read_line, follow_line, .helpers_folder = "STEM/subagents" },
	.choose_provider = choose_provider,
};
