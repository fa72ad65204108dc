#include "paddock/screen/signs.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "paddock/base/text.h"

#define CURSOR_MARK "⎀"
#define STEPS_MAX 200000
#define CHOICES_MAX 20
#define CHOICE_MAX_BYTES 300
#define QUESTION_LINES_MAX 12
#define LAST_LINES_MAX 8

/* A menu or a hint that is further from the screen's last line is a part of its past. */
#define MENU_FOOT_LINES_MAX 8
#define HINT_FOOT_LINES_MAX 3

/* The first three are the profile's. The others hold for every agent, and are tried on one line. */
enum sign {
	WORKING,
	READY,
	FAILING,
	INNER,
	BORDER,
	CHOICE,
	POINTS_BY_COLOUR,
	HINT,
	CONFIRMS,
	FINISH,
	YES_OR_NO,
	SIGN_COUNT
};

static const char *const keys[] = { "working", "ready", "failing" };

static const char *const common[SIGN_COUNT] = {
	[INNER] = "^[│┃▎▲▼\\h]*(.*?)[│┃█\\h]*$",
	[BORDER] = "^(?:[╭╰┌└]?[─━═▔]{4}|[❯›>▣] |Ask  |← .* →$)",
	[CHOICE] = "^([❯›●>→▶]?)\\h*(\\[.\\] )?(\\d\\d?)[.)]\\h+(.*)",
	[POINTS_BY_COLOUR] = "↑↓ select\\b",
	[HINT] = ("(?i)\\b(?:esc(?:ape)? (?:to )?(?:cancel|close|exit|go back|back)|"
		  "enter (?:to )?(?:select|confirm|continue|submit)|press enter)\\b"),
	[CONFIRMS] = "(?i)\\b(?:enter (?:to )?(?:confirm|continue|submit)|press enter)\\b",
	[FINISH] = "^[❯›●>→▶]\\h+(?:Done|Next|Submit)$",
	[YES_OR_NO] =
		"(?i)(?:[\\[(]y(?:es)?/no?\\b.*|\\(y\\)es.*|(?:password|passphrase)[^:]*:)\\h*$",
};

struct signs {
	pcre2_code *patterns[SIGN_COUNT];
	pcre2_match_data *found;
	pcre2_match_context *limits;
};

static pcre2_code *compile(const char *pattern, struct error *err)
{
	PCRE2_UCHAR why[128];
	PCRE2_SIZE at;
	int code;
	pcre2_code *compiled = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
					     PCRE2_UTF | PCRE2_MULTILINE, &code, &at, NULL);

	if (!compiled) {
		pcre2_get_error_message(code, why, sizeof(why));
		error_set(err, "the pattern is wrong at byte %zu: %s", (size_t)at, (char *)why);
	}
	return compiled;
}

int signs_check(const char *pattern, struct error *err)
{
	pcre2_code *compiled = compile(pattern, err);
	int result = compiled ? 0 : -1;

	pcre2_code_free(compiled);
	return result;
}

struct signs *signs_open(json_object *patterns)
{
	struct signs *signs = NEW(struct signs, .found = pcre2_match_data_create(5, NULL),
				  .limits = pcre2_match_context_create(NULL));

	pcre2_set_match_limit(signs->limits, STEPS_MAX);
	for (size_t i = 0; i < SIGN_COUNT; i++) {
		const char *text = i < ARRAY_LEN(keys) ? json_get_string(patterns, keys[i], "") :
							 common[i];

		signs->patterns[i] = *text ? compile(text, IGNORED) : NULL;
	}
	return signs;
}

void signs_close(struct signs *signs)
{
	if (!signs)
		return;
	for (size_t i = 0; i < SIGN_COUNT; i++)
		pcre2_code_free(signs->patterns[i]);
	pcre2_match_data_free(signs->found);
	pcre2_match_context_free(signs->limits);
	free(signs);
}

/* Returns a group of the match, "" if that is not set, for the caller to own; or NULL. */
static char *find(const struct signs *signs, enum sign sign, const char *text, int group)
{
	int count = signs->patterns[sign] ?
			    pcre2_match(signs->patterns[sign], (PCRE2_SPTR)text,
					PCRE2_ZERO_TERMINATED, 0, 0, signs->found, signs->limits) :
			    -1;
	const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(signs->found) + 2 * (size_t)group;

	if (count < 0)
		return NULL;
	if ((count > 0 && group >= count) || ends[0] == PCRE2_UNSET || ends[1] < ends[0])
		return xstrdup("");
	return xstrndup(text + ends[0], ends[1] - ends[0]);
}

static bool has(const struct signs *signs, enum sign sign, const char *text)
{
	scoped_free char *match = find(signs, sign, text, 0);

	return match != NULL;
}

static void spell_row(const struct picture *picture, int row, bool with_cursor, struct buf *out)
{
	struct picture_line line = picture_line(picture, row);
	int before = CLAMP(picture->shape.cursor_x, 0, line.length);

	if (with_cursor) {
		size_t start = out->length;

		picture_line_text((struct picture_line){ line.cells, before }, out);
		buf_printf(out, "%*s" CURSOR_MARK,
			   MAX(picture->shape.cursor_x - text_width(buf_text(out) + start), 0), "");
		line = (struct picture_line){ before ? line.cells + before : line.cells,
					      line.length - before };
	}
	picture_line_text(picture_line_trim(line), out);
}

/* A screen's lines that hold any text, without the frames at their sides. */
struct page {
	struct strv lines;
	size_t above_cursor; /* how many of them */
};

static void page_read(struct page *page, const struct signs *signs, const struct picture *picture)
{
	for (int row = 0; row < picture->shape.count; row++) {
		scoped_buf struct buf text = { 0 };

		spell_row(picture, row, false, &text);

		scoped_free char *inner = find(signs, INNER, buf_text(&text), 1);
		if (inner && *inner)
			strv_push(&page->lines, inner);
		if (row < picture->shape.cursor_line)
			page->above_cursor = page->lines.count;
	}
}

/* Joins up to `most` of the lines before `end`, back to a border. The caller owns the result. */
static char *lines_before(const struct signs *signs, const struct strv *lines, size_t end,
			  size_t most)
{
	while (end > 0 && has(signs, BORDER, lines->items[end - 1]))
		end--;

	size_t first = end;
	while (first > 0 && end - first < most && !has(signs, BORDER, lines->items[first - 1]))
		first--;
	return end ? strv_join(&(struct strv){ lines->items + first, end - first }, "\n") :
		     xstrdup("");
}

static long number_of(const struct signs *signs, const char *line)
{
	scoped_free char *number = find(signs, CHOICE, line, 3);

	return number ? strtol(number, NULL, 10) : 0;
}

static void add_choice(struct strv *choices, const char *label, const char *remark)
{
	scoped_free char *whole = xasprintf("%s%s%s", label, *remark ? ": " : "", remark);
	scoped_free char *flat = text_flatten(whole);

	strv_adopt(choices, xstrndup(flat, utf8_whole_length(flat, MIN(strlen(flat),
								       (size_t)CHOICE_MAX_BYTES))));
}

/* A menu is the last list that counts from 1, if just one of its items has a pointer. */
static bool read_menu(const struct signs *signs, const struct strv *lines,
		      struct screen_reading *reading)
{
	size_t first = lines->count, last = 0, pointers = 0;

	while (first > 0 && number_of(signs, lines->items[--first]) != 1)
		;
	for (size_t i = first; i < lines->count && reading->choices.count < CHOICES_MAX; i++) {
		const char *next = i + 1 < lines->count ? lines->items[i + 1] : "";

		if (number_of(signs, lines->items[i]) != (long)reading->choices.count + 1)
			continue;

		scoped_free char *pointer = find(signs, CHOICE, lines->items[i], 1);
		scoped_free char *tick = find(signs, CHOICE, lines->items[i], 2);
		scoped_free char *words = find(signs, CHOICE, lines->items[i], 4);
		scoped_free char *label = xasprintf("%s%s", tick, words);
		bool is_remark = i + 2 < lines->count && number_of(signs, lines->items[i + 2]) ==
								 (long)reading->choices.count + 2;

		add_choice(&reading->choices, label, is_remark ? next : "");
		pointers += *pointer != '\0';
		last = i;
	}
	for (size_t i = last + 1; pointers == 0 && i < lines->count; i++)
		pointers += has(signs, POINTS_BY_COLOUR, lines->items[i]);
	if (reading->choices.count < 2 || pointers != 1 ||
	    lines->count - last > MENU_FOOT_LINES_MAX) {
		strv_free(&reading->choices);
		return false;
	}
	reading->question = lines_before(signs, lines, first, QUESTION_LINES_MAX);
	return true;
}

static void read_question(const struct signs *signs, const struct page *page,
			  struct screen_reading *reading)
{
	const struct strv *lines = &page->lines;
	bool asks = page->above_cursor < lines->count &&
		    has(signs, YES_OR_NO, lines->items[page->above_cursor]);

	if (read_menu(signs, lines, reading))
		return;
	for (size_t i = 0;
	     !reading->is_working && i < MIN(lines->count, (size_t)HINT_FOOT_LINES_MAX); i++)
		asks |= has(signs, HINT, lines->items[lines->count - 1 - i]);
	if (asks)
		reading->question = lines_before(signs, lines, lines->count, LAST_LINES_MAX);
	if (asks && has(signs, CONFIRMS, reading->question))
		strv_push(&reading->choices, CHOICE_CONFIRM);
}

void signs_read(const struct signs *signs, const char *title, const struct picture *picture,
		struct screen_reading *reading)
{
	scoped_free char *inert_title = text_inert(title);
	scoped_buf struct buf text = { 0 };
	struct page page = { 0 };

	buf_printf(&text, "title: %s\n", inert_title);
	for (int row = 0; row < picture->shape.count; row++) {
		spell_row(picture, row, row == picture->shape.cursor_line, &text);
		buf_putc(&text, '\n');
	}

	scoped_free char *draft = find(signs, READY, text.data, 1);
	reading->is_working = has(signs, WORKING, text.data);
	reading->is_ready = draft != NULL;
	reading->draft = draft && *draft ? TAKE(draft) : NULL;
	reading->failure = reading->is_working ? find(signs, FAILING, text.data, 1) : NULL;
	if (reading->is_ready)
		return;
	page_read(&page, signs, picture);
	read_question(signs, &page, reading);
	strv_each(line, &page.lines)
		reading->is_on_finish |= has(signs, FINISH, line);
	reading->last_lines = lines_before(signs, &page.lines, page.above_cursor, LAST_LINES_MAX);
	strv_free(&page.lines);
}
