/* The kind "tool": a call that an agent's hook reports, or a job. */

#include "command.h"
#include "looking.h"
#include "paddock/base/text.h"
#include "paddock/kinds/kind.h"
#include "paddock/kinds/shell.h"
#include "paddock/model/patch.h"
#include <fnmatch.h>

#define TEXT_KEPT_BYTES 4096
#define CONTEXT_LINES 2

static const char *const of_edit[] = { "old_string", "new_string", "oldText", "newText" };

struct listing {
	fact_fn *take;
	void *context;
	const char *label; /* of the next line */
};

static void add_line(struct listing *to, enum fact_weight weight, const char *mark,
		     const char *line)
{
	scoped_free char *text = xasprintf("%s%s", mark, line);
	scoped_free char *spaced = str_substitute(text, "\t", "    ");

	to->take(to->context, to->label, weight, *mark ? spaced : text);
	to->label = "";
}

/* Empty lines count too. */
static void split_lines(const char *text, struct strv *lines)
{
	for (; *text; text += strcspn(text, "\n"), text += *text == '\n')
		strv_adopt(lines, xstrndup(text, strcspn(text, "\n")));
}

/* The lines that both start with, and end with, are shown as context. */
static void list_change(struct listing *to, const char *old_text, const char *new_text)
{
	scoped_strv struct strv old = { 0 };
	scoped_strv struct strv new = { 0 };
	size_t head = 0, tail = 0;

	split_lines(old_text, &old);
	split_lines(new_text, &new);
	while (head < MIN(old.count, new.count) && str_eq(old.items[head], new.items[head]))
		head++;
	while (head + tail < MIN(old.count, new.count) &&
	       str_eq(old.items[old.count - 1 - tail], new.items[new.count - 1 - tail]))
		tail++;
	for (size_t i = head - MIN(head, (size_t)CONTEXT_LINES); i < old.count - tail; i++)
		add_line(to, i < head ? FACT_HEARSAY : FACT_REMOVED, i < head ? "  " : "- ",
			 old.items[i]);
	for (size_t i = head; i < MIN(new.count, new.count - tail + CONTEXT_LINES); i++)
		add_line(to, i < new.count - tail ? FACT_ADDED : FACT_HEARSAY,
			 i < new.count - tail ? "+ " : "  ", new.items[i]);
	if (*to->label)
		add_line(to, FACT_PLAIN, "",
			 str_eq(old_text, new_text) ? "nothing" : "only a line's end");
}

/* Says whether the object is one replacement, as any of the agents writes it. */
static bool list_edit(struct listing *to, json_object *edit)
{
	bool is_edit = false;

	for (size_t i = 0; i < ARRAY_LEN(of_edit); i += 2) {
		const char *old_text = json_get_string(edit, of_edit[i], NULL),
			   *new_text = json_get_string(edit, of_edit[i + 1], NULL);

		to->label = "change";
		if (old_text || new_text)
			list_change(to, old_text ? old_text : "", new_text ? new_text : "");
		is_edit |= old_text || new_text;
	}
	return is_edit;
}

static void list_text(struct listing *to, const char *text, bool is_patch)
{
	scoped_strv struct strv lines = { 0 };

	split_lines(text, &lines);
	strv_each(line, &lines) {
		if (!is_patch ||
		    !(str_eq(line, "*** Begin Patch") || str_eq(line, "*** End Patch")))
			add_line(to,
				 !is_patch || *line == '*' ? FACT_CENTRAL :
							     fact_weight_of_mark(*line),
				 "", line);
	}
}

static void list_field(struct listing *to, const char *tool, const char *key, json_object *value)
{
	bool is_text = json_object_is_type(value, json_type_string),
	     is_patch = str_eq(tool, PATCH_TOOL);
	const char *text = is_text ? json_object_get_string(value) : json_exact(value, NULL);
	json_object *edit;

	if (str_eq(key, "edits") && json_object_is_type(value, json_type_array)) {
		json_each(edit, value)
			if (!list_edit(to, edit))
				add_line(to, FACT_PLAIN, "", json_exact(edit, NULL));
	} else if (is_text && str_eq(key, "command")) {
		to->label = is_patch ? "change" : "command";
		list_text(to, text, is_patch);
	} else if (is_text && str_eq(key, "code")) {
		to->label = "code";
		list_text(to, text, false);
	} else if (is_text && str_eq(key, "content") && *text) {
		to->label = "content";
		list_change(to, "", text);
	} else if (is_text && str_eq(key, "description")) {
		to->take(to->context, "its words", FACT_HEARSAY, text);
	} else if (!str_eq(key, "replace_all") || json_object_get_boolean(value)) {
		scoped_free char *named = xasprintf("%s: %s", key, text);

		to->take(to->context, "with", FACT_PLAIN, named);
	}
}

/* What a person is shown of a tool call: its command, or the change that it would make. */
static void list_facts(const struct request *request, fact_fn *take, void *context)
{
	struct listing to = { take, context, "file" };
	scoped_strv struct strv paths = { 0 };
	json_object_iter field;

	take(context, "tool", FACT_PLAIN, request->tool_name);
	json_get_strv(request->input, INPUT_PATHS, &paths);
	strv_each(path, &paths)
		add_line(&to, FACT_CENTRAL, "", path);
	if (!request->input)
		return;

	bool is_edit = list_edit(&to, request->input);
	json_object_object_foreachC(request->input, field) {
		bool is_path = paths.count > 0 &&
			       (str_eq(field.key, "file_path") || str_eq(field.key, "path"));

		bool is_spelled = str_eq(field.key, "argv") &&
				  json_get_string(request->input, "command", NULL);

		if (!is_path && !is_spelled && !str_eq(field.key, INPUT_PATHS) &&
		    !(is_edit && STR_INDEX(of_edit, field.key) >= 0))
			list_field(&to, request->tool_name, field.key, field.val);
	}
}

static void read_tool(struct subject *subject, const char *name, json_object *input)
{
	static const char *const keys[] = { "command", "file_path", "path", "url" };

	subject->name = xstrdup(name);
	for (size_t i = 0; !subject->text && i < ARRAY_LEN(keys); i++)
		str_replace(&subject->text, json_get_string(input, keys[i], NULL));
	/* A job's variables could make any program do anything. */
	subject->only_looks = subject_shell_text(subject) &&
			      !json_object_object_get(input, "env") &&
			      shell_only_looks(subject->text);
	if (str_eq(name, PATCH_TOOL) && subject->text)
		subject->patches = patch_read(subject->text, &subject->paths);
	if (json_get(input, INPUT_PATHS, json_type_array)) {
		strv_free(&subject->paths);
		json_get_strv(input, INPUT_PATHS, &subject->paths);
	}
}

/* A patch that only adds files is a write. */
static void prepare_tool(struct candidate *candidate)
{
	const struct subject *subject = candidate->subject;

	candidate->family = subject->patches == PATCH_ADDS ? "write" : tool_family(subject->name);
}

static int compile_tool(struct name_pattern *pattern, struct error *err)
{
	if (*pattern->text && !strchr(pattern->text, ' '))
		return 0;
	return error_set(
		err, "\"%s\" is not a tool's name; a pattern for shell text goes in \"command\"",
		pattern->text);
}

static bool matches_tool(const struct name_pattern *pattern, const struct candidate *candidate,
			 bool loose)
{
	const struct subject *subject = candidate->subject;

	if (subject_shell_text(subject) &&
	    str_eq(pattern->text, subject->only_looks ? "bash-look" : "bash-act"))
		return true;
	return fnmatch(pattern->text, subject->name, FNM_CASEFOLD) == 0 ||
	       (candidate->family && strcasecmp(pattern->text, candidate->family) == 0) ||
	       (loose && (subject->patches & PATCH_ADDS) &&
		strcasecmp(pattern->text, "write") == 0);
}

/* For one command, perhaps after the "cd" that agents put first; never for the whole shell. */
static char *suggest_shell_call(const char *text)
{
	scoped_shell_parts struct shell_parts parts = { 0 };

	if (!shell_split(text, &parts))
		return NULL;

	size_t first = parts.count > 1 && str_eq(parts.items[0].items[0], "cd");
	const struct strv *words = &parts.items[first];
	if (parts.count > first + 1 || strchr(words->items[0], '/'))
		return NULL;

	scoped_free char *command = command_suggest(words, NULL);
	return command ? xasprintf("bash: %s", command) : NULL;
}

static char *suggest_tool(const struct subject *subject, const struct command_pattern *asking)
{
	const char *text = subject_shell_text(subject);

	(void)asking;
	return text ? suggest_shell_call(text) : xstrdup(subject->name);
}

/* A regex that finds each of the texts, whole, and nothing else. */
static char *spell_regex(const struct strv *texts)
{
	struct buf regex = { 0 };

	buf_puts(&regex, texts->count > 1 ? "^(" : "^");
	for (size_t i = 0; i < texts->count; i++) {
		buf_puts(&regex, i > 0 ? "|" : "");
		for (const char *at = texts->items[i]; *at; at++)
			buf_printf(&regex, strchr("\\^$.|?*+()[]{}", *at) ? "\\%c" : "%c", *at);
	}
	buf_puts(&regex, texts->count > 1 ? ")$" : "$");
	return buf_take(&regex);
}

/* Takes over `value`, which may be NULL. */
static void add_rule(json_object *rules, const char *tool, const char *key, char *value)
{
	scoped_free char *owned = value;
	json_object *rule = json_object_new_object();

	json_set_string(rule, "match", tool);
	json_set_string(rule, key, owned);
	json_object_array_add(rules, rule);
}

/* Each command gets a rule that stands alone, which will not do if one sets the scene for another.
 */
static void narrow_script(const char *tool, const char *script, json_object *rules)
{
	scoped_shell_parts struct shell_parts parts = { 0 };

	if (!shell_split(script, &parts))
		return;
	for (size_t i = 0; i < parts.count; i++) {
		const char *name = parts.items[i].items[0];

		if (shell_is_wrapper(name) || str_eq(name, "cd") || str_eq(name, "pushd"))
			return;
	}
	for (size_t i = 0; i < parts.count; i++) {
		char *command = command_spell_exactly(&parts.items[i]);

		if (command)
			add_rule(rules, tool, "command", command);
	}
}

static const char *narrow_tool(const struct subject *subject, json_object *rules)
{
	scoped_strv struct strv texts = { 0 };

	if (!pattern_is_literal(subject->name))
		return NULL;
	if (subject_shell_text(subject)) {
		narrow_script(subject->name, subject_shell_text(subject), rules);
		return NULL;
	}
	strv_extend(&texts, &subject->paths);
	if (texts.count == 0 && subject->text)
		strv_push(&texts, subject->text);
	strv_each(text, &texts)
		if (strlen(text) >= TEXT_KEPT_BYTES)
			return NULL;
	add_rule(rules, subject->patches == PATCH_ADDS ? "write" : subject->name, "regex",
		 texts.count > 0 ? spell_regex(&texts) : NULL);
	return texts.count > 0 ? "This allows it whatever the rest of its input is." :
				 "This allows it whatever its input is.";
}

/* "TOOL: COMMAND" */
static void split_tool_grant(const char *pattern, json_object *rule)
{
	const char *colon = strstr(pattern, ": ");
	scoped_free char *tool = colon ? xstrndup(pattern, (size_t)(colon - pattern)) : NULL;

	json_set_string(rule, "match", tool);
	json_set_string(rule, "command", colon ? colon + strlen(": ") : NULL);
}

static char *summarise(const char *tool_name, json_object *input)
{
	static const char *const telling_keys[] = { "command", "file_path",   "pattern",
						    "path",    "dir_path",    "url",
						    "query",   "description", "code" };
	scoped_strv struct strv argv = { 0 };
	scoped_strv struct strv patched = { 0 };

	json_object *questions = json_get(input, "questions", json_type_array);
	const char *asked = json_count(questions) ?
				    json_get_string(json_object_array_get_idx(questions, 0),
						    "question", NULL) :
				    NULL;

	if (asked)
		return xasprintf("%s %s", tool_name, asked);
	if (json_get_strv(input, "argv", &argv))
		return text_command(&argv);
	if (str_eq(tool_name, PATCH_TOOL) &&
	    patch_read(json_get_string(input, "command", ""), &patched)) {
		scoped_free char *all = strv_join(&patched, " ");

		return xasprintf("%s %s", tool_name, all);
	}
	for (size_t i = 0; i < ARRAY_LEN(telling_keys); i++) {
		const char *value = json_get_string(input, telling_keys[i], NULL);

		if (!value)
			continue;

		bool drops_end = str_eq(telling_keys[i], "code") && str_ends_in(value, "\n");
		struct buf text = { 0 };

		buf_puts(&text, tool_name);
		buf_putc(&text, ' ');
		buf_append(&text, value, strlen(value) - drops_end);
		return buf_take(&text);
	}
	return input ? xasprintf("%s %s", tool_name, json_exact(input, NULL)) : xstrdup(tool_name);
}

static void abridge_tool(json_object *input)
{
	json_object_iter member;

	if (!input)
		return;
	json_object_object_foreachC(input, member)
		if (!str_eq(member.key, "command") && !str_eq(member.key, "code"))
			json_abridge(member.val, TEXT_KEPT_BYTES);
}

static void reword(const struct request *request, struct wording *wording)
{
	if (request->is_unwalled)
		*wording = (struct wording){ "use a tool, UNSANDBOXED",
					     "would run outside the sandbox" };
}

const struct kind tool_kind = {
	.wording = { "use a tool inside its sandbox", "is held by the policy" },
	.reword = reword,
	.summarise = summarise,
	.list_facts = list_facts,
	.abridge = abridge_tool,
	.read = read_tool,
	.prepare = prepare_tool,
	.compile = compile_tool,
	.matches = matches_tool,
	.suggest = suggest_tool,
	.narrow = narrow_tool,
	.split_grant = split_tool_grant,
	.names_tool = true,
};
