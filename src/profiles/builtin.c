#include "paddock/profiles/builtin.h"

#include "paddock/base/embed.h"

#include <strings.h>

/*
 * A row for each agent: its name, which is also that of its profile in this folder, and its
 * adapter. An agent that behaves as another does needs no C file, and names the other's adapter.
 */
/* clang-format off */
#define AGENTS(ROW) \
	ROW(claude, claude_adapter) \
	ROW(codex, codex_adapter) \
	ROW(copilot, copilot_adapter) \
	ROW(gemini, gemini_adapter) \
	ROW(opencode, opencode_adapter) \
	ROW(pi, pi_adapter) \
	ROW(qwen, qwen_adapter)

#define DECLARE(name, adapter) \
	EMBED(name##_profile, "src/profiles/" #name ".json"); \
	extern const struct agent_adapter adapter;
#define LIST(name, adapter) { #name, name##_profile, &(adapter) },

AGENTS(DECLARE)

const struct builtin_agent builtin_agents[] = { AGENTS(LIST) { 0 } };
/* clang-format on */

const struct builtin_agent *builtin_find(const char *name)
{
	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		if (str_eq(agent->name, name))
			return agent;
	return NULL;
}

char *builtin_list_names(void)
{
	struct buf names = { 0 };

	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++) {
		if (agent > builtin_agents)
			buf_puts(&names, agent[1].name ? ", " : " or ");
		buf_puts(&names, agent->name);
	}
	return buf_take(&names);
}

const struct agent_tool *builtin_find_tool(const char *name)
{
	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		for (const struct agent_tool *tool = agent->adapter->tools; tool && tool->name;
		     tool++)
			if (strcasecmp(tool->name, name) == 0)
				return tool;
	return NULL;
}

bool builtin_tool_is_harmless(const char *name)
{
	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		for (const char *const *tool = agent->adapter->harmless_tools; tool && *tool;
		     tool++)
			if (str_eq(*tool, name))
				return true;
	return false;
}

void builtin_list_certificate_variables(struct strv *names)
{
	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		if (agent->adapter->certificates_variable)
			strv_push(names, agent->adapter->certificates_variable);
}

const char *builtin_unwrap_output(const char *output)
{
	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++) {
		const char *prefix = agent->adapter->transcript.output_prefix;

		if (prefix && str_after(output, prefix))
			return output + strlen(prefix);
	}
	return output;
}

void transcript_gather(json_object *content, struct buf *text)
{
	json_object *part;

	if (json_object_is_type(content, json_type_array)) {
		json_each(part, content)
			transcript_gather(part, text);
		return;
	}

	const char *words = json_string(content, json_get_string(content, "text", ""));
	if (*words)
		buf_printf(text, "%s%s", text->length ? "\n" : "", words);
}

static void pass_call(void *context, const char *id, const char *name, json_object *input)
{
	(void)context, (void)id, (void)name, (void)input;
}

static void pass_result(void *context, const char *id, json_object *content, bool has_failed,
			bool is_denied)
{
	(void)context, (void)id, (void)content, (void)has_failed, (void)is_denied;
}

void builtin_read_speech(json_object *line,
			 void (*speech)(void *context, bool is_users, json_object *content),
			 void *context, struct strv *seen)
{
	const struct transcript_sink sink = { context, speech, pass_call, pass_result, seen };

	for (const struct builtin_agent *agent = builtin_agents; agent->name; agent++)
		if (agent->adapter->transcript.read && agent->adapter->transcript.read(&sink, line))
			return;
}
