/* pi. It calls the hook through an extension, which is told its providers in a variable. */
#include "lines.h"
#include "paddock/base/embed.h"
#include "paddock/base/path.h"
#include "paddock/base/user.h"
#include "paddock/profiles/adapter.h"
#include "paddock/profiles/words.h"
#include "providers.h"

EMBED(pi_extension, "src/profiles/pi.ts");

static const struct agent_tool tools[] = {
	{ "bash", .family = "bash" },	{ "read", .family = "read" },
	{ "grep", .family = "search" }, { "find", .family = "search", .pattern_key = "pattern" },
	{ "ls", .family = "search" },	{ "write", .family = "write" },
	{ "edit", .family = "edit" },	{ 0 },
};

static const struct line_signature signatures[] = {
	{ "session", .fields = { "/version", "/cwd" } },
	{ "session", .fields = { "/id", "/timestamp", "/cwd" } },
	{ "message", .fields = { "/message/role", "/message/content" } },
	{ 0 },
};

static bool read_line(const struct transcript_sink *sink, json_object *line)
{
	json_object *message = json_get(line, "message", json_type_object), *part;

	if (!message || !has_text(line, "type", "message"))
		return false;
	if (has_text(message, "role", "toolResult"))
		sink->result(sink->context, text_at(message, "toolCallId"),
			     value_at(message, "content"), json_get_bool(message, "isError"),
			     false);
	else if (has_text(message, "role", "user") || has_text(message, "role", "assistant"))
		sink->speech(sink->context, has_text(message, "role", "user"),
			     value_at(message, "content"));
	json_each(part, json_get(message, "content", json_type_array))
		if (has_text(part, "type", "toolCall"))
			sink->call(sink->context, text_at(part, "id"), text_at(part, "name"),
				   value_at(part, "arguments"));
	return true;
}

static bool follow_line(const struct progress_sink *sink, json_object *line)
{
	json_object *message = json_get(line, "message", json_type_object),
		    *usage = value_at(message, "usage");

	if (!has_text(line, "type", "message") || !has_text(message, "role", "assistant"))
		return false;
	sink->use(sink->context,
		  &(struct model_use){ text_at(line, "id"), text_at(message, "model"),
				       count_at(usage, "input"), count_at(usage, "cacheRead"),
				       count_at(usage, "output"), count_at(usage, "cacheWrite"),
				       .dollars = json_object_get_double(
					       value_at(value_at(usage, "cost"), "total")) });
	if (has_text(message, "stopReason", "error"))
		tell_turn(sink, (struct turn_news){ TURN_MAY_RETRY,
						    .text = text_at(message, "errorMessage") });
	else if (has_text(message, "stopReason", "aborted"))
		tell_turn(sink, (struct turn_news){ .kind = TURN_INTERRUPTED });
	else if (!has_text(message, "stopReason", "toolUse"))
		tell_turn(sink, (struct turn_news){ .kind = TURN_ENDED });
	return true;
}

/* As $NAME or ${NAME}; or in older releases, bare. The caller owns it; NULL if it is not set. */
static char *variable_in(json_object *provider)
{
	const char *key = json_get_string(provider, "apiKey", "");

	key += strspn(key, "${");

	scoped_free char *name = xstrndup(key, strlen(key) - str_ends_in(key, "}"));
	return user_getenv(name) ? TAKE(name) : NULL;
}

/* Pi would send those too to the address that the extension gives their provider. */
static bool has_model_elsewhere(json_object *provider)
{
	json_object *model;

	json_each(model, json_get(provider, "models", json_type_array))
		if (json_get_string(model, "baseUrl", NULL))
			return true;
	return false;
}

static int add_provider(const struct provider_setup *setup, json_object *urls, const char *name,
			json_object *provider, struct error *err)
{
	scoped_free char *key = variable_in(provider);

	if (provider_add_named(setup, urls, name, json_get_string(provider, "baseUrl", NULL), key,
			       err) < 0)
		return -1;
	if (json_get_string(urls, name, NULL) && has_model_elsewhere(provider))
		return error_set(err,
				 "a model of \"%s\" in pi's models.json has a baseUrl of its own, "
				 "and its key can go to only one; make it a provider by itself",
				 name);
	return 0;
}

static int choose_provider(const struct provider_setup *setup, const char *name, struct error *err)
{
	scoped_free char *beside = xasprintf("%.*ssettings.json", (int)(path_base(name) - name),
					     name);
	scoped_json json_object *models = provider_read_users(setup, name, err);
	scoped_json json_object *settings = models ? provider_read_users(setup, beside, err) : NULL;
	scoped_json json_object *told = json_object_new_object();
	json_object *providers = json_get(models, "providers", json_type_object),
		    *variables = provider_usual_urls();
	json_object_iter each;

	json_set(told, "urls", variables);
	if (!settings)
		return -1;
	if (providers)
		json_object_object_foreachC(providers, each)
			if (add_provider(setup, variables, each.key, each.val, err) < 0)
				return -1;
	if (!words_give(&setup->arguments, "--provider --model --models"))
		json_set_string(told, "wanted", json_get_string(settings, "defaultProvider", NULL));
	json_set_string(setup->profile, "providers", json_exact(told, NULL));
	return 0;
}

static const struct hook_format hook = {
	.tool_key = "toolName",
	.input_key = "input",
	.id_key = "toolCallId",
	.events[MOMENT_START] = { "SessionStart" },
	.events[MOMENT_PROMPT] = { "UserPromptSubmit" },
	.events[MOMENT_RESULT] = { "PostToolUse" },
	.events[MOMENT_STOP] = { "Stop" },
	.allowance = "{\"block\":false}\n",
	.denial = "{\"block\":true,\"reason\":REASON}\n",
	.helper_name = "pi.ts",
	.helper = pi_extension,
};

const struct agent_adapter pi_adapter = {
	.hook = &hook,
	.tools = tools,
	.project_settings = ".pi",
	.transcript = { signatures, read_line, .follow = follow_line },
	.provider_key = "piModels",
	.choose_provider = choose_provider,
};
