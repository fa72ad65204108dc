#include "looking.h"

#include "paddock/kinds/shell.h"

/* Each with the starts of its options that write, or run another program. */
static const struct {
	const char *name, *acting;
} lookers[] = {
	{ "cat", "" },
	{ "cd", "" },
	{ "cut", "" },
	{ "echo", "" },
	{ "grep", "" },
	{ "head", "" },
	{ "ls", "" },
	{ "nl", "" },
	{ "pwd", "" },
	{ "stat", "" },
	{ "tail", "" },
	{ "wc", "" },
	{ "find", "-delete -exec -fls -fprint -ok" },
	{ "rg", "--hostname-bin --pre" },
};

/* As in "sed -n 10,20p FILE". Any other script could write or execute. */
static bool prints_lines(const struct strv *words)
{
	const char *script = words->count > 2 && str_eq(words->items[1], "-n") ? words->items[2] :
										 "";

	for (size_t i = 3; i < words->count; i++)
		if (words->items[i][0] == '-')
			return false;
	return str_ends_in(script, "p") && !script[strspn(script, "0123456789,$;p")];
}

static bool only_looks(const struct strv *words)
{
	scoped_strv struct strv acting = { 0 };
	size_t found = 0;

	while (found < ARRAY_LEN(lookers) && !str_eq(lookers[found].name, words->items[0]))
		found++;
	if (found == ARRAY_LEN(lookers))
		return str_eq(words->items[0], "sed") && prints_lines(words);
	strv_split(&acting, lookers[found].acting, " ");
	strv_each(word, words)
		strv_each(start, &acting)
			if (str_after(word, start))
				return false;
	return true;
}

bool shell_only_looks(const char *text)
{
	scoped_free char *parted = str_substitute(text, " 2>/dev/null ", " ");
	scoped_free char *plain = xstrndup(
		parted, strlen(parted) -
				(str_ends_in(parted, " 2>/dev/null") ? strlen(" 2>/dev/null") : 0));
	scoped_shell_parts struct shell_parts parts = { 0 };

	if (!shell_split(plain, &parts))
		return false;
	for (size_t i = 0; i < parts.count; i++)
		if (!only_looks(&parts.items[i]))
			return false;
	return true;
}
