#include "looking.h"

#include <ctype.h>

#include "paddock/base/buf.h"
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
	{ "sort", "-" },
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

static const char *past_redirection(const char *at)
{
	const char *rest = str_after(at, " 2>&1") ? str_after(at, " 2>&1") :
						    str_after(at, " 2>/dev/null");

	return rest && strchr(" ;|", *rest) ? rest : NULL;
}

/*
 * Without what is done to stderr, or the backslashes of regular expressions. Those change neither
 * the program nor its options, in quotes or out of them. The caller owns the result.
 */
static char *simplify(const char *at)
{
	scoped_buf struct buf plain = { 0 };

	while (*at) {
		const char *rest = past_redirection(at);

		if (rest) {
			at = rest;
		} else if (*at == '\\' && at[1] && strchr("|(){}[]+?*<>.", at[1])) {
			buf_putc(&plain, '_');
			at += 2;
		} else {
			at += *at == '\\' && isalpha((unsigned char)at[1]);
			if (*at == '\\' && at[1] == '\\')
				buf_putc(&plain, *at++);
			buf_putc(&plain, *at++);
		}
	}
	return xstrdup(buf_text(&plain));
}

bool shell_only_looks(const char *text)
{
	scoped_free char *plain = simplify(text);
	scoped_shell_parts struct shell_parts parts = { 0 };

	if (!shell_split(plain, &parts))
		return false;
	for (size_t i = 0; i < parts.count; i++)
		if (!only_looks(&parts.items[i]))
			return false;
	return true;
}
