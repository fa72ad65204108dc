#include "command.h"

#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/kinds/kind.h"
#include "paddock/kinds/shell.h"

#define PATTERN_MAX_BYTES 2000
#define ARGV_KEPT_BYTES ((size_t)64 * 1024)

static void read_command(struct subject *subject, const char *tool_name, json_object *input)
{
	const char *signs = json_get_string(input, "signs", NULL);
	const char *program = json_get_string(input, "program", NULL);

	(void)tool_name;
	if (signs) {
		strv_push(&subject->argv, SIGNING_PROGRAM);
		strv_push(&subject->argv, signs);
		return;
	}
	json_get_strv(input, "argv", &subject->argv);
	if (subject->argv.count == 0)
		strv_push(&subject->argv, "");
	if (program)
		str_replace(&subject->argv.items[0], program);
	str_replace(&subject->resolved, json_get_string(input, "resolved", NULL));
	str_replace(&subject->name, json_get_string(input, "function", NULL));
}

/* How many words say what a command does, where the rest only say to what; else 0. */
static size_t count_verbs(const struct strv *argv)
{
	const char *name = path_base(argv->items[0]);
	size_t count = str_eq(name, "git") ? 2 : 0;

	if (str_eq(name, "gh") || str_eq(name, "glab"))
		count = 3;
	for (size_t i = 1; i < count; i++)
		if (i >= argv->count || argv->items[i][0] == '-')
			return 0;
	return count;
}

char *command_suggest(const struct strv *argv, const struct command_pattern *asking)
{
	struct command_line line = { argv->items[0], NULL, argv->items + 1, argv->count - 1 };
	size_t verbs = count_verbs(argv);
	scoped_buf struct buf text = { 0 };

	/* A push's other arguments can force it, or delete a branch. */
	bool is_push = verbs == 2 && str_eq(argv->items[1], "push");

	verbs = is_push ? 0 : verbs;
	if (!is_push && asking && command_pattern_literals(asking) >= MAX(verbs, 2U) &&
	    command_pattern_matches(asking, &line, false))
		return xstrdup(asking->text);
	for (size_t i = 0; i < (verbs ? verbs : argv->count); i++)
		pattern_append_word(&text, i == 0 ? path_base(argv->items[0]) : argv->items[i]);
	if (verbs)
		buf_puts(&text, " *");
	return text.length <= PATTERN_MAX_BYTES ? buf_take(&text) : NULL;
}

static char *suggest_command(const struct subject *subject, const struct command_pattern *asking)
{
	const char *text = subject_shell_text(subject);
	scoped_shell_parts struct shell_parts parts = { 0 };
	bool is_one = text && shell_split(text, &parts) && parts.count == 1 &&
		      !strchr(parts.items[0].items[0], '/');

	return command_suggest(is_one ? &parts.items[0] : &subject->argv, asking);
}

char *command_spell_exactly(const struct strv *argv)
{
	scoped_buf struct buf text = { 0 };

	strv_each(word, argv)
		pattern_append_word(&text, word);
	return text.length <= PATTERN_MAX_BYTES ? buf_take(&text) : NULL;
}

/* A function is allowed where it is declared, and by no rule. */
static const char *narrow_command(const struct subject *subject, json_object *rules)
{
	scoped_free char *pattern = subject->name ? NULL : command_spell_exactly(&subject->argv);

	if (!pattern)
		return NULL;

	json_object *rule = json_object_new_object();
	json_set_string(rule, "match", pattern);
	json_object_array_add(rules, rule);
	return NULL;
}

static char *suggest_host_command(const struct subject *subject,
				  const struct command_pattern *asking)
{
	if (!subject->name)
		return suggest_command(subject, asking);

	scoped_free char *command = command_suggest(&subject->argv, NULL);
	return command ? xasprintf("%s(): %s", subject->name, command) : NULL;
}

/* "FUNCTION(): COMMAND" */
static void split_host_grant(const char *pattern, json_object *rule)
{
	scoped_free char *function = xstrndup(pattern, strcspn(pattern, "( "));
	const char *command = str_after(pattern + strlen(function), "(): ");

	json_set_string(rule, "function", command ? function : NULL);
	json_set_string(rule, "match", command);
}

static char *summarise_signature(const char *kind, const char *payload)
{
	const char *body = strstr(payload, "\n\n");
	const char *subject = body ? body + 2 : "";

	return xasprintf("sign the %s \"%.*s\"", kind, (int)strcspn(subject, "\n"), subject);
}

static char *summarise(const char *tool_name, json_object *input)
{
	scoped_strv struct strv argv = { 0 };

	if (json_get_string(input, "signs", NULL))
		return summarise_signature(json_get_string(input, "signs", ""),
					   json_get_string(input, "payload", ""));
	if (json_get_string(input, "function", NULL)) {
		const char *list = json_exact(json_object_object_get(input, "arguments"), NULL);

		return xasprintf("%s(%.*s)", json_get_string(input, "function", ""),
				 (int)strlen(list) - 2, list + 1);
	}
	return json_get_strv(input, "argv", &argv) ? text_command(&argv) : xstrdup(tool_name);
}

/* A bracket or backslash inside an argument is escaped, so no argument can pass for two. */
static char *bracket_argv(json_object *input)
{
	scoped_strv struct strv argv = { 0 };
	struct buf out = { 0 };

	json_get_strv(input, "argv", &argv);
	for (size_t i = 0; i < argv.count; i++) {
		buf_puts(&out, i ? " [" : "[");
		for (const char *at = argv.items[i]; *at; at++) {
			if (*at == ']' || *at == '\\')
				buf_putc(&out, '\\');
			buf_putc(&out, *at);
		}
		buf_putc(&out, ']');
	}
	return buf_take(&out);
}

static void list_command(const struct request *request, fact_fn *take, void *context)
{
	const char *signs = json_get_string(request->input, "signs", NULL);
	scoped_strv struct strv lines = { 0 };

	take(context, "program", FACT_PLAIN, request->program ? request->program : "");
	if (request->resolved)
		take(context, "which is", FACT_PLAIN, request->resolved);
	if (signs) {
		const char *payload = json_get_string(request->input, "payload", "");
		const char *body = strstr(payload, "\n\n");
		scoped_free char *headers = xstrndup(payload, body ? (size_t)(body - payload) :
								     strlen(payload));

		strv_split(&lines, headers, "\n");
		take(context, "key", FACT_PLAIN, json_get_string(request->input, "key", ""));
		facts_list(signs, FACT_CENTRAL, &lines, take, context);
		strv_free(&lines);
		strv_split(&lines, body ? body : "", "\n");
		facts_list("message", FACT_CENTRAL, &lines, take, context);
		return;
	}

	scoped_free char *argv = bracket_argv(request->input);
	take(context, "argv", FACT_CENTRAL, argv);
	if (json_get_string(request->input, "forcedBy", NULL)) {
		scoped_free char *text = xasprintf(
			"%.100s forces the push, or deletes: what the remote has may be lost",
			json_get_string(request->input, "forcedBy", ""));

		take(context, "CAREFUL", FACT_WARNING, text);
	}
	if (json_get_string(request->input, "function", NULL)) {
		take(context, "function", FACT_CENTRAL,
		     json_get_string(request->input, "function", ""));
		take(context, "arguments", FACT_CENTRAL,
		     json_exact(json_object_object_get(request->input, "arguments"), NULL));
	}

	const char *files = json_get_string(request->input, "files", "");
	take(context, "in", FACT_PLAIN,
	     str_eq(files, "none") ? "an empty folder, as it changes its user" :
				     json_get_string(request->input, "cwd", ""));
	if (str_eq(files, "run"))
		take(context, "", FACT_PLAIN,
		     "with the run's own files and commits, and your git settings");
	json_get_strv(request->input, "remotes", &lines);
	facts_list("remote", FACT_PLAIN, &lines, take, context);
	strv_free(&lines);
	json_get_strv(request->input, "commits", &lines);
	facts_list("commits", FACT_PLAIN, &lines, take, context);
	if (json_get_string(request->input, "hooks", NULL))
		take(context, "hooks", FACT_PLAIN, "off: git will execute none on the host");
}

/* Marks the input as "truncated" if it has had to cut. */
static void abridge_exec(json_object *input)
{
	json_object *argv = json_get(input, "argv", json_type_array);
	size_t count = json_count(argv);
	size_t room = ARGV_KEPT_BYTES;

	for (size_t i = 0; i < count; i++) {
		json_object *word = json_object_array_get_idx(argv, i);
		size_t size = (size_t)json_object_get_string_len(word) + 1;

		if (size > room) {
			json_object_array_put_idx(argv, i,
						  json_object_new_string_len(
							  json_object_get_string(word), (int)room));
			json_object_array_del_idx(argv, i + 1, count - i - 1);
			json_set_bool(input, "truncated", true);
			return;
		}
		room -= size;
	}
}

static void reword_exec(const struct request *request, struct wording *wording)
{
	if (str_after(json_get_string(request->input, "program", ""), INSIDE_BIN "/") &&
	    !str_eq(request->tool_name, "paddock") && !str_eq(request->tool_name, "sudo") &&
	    !str_after(request->tool_name, "apt"))
		wording->headline = "run a command that is forwarded OUTSIDE THE SANDBOX";
}

const struct kind exec_kind = {
	.wording = { "run a command inside its sandbox", "is held by the policy" },
	.reword = reword_exec,
	.summarise = summarise,
	.list_facts = list_command,
	.abridge = abridge_exec,
	.read = read_command,
	.suggest = suggest_command,
	.narrow = narrow_command,
	.gates_children = true,
};

static void reword_host(const struct request *request, struct wording *wording)
{
	if (json_get_string(request->input, "signs", NULL))
		wording->headline = "SIGN with your key, outside the sandbox";
}

const struct kind host_kind = {
	.wording = { "run OUTSIDE THE SANDBOX", "would run outside the sandbox" },
	.reword = reword_host,
	.summarise = summarise,
	.list_facts = list_command,
	.can_send = true,
	.read = read_command,
	.suggest = suggest_host_command,
	.narrow = narrow_command,
	.split_grant = split_host_grant,
	.can_forward = true,
};
