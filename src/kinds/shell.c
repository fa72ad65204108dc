#include "paddock/kinds/shell.h"

#include "paddock/base/buf.h"
#include "paddock/base/path.h"

#include <ctype.h>

#define BLANKS " \t"
#define WORD_ENDS BLANKS ";&|"
#define BRACES_WORDS_MAX 1000
#define BRACES_MAX 8 /* in one word */

static void add_part(struct shell_parts *parts, struct strv *words)
{
	parts->items = xreallocarray(parts->items, parts->count + 1, sizeof(*words));
	parts->items[parts->count++] = *words;
	*words = (struct strv){ 0 };
}

/* What no shell gives a meaning to, except at the start of a word or in the first. */
static bool is_ordinary(unsigned char byte)
{
	return byte > 0x7f || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
	       (byte >= '0' && byte <= '9') || (byte && strchr("_@%+=:,./-", byte));
}

/* Returns what follows the closing quote. Shells mark their own quoting with control bytes. */
static const char *read_quoted(const char *at, struct buf *word)
{
	const char quote = *at++;

	for (; *at != quote; at++) {
		bool is_control = (unsigned char)*at < ' ' || *at == 0x7f;

		if ((is_control && *at != '\n' && *at != '\t') ||
		    (quote == '"' && strchr("$`\\!", *at)))
			return NULL;
		buf_putc(word, *at);
	}
	return at + 1;
}

/* Returns what follows the word, or NULL if it is not plain. */
static const char *read_word(const char *at, struct buf *word, const char *ends)
{
	if (*at == '=')
		return NULL;
	while (at && *at && !strchr(ends, *at)) {
		if (*at == '\'' || *at == '"')
			at = read_quoted(at, word);
		else if (is_ordinary((unsigned char)*at))
			buf_putc(word, *at++);
		else
			return NULL;
	}
	return at;
}

static bool is_keyword(const char *word)
{
	static const char *const keywords[] = {
		"case",	     "coproc", "do",	 "done",    "elif",	"else",	 "end",
		"esac",	     "fi",     "for",	 "foreach", "function", "if",	 "in",
		"nocorrect", "repeat", "select", "then",    "time",	"until", "while",
	};

	return STR_INDEX(keywords, word) >= 0;
}

static bool has_count_format(const char *word)
{
	while ((word = strchr(word, '%'))) {
		word += 1 + strspn(word + 1, "-+ #'0123456789.*hjlLtz");
		if (*word == 'n')
			return true;
	}
	return false;
}

/* Built-ins that set variables or evaluate their words, as bash does the subscript in a[$(x)]. */
static bool evaluates(const struct strv *words)
{
	static const char *const always[] = {
		".",	   "alias", "bind",	 "compgen",  "declare", "enable",
		"export",  "fc",    "getopts",	 "hash",     "let",	"local",
		"mapfile", "read",  "readarray", "readonly", "set",	"shopt",
		"source",  "trap",  "typeset",	 "unset",    "wait",
	};
	static const char *const by_option[] = { "printf", "test", "[" };

	for (size_t i = 1; STR_INDEX(by_option, words->items[0]) >= 0 && i < words->count; i++)
		if (str_after(words->items[i], "-v") || str_after(words->items[i], "-R") ||
		    has_count_format(words->items[i]))
			return true;
	return STR_INDEX(always, words->items[0]) >= 0;
}

/* Returns what follows the command's last word and its blanks. */
static const char *read_command(const char *at, struct shell_parts *parts)
{
	scoped_strv struct strv words = { 0 };

	while (*at && !strchr(WORD_ENDS, *at)) {
		scoped_buf struct buf word = { 0 };

		at = read_word(at, &word, WORD_ENDS);
		if (!at)
			return NULL;
		strv_push(&words, buf_text(&word));
		at += strspn(at, BLANKS);
	}
	if (words.count == 0 || !*words.items[0] || strpbrk(words.items[0], "=%") ||
	    is_keyword(words.items[0]) || evaluates(&words))
		return NULL;
	add_part(parts, &words);
	return at;
}

static bool read_commands(const char *at, struct shell_parts *parts)
{
	for (;;) {
		at = read_command(at + strspn(at, BLANKS), parts);
		if (!at || !*at)
			return at != NULL;
		if (str_after(at, "&&") || str_after(at, "||"))
			at += 2;
		else if (*at == '&')
			return false;
		else if (*at++ == ';' && !at[strspn(at, BLANKS)])
			return true;
	}
}

bool shell_split(const char *text, struct shell_parts *parts)
{
	if (read_commands(text, parts))
		return true;
	shell_parts_free(parts);
	return false;
}

static bool precedes_command(const char *word)
{
	return strchr(word, '=') || is_keyword(word) || str_eq(word, "!") || str_eq(word, "{");
}

static void end_word(struct buf *word, struct strv *words)
{
	const char *text = buf_text(word);

	if (*text && !(words->count == 0 && precedes_command(text)))
		strv_push(words, text);
	buf_truncate(word, 0);
}

/* Returns the last byte of a redirection and its file, or of its start where a command follows. */
static const char *skip_redirection(const char *at, struct buf *word)
{
	if (strspn(buf_text(word), "0123456789") == word->length)
		buf_truncate(word, 0);
	at += strspn(at, "<>&");
	at += strspn(at, BLANKS);
	return at + strcspn(at, WORD_ENDS "\n()`") - 1;
}

/* Quotes are dropped and protect nothing, so that text within text is searched too. */
void shell_guess(const char *text, struct shell_parts *parts)
{
	scoped_buf struct buf word = { 0 };
	struct strv words = { 0 };

	for (const char *at = text;; at++) {
		bool ends_command = strchr(";&|()`\n", *at) != NULL;

		if (*at == '\\' && at[1] == '\n') {
			at++;
		} else if (*at == '<' || *at == '>') {
			at = skip_redirection(at, &word);
			end_word(&word, &words);
		} else if (ends_command || strchr(BLANKS, *at)) {
			end_word(&word, &words);
		} else if (!strchr("'\"\\", *at)) {
			buf_putc(&word, *at);
		}
		if (ends_command && words.count > 0)
			add_part(parts, &words);
		if (!*at)
			return;
	}
}

/* Returns what follows the word; NULL if only a shell could tell what it is. */
static const char *sketch_word(const char *at, const char *home, struct buf *glob)
{
	bool says_something = false;
	char quote = 0;

	if (at[0] == '~' && strchr(WORD_ENDS "/\n", at[1])) {
		buf_puts(glob, home);
		at++;
	}
	for (; *at && (quote || !strchr(WORD_ENDS "\n()<>", *at)); at++) {
		if (quote != '\'' && at[0] == '\\' && at[1] == '\n') {
			at++;
		} else if (quote ? *at == quote : *at == '\'' || *at == '"') {
			quote = (char)(quote ? 0 : *at);
		} else if (quote != '\'' &&
			   (*at == '`' ||
			    (*at == '$' && !isalpha((unsigned char)at[1 + (at[1] == '{')])))) {
			return NULL;
		} else if (quote != '\'' && *at == '$') {
			for (at += at[1] == '{';
			     isalnum((unsigned char)at[1]) || at[1] == '_' || at[1] == '}';)
				at++;
			buf_putc(glob, '*');
			says_something |= glob->length > 1;
			continue;
		} else {
			bool is_escaped = *at == '\\' && at[1] && quote != '\'' &&
					  (!quote || strchr("\"$`\\", at[1]));

			at += is_escaped;
			buf_printf(glob,
				   (quote || is_escaped) && strchr("*?[\\{", *at) ? "\\%c" : "%c",
				   *at);
			says_something = true;
		}
	}
	return says_something || !str_after(buf_text(glob), "*") ? at : NULL;
}

/* Returns what follows the lines of a here-document, or NULL if they have no end. */
static const char *skip_document(const char *at, const char *delimiter)
{
	for (bool has_tabs = *delimiter == '-'; (at = strchr(at, '\n'));) {
		if (at[-1] == '\\')
			return NULL;
		at += 1 + (has_tabs ? strspn(at + 1, "\t") : 0);

		const char *rest = str_after(at, delimiter + has_tabs);
		if (rest && *rest == '\n')
			return rest;
	}
	return NULL;
}

/* From just after the "<<". Only a plain one is understood, and only one to a line. */
static const char *sketch_delimiter(const char *at, struct buf *delimiter)
{
	if (delimiter->length > 0 || *at == '<')
		return NULL;
	if (*at == '-')
		buf_putc(delimiter, *at++);

	size_t start = delimiter->length;
	at = read_word(at + strspn(at, BLANKS), delimiter, WORD_ENDS "\n>");

	const char *word = buf_text(delimiter) + start;
	return *word && *word != '-' && !strpbrk(word, "\t\n") ? at : NULL;
}

/* The first "{a,b}" or "{1..3}" that the shell would expand: its end, and the texts that it stands
 * for. */
static const char *find_braces(const char *open, struct strv *choices)
{
	size_t length = strcspn(open + 1, "{}\\");
	scoped_free char *inner = xstrndup(open + 1, length);
	char *dots, *end;
	long first = strtol(inner, &dots, 10),
	     last = strtol(str_after(dots, "..") ? dots + 2 : "", &end, 10);

	if (open[1 + length] != '}')
		return NULL;
	if (dots > inner && str_after(dots, "..") && dots[2] && !*end && first >= 0 &&
	    last >= first && last - first < BRACES_WORDS_MAX) {
		for (long number = 0; number <= last - first; number++)
			strv_printf(choices, "%0*ld",
				    *inner == '0' && inner[1] != '.' ? (int)(dots - inner) : 1,
				    first + number);
		return open + 1 + length;
	}
	for (const char *at = inner; strchr(inner, ','); at += strcspn(at, ",") + 1) {
		strv_adopt(choices, xstrndup(at, strcspn(at, ",")));
		if (!strchr(at, ','))
			return open + 1 + length;
	}
	return NULL;
}

static void add_expanded(struct strv *globs, const char *glob)
{
	for (const char *at = glob; *at && globs->count < BRACES_WORDS_MAX;
	     at += *at == '\\' && at[1] ? 2 : 1) {
		scoped_strv struct strv choices = { 0 };
		const char *close = *at == '{' ? find_braces(at, &choices) : NULL;

		strv_each(choice, &choices) {
			scoped_free char *word = xasprintf("%.*s%s%s", (int)(at - glob), glob,
							   choice, close + 1);

			if (*word && globs->count < BRACES_WORDS_MAX)
				add_expanded(globs, word);
		}
		if (close)
			return;
	}
	strv_push(globs, glob);
}

void shell_sketch(const char *text, const char *home, struct shell_parts *parts)
{
	scoped_strv struct strv globs = { 0 };
	scoped_buf struct buf delimiter = { 0 };

	for (const char *at = text; at;) {
		scoped_buf struct buf glob = { 0 };

		while (str_after(at += strspn(at, BLANKS), "\\\n"))
			at += 2;

		const char *sign = at + strspn(at, "0123456789");
		bool redirects = *sign == '<' || *sign == '>';

		if (strchr(";&|()\n#", *at)) {
			if (globs.count > 0)
				add_part(parts, &globs);
			if (*at == '\n' && delimiter.length > 0) {
				at = skip_document(at, delimiter.data);
				buf_truncate(&delimiter, 0);
			} else if (*at == '#') {
				at += strcspn(at, "\n");
			} else {
				at = *at ? at + 1 : NULL;
			}
			continue;
		}
		/* In arithmetic or a subscript, it is a shift. */
		if (str_after(sign, "<<") && (memmem(text, (size_t)(at - text), "((", 2) ||
					      memchr(text, '[', (size_t)(at - text))))
			return;
		at = str_after(sign, "<<") ?
			     sketch_delimiter(sign + 2, &delimiter) :
			     sketch_word(redirects ? sign + strspn(sign, "<>&" BLANKS) : at, home,
					 &glob);

		const char *word = buf_text(&glob);
		size_t braces = 0;

		for (const char *brace = word; (brace = strchr(brace, '{')); brace++)
			braces++;
		if (!at || redirects || (globs.count == 0 && precedes_command(word)))
			continue;
		if (braces > BRACES_MAX)
			strv_push(&globs, word);
		else
			add_expanded(&globs, word);
	}
}

bool shell_is_named(const char *program)
{
	static const char *const shells[] = { "sh", "bash", "dash", "ash", "ksh", "zsh" };

	return STR_INDEX(shells, path_base(program)) >= 0;
}

bool shell_is_wrapper(const char *program)
{
	static const char *const wrappers[] = {
		"builtin", "busybox", "command", "doas",    "env",   "eval",
		"exec",	   "flock",   "ionice",	 "nice",    "nohup", "setsid",
		"stdbuf",  "sudo",    "time",	 "timeout", "watch", "xargs",
	};

	return STR_INDEX(wrappers, path_base(program)) >= 0 || shell_is_named(program);
}

const char *shell_text_of(const struct strv *argv)
{
	if (argv->count < 3 || !shell_is_named(argv->items[0]))
		return NULL;

	const char *text = argv->items[argv->count - 1];
	bool takes_text = false;
	for (size_t i = 1; i + 1 < argv->count; i++) {
		const char *option = argv->items[i];

		if (option[0] != '-' || !option[1] || option[1 + strspn(option + 1, "celux")])
			return NULL;
		takes_text |= strchr(option, 'c') != NULL;
	}
	return takes_text && text[0] != '-' && text[0] != '+' ? text : NULL;
}

void shell_parts_free(struct shell_parts *parts)
{
	for (size_t i = 0; i < parts->count; i++)
		strv_free(&parts->items[i]);
	free(parts->items);
	*parts = (struct shell_parts){ 0 };
}
