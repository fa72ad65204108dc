/*
 * OpenCode. It calls the hook through a plug-in, which is told its providers in a variable. It
 * keeps its conversations in a database, so the plug-in also writes a transcript, in pi's form.
 */
#include "lines.h"
#include "paddock/base/embed.h"
#include "paddock/base/user.h"
#include "paddock/profiles/adapter.h"
#include "providers.h"

EMBED(opencode_plugin, "src/profiles/opencode.ts");

static const struct agent_tool tools[] = { { "list", .family = "search" }, { 0 } };

static const char *const harmless_tools[] = { "question", "task",      "todowrite",
					      "webfetch", "websearch", NULL };

/* The NAME of "{env:NAME}", for the caller to own; NULL for another text, or if it is not set. */
static char *variable_in(const char *text)
{
	const char *rest = str_after(text, "{env:");
	scoped_free char *name = rest && str_ends_in(rest, "}") ? xstrndup(rest, strlen(rest) - 1) :
								  NULL;

	return name && user_getenv(name) ? TAKE(name) : NULL;
}

static int add_provider(const struct provider_setup *setup, json_object *urls, const char *name,
			json_object *provider, struct error *err)
{
	json_object *options = value_at(provider, "options");
	scoped_free char *key = variable_in(text_at(options, "apiKey"));
	scoped_free char *url_env = variable_in(text_at(options, "baseURL"));
	const char *named = json_string(first_at(provider, "env"), "");

	return provider_add_named(setup, urls, name,
				  url_env ? user_getenv(url_env) :
					    json_get_string(options, "baseURL", NULL),
				  key || !user_getenv(named) ? key : named, err);
}

static int choose_provider(const struct provider_setup *setup, const char *name, struct error *err)
{
	static const char *const files[] = { ".config/opencode/config.json",
					     ".config/opencode/opencode.json",
					     ".config/opencode/opencode.jsonc" };
	scoped_json json_object *config = json_object_new_object();
	scoped_json json_object *told = json_object_new_object();
	json_object_iter each;

	(void)name;
	for (size_t i = 0; i < ARRAY_LEN(files); i++) {
		scoped_json json_object *file = provider_read_users(setup, files[i], err);

		if (!file)
			return -1;
		json_blend(config, file);
	}
	json_set(told, "urls", provider_usual_urls());
	json_object_object_foreachC(json_part(config, "provider"), each)
		if (add_provider(setup, value_at(told, "urls"), each.key, each.val, err) < 0)
			return -1;
	json_set_string(setup->profile, "providers", json_exact(told, NULL));
	return 0;
}

static const struct hook_format hook = {
	.tool_key = "tool_name",
	.input_key = "tool_input",
	.id_key = "tool_use_id",
	.allowance = "{\"block\":false}\n",
	.denial = "{\"block\":true,\"reason\":REASON}\n",
	.helper_name = "opencode.ts",
	.helper = opencode_plugin,
};

const struct agent_adapter opencode_adapter = {
	.hook = &hook,
	.tools = tools,
	.harmless_tools = harmless_tools,
	.project_settings = ".opencode",
	.choose_provider = choose_provider,
};
