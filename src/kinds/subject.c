#include "paddock/kinds/subject.h"

#include "paddock/kinds/shell.h"
#include "paddock/profiles/builtin.h"

const char *tool_family(const char *name)
{
	/* The families' own names, and the tools that Paddock itself offers. */
	static const char *const own[][2] = {
		{ "bash", "bash" },	     { "read", "read" },      { "write", "write" },
		{ "edit", "edit" },	     { "exec", "bash" },      { "exec_shell", "bash" },
		{ "start_process", "bash" }, { "run_code", "bash" },  { "read_file", "read" },
		{ "list_dir", "search" },    { "exists", "search" },  { "write_file", "write" },
		{ "make_dir", "write" },     { "edit_file", "edit" },
	};

	for (size_t i = 0; i < ARRAY_LEN(own); i++)
		if (strcasecmp(name, own[i][0]) == 0)
			return own[i][1];

	const struct agent_tool *tool = builtin_find_tool(name);
	return tool ? tool->family : NULL;
}

const char *subject_shell_text(const struct subject *subject)
{
	const char *family = subject->kind == KIND_TOOL ? tool_family(subject->name) : NULL;

	return family && str_eq(family, "bash") ? subject->text : shell_text_of(&subject->argv);
}

static bool same_text(const char *one, const char *other)
{
	return one && other ? str_eq(one, other) : one == other;
}

static bool same_words(const struct strv *one, const struct strv *other)
{
	bool is_same = one->count == other->count;

	for (size_t i = 0; is_same && i < one->count; i++)
		is_same = str_eq(one->items[i], other->items[i]);
	return is_same;
}

bool subject_equals(const struct subject *one, const struct subject *other)
{
	return one->kind == other->kind && one->port == other->port &&
	       one->is_lookup == other->is_lookup && same_text(one->name, other->name) &&
	       same_text(one->text, other->text) && same_text(one->method, other->method) &&
	       same_words(&one->argv, &other->argv) &&
	       same_words(&one->operations, &other->operations);
}

void subject_free(struct subject *subject)
{
	strv_free(&subject->argv);
	strv_free(&subject->paths);
	free(subject->resolved);
	free(subject->name);
	free(subject->text);
	free(subject->method);
	free(subject->query);
	strv_free(&subject->operations);
	*subject = (struct subject){ 0 };
}
