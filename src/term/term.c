#include "paddock/term/term.h"

#include "paddock/base/text.h"

#include <libtsm.h>

#define ESCAPE 0x1b
#define REPEAT_MAX 1000

/* libtsm lacks REP (CSI n b), which xterm's terminfo uses. This follows just enough to add it. */
struct repeater {
	enum { IN_TEXT, AFTER_ESCAPE, IN_COUNT, IN_OTHER_SEQUENCE } state;
	unsigned count;
	char last[4];
	size_t last_length;
};

struct term {
	struct tsm_screen *screen;
	struct tsm_vte *parser;
	bool has_pty;
	struct repeater repeater;
	struct term_cell *cells;
	struct term_grid grid;
	bool is_stale;
};

static void ignore_answer(struct tsm_vte *parser, const char *bytes, size_t length, void *context)
{
	(void)parser;
	(void)bytes;
	(void)length;
	(void)context;
}

struct term *term_new(int columns, int rows, bool has_pty)
{
	struct term *term = xcalloc(1, sizeof(*term));

	columns = MAX(columns, 2);
	rows = MAX(rows, 1);
	if (tsm_screen_new(&term->screen, NULL, NULL) < 0 ||
	    tsm_screen_resize(term->screen, (unsigned)columns, (unsigned)rows) < 0 ||
	    tsm_vte_new(&term->parser, term->screen, ignore_answer, NULL, NULL, NULL) < 0)
		abort();
	term->has_pty = has_pty;
	term->cells = xcalloc((size_t)columns * (size_t)rows, sizeof(*term->cells));
	term->grid = (struct term_grid){ term->cells, columns, rows, 0 };
	term->is_stale = true;
	return term;
}

static void remember_text(struct repeater *repeater, unsigned char byte)
{
	if ((byte & 0xc0) != 0x80)
		repeater->last_length = 0;
	if (byte >= ' ' && repeater->last_length < sizeof(repeater->last))
		repeater->last[repeater->last_length++] = (char)byte;
}

/* Returns how often the last character is to be repeated after this byte. */
static unsigned follow(struct repeater *repeater, unsigned char byte)
{
	bool was_counting = repeater->state == IN_COUNT;

	if (byte == ESCAPE) {
		repeater->state = AFTER_ESCAPE;
	} else if (repeater->state == IN_TEXT) {
		remember_text(repeater, byte);
	} else if (repeater->state == AFTER_ESCAPE) {
		repeater->state = byte == '[' ? IN_COUNT : IN_TEXT;
		repeater->count = 0;
	} else if (was_counting && byte >= '0' && byte <= '9') {
		repeater->count = MIN(repeater->count * 10 + (byte - '0'), (unsigned)REPEAT_MAX);
	} else {
		repeater->state = byte >= '@' ? IN_TEXT : IN_OTHER_SEQUENCE;
		return was_counting && byte == 'b' ? MAX(repeater->count, 1U) : 0;
	}
	return 0;
}

void term_feed(struct term *term, const char *bytes, size_t length)
{
	struct repeater *repeater = &term->repeater;
	size_t fed = 0;

	for (size_t i = 0; i < length; i++) {
		unsigned repeats = follow(repeater, (unsigned char)bytes[i]);
		bool returns = bytes[i] == '\n' && !term->has_pty;

		if (!repeats && !returns)
			continue;
		tsm_vte_input(term->parser, bytes + fed, i + 1 - fed);
		fed = i + 1;
		if (returns)
			tsm_vte_input(term->parser, "\r", 1);
		for (; repeats > 0; repeats--)
			tsm_vte_input(term->parser, repeater->last, repeater->last_length);
	}
	tsm_vte_input(term->parser, bytes + fed, length - fed);
	term->is_stale = true;
}

static int16_t color_of(int code, int red, int green, int blue)
{
	if (code < 0)
		return (int16_t)term_nearest_color(red, green, blue);
	return (int16_t)(code < 16 ? code : COLOR_DEFAULT);
}

static int take_cell(struct tsm_screen *screen, uint64_t id, const uint32_t *characters,
		     size_t count, unsigned width, unsigned x, unsigned y,
		     const struct tsm_screen_attr *look, tsm_age_t age, void *context)
{
	struct term *term = context;
	uint32_t character = count > 0 ? characters[0] : ' ';

	(void)screen;
	(void)id;
	(void)age;
	if (x >= (unsigned)term->grid.columns || y >= (unsigned)term->grid.rows)
		return 0;
	if (character > 0x10ffff || text_is_unsafe(character))
		character = '?';
	term->cells[(size_t)y * (size_t)term->grid.columns + x] = (struct term_cell){
		.character = width == 0 ? 0 : character,
		.foreground = color_of(look->fccode, look->fr, look->fg, look->fb),
		.background = color_of(look->bccode, look->br, look->bg, look->bb),
		.bold = look->bold,
		.underline = look->underline,
		.reverse = look->inverse,
	};
	if (character != ' ')
		term->grid.used_rows = MAX(term->grid.used_rows, (int)y + 1);
	return 0;
}

struct term_grid term_grid(struct term *term)
{
	if (term->is_stale) {
		int cursor_row = (int)tsm_screen_get_cursor_y(term->screen);
		bool on_fresh_line = tsm_screen_get_cursor_x(term->screen) == 0;

		term->grid.used_rows = MIN(cursor_row + !on_fresh_line, term->grid.rows);
		tsm_screen_set_flags(term->screen, TSM_SCREEN_HIDE_CURSOR);
		tsm_screen_draw(term->screen, take_cell, term);
		term->is_stale = false;
	}
	return term->grid;
}

void term_free(struct term *term)
{
	if (!term)
		return;
	tsm_vte_unref(term->parser);
	tsm_screen_unref(term->screen);
	free(term->cells);
	free(term);
}
