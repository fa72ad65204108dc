#include "patch_lines.h"

#include <ctype.h>

#include "canvas.h"
#include "paddock/files/linediff.h"
#include "paddock/logview/changefacts.h"

#define WORDS_MAX_BYTES 2000

static void add(struct patch_lines *lines, char sign, const char *text, long old, long new,
		int hunk)
{
	lines->items = xgrow(lines->items, (size_t)lines->count, sizeof(struct patch_line));
	lines->items[lines->count++] = (struct patch_line){ sign, canvas_clean(text), old, new,
							    hunk, .partner = -1 };
}

static void add_hunk(struct patch_lines *lines, int index)
{
	const struct hunk *hunk = &lines->hunks.items[index];
	long old = hunk->old_line, new = hunk->new_line;
	bool is_crlf = true;

	for (const char *line = hunk->start; line < hunk->end; line += strcspn(line, "\n") + 1)
		is_crlf &= *line == '\\' || line[strcspn(line, "\n") - 1] == '\r';
	add(lines, '@', "", old, new, index);
	for (const char *line = hunk->start; line < hunk->end; line += strcspn(line, "\n") + 1) {
		scoped_free char *shown = patch_line_shown(line);

		if (is_crlf && *line != '\\')
			shown[strlen(shown) - 1] = '\0';
		add(lines, *line, shown + 1, old, new, index);
		old += *line == ' ' || *line == '-';
		new += *line == ' ' || *line == '+';
	}
}

/* Of removed lines that added ones follow, the first goes with the first, and so on. */
static void pair(struct patch_lines *lines)
{
	struct patch_line *items = lines->items;

	for (int i = 0, waiting = -1; i < lines->count; i++) {
		if (items[i].sign == '-' && (i == 0 || items[i - 1].sign != '-'))
			waiting = i;
		else if (items[i].sign == ' ' || items[i].sign == '@')
			waiting = -1;
		if (items[i].sign != '+' || waiting < 0 || items[waiting].sign != '-')
			continue;
		items[i].partner = waiting;
		items[waiting++].partner = i;
	}
}

void patch_lines_parse(struct patch_lines *lines, const char *patch)
{
	*lines = (struct patch_lines){ .patch = xstrdup(patch) };
	hunks_parse(&lines->hunks, lines->patch);
	for (size_t i = 0; i < lines->hunks.count; i++) {
		/* A file that has become a link, or the reverse, has two patches that go together.
		 */
		if (strstr(patch, "\ndiff --git "))
			str_copy(lines->hunks.items[i].key, HUNK_KEY_SIZE, WHOLE_FILE);
		add_hunk(lines, (int)i);
	}
	pair(lines);
}

static bool is_in_word(char byte)
{
	return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

static size_t word_length(const char *text)
{
	size_t length = 1;

	while (is_in_word(*text) ? is_in_word(text[length]) : *text == ' ' && text[length] == ' ')
		length++;
	return length;
}

/* With a word to a line, they can be compared as lines are. */
static size_t list_words(const char *text, struct buf *words)
{
	size_t count = 0;

	for (; *text; text += word_length(text), count++)
		buf_printf(words, "%.*s\n", (int)word_length(text), text);
	return count;
}

/* Returns how many bytes of it, blanks aside, have stayed. */
static size_t mark(struct patch_line *line, const bool *has_stayed)
{
	size_t stayed = 0;

	line->words = xcalloc(strlen(line->text) + 1, 1);
	for (size_t at = 0, length; line->text[at]; at += length, has_stayed++) {
		length = word_length(line->text + at);
		memset(line->words + at, !*has_stayed, length);
		stayed += *has_stayed && line->text[at] != ' ' ? length : 0;
	}
	return stayed;
}

/* Lines with little in common are marked as a whole, by their colour. */
static void compare(struct patch_line *old, struct patch_line *new)
{
	scoped_buf struct buf before = { 0 };
	scoped_buf struct buf after = { 0 };
	size_t old_count = list_words(old->text, &before), count = list_words(new->text, &after);
	scoped_free int *origins = linediff_origins(&before, &after, &count);
	scoped_free bool *old_stayed = xcalloc(old_count + 1, sizeof(bool));
	scoped_free bool *new_stayed = xcalloc(count + 1, sizeof(bool));

	for (size_t i = 0; i < count; i++)
		if (origins[i] >= 0)
			new_stayed[i] = old_stayed[origins[i]] = true;
	mark(old, old_stayed);
	if (mark(new, new_stayed) * 4 >= MIN(strlen(old->text + strspn(old->text, " ")),
					     strlen(new->text + strspn(new->text, " "))))
		return;
	memset(old->words, 0, strlen(old->text));
	memset(new->words, 0, strlen(new->text));
}

const char *patch_lines_words(struct patch_lines *lines, int index)
{
	struct patch_line *line = &lines->items[index];

	if (line->partner >= 0 && !line->words &&
	    strlen(line->text) + strlen(lines->items[line->partner].text) <= WORDS_MAX_BYTES)
		compare(&lines->items[MIN(index, line->partner)],
			&lines->items[MAX(index, line->partner)]);
	return line->words;
}

void patch_lines_free(struct patch_lines *lines)
{
	for (int i = 0; i < lines->count; i++) {
		free(lines->items[i].text);
		free(lines->items[i].words);
	}
	free(lines->items);
	free(lines->patch);
	hunks_free(&lines->hunks);
	*lines = (struct patch_lines){ 0 };
}
