#include "paddock/base/mem.h"
#include "paddock/base/text.h"
#include "paddock/term/parts.h"

#include <stdio.h>

#define REPLACEMENT_CHARACTER 0xfffd
#define SHIFT_OUT '\016'
#define SHIFT_IN '\017'

static void ignore_answer(struct tsm_vte *parser, const char *bytes, size_t length, void *context)
{
	(void)parser;
	(void)bytes;
	(void)length;
	(void)context;
}

struct term *term_new(int columns, int rows, bool has_pty, int history)
{
	struct term *term = xcalloc(1, sizeof(*term));

	*term = (struct term){ .columns = MAX(columns, 2),
			       .rows = MAX(rows, 1),
			       .has_pty = has_pty,
			       .modes = MODES_INIT };
	term->widest = term->columns;
	term->told = term->saved[0].brush = term->saved[1].brush = term->modes.brush;
	if (tsm_screen_new(&term->screen, NULL, NULL) < 0 ||
	    tsm_screen_resize(term->screen, (unsigned)term->columns, (unsigned)term->rows) < 0 ||
	    tsm_vte_new(&term->parser, term->screen, ignore_answer, NULL, NULL, NULL) < 0)
		abort();
	tsm_screen_set_max_sb(term->screen, (unsigned)history);
	return term;
}

void term_tell(struct term *term, const char *format, ...)
{
	char codes[64];
	va_list args;

	va_start(args, format);
	vsnprintf(codes, sizeof(codes), format, args);
	va_end(args);
	tsm_vte_input(term->parser, codes, strlen(codes));
}

void term_obey_brush(struct term *term)
{
	const struct brush *brush = &term->modes.brush;
	bool draws_lines = brush->draws_lines[brush->is_shifted];
	struct look bright = brush->look;

	if (draws_lines != term->told.draws_lines[0])
		term_tell(term, "\033(%c", draws_lines ? '0' : 'B');
	term->told.draws_lines[0] = draws_lines;
	if (look_equals(brush->look, term->told.look))
		return;
	term->told.look = brush->look;
	bright.flags &= ~(uint32_t)LOOK_DIM;
	buf_truncate(&term->scratch, 0);
	look_spell(bright, &term->scratch);
	buf_puts(&term->scratch, brush->look.flags & LOOK_DIM ? "\033[5m" : "");
	tsm_vte_input(term->parser, term->scratch.data, term->scratch.length);

	/* libtsm would erase with all of the look, underline too. */
	struct tsm_screen_attr eraser =
		term_attributes((struct look){ COLOR_DEFAULT, bright.background, 0 }, false);
	tsm_screen_set_def_attr(term->screen, &eraser);
}

void term_put(struct term *term, uint32_t character)
{
	char bytes[8];

	if (character & UTF8_STRAY)
		character = REPLACEMENT_CHARACTER;
	if (character < ' ' || (character >= 0x7f && character < 0xa0))
		return;
	/* libtsm would leave half of it beyond the edge. */
	if (term_x(term) == term->columns - 1 && tsm_ucs4_get_width(character) == 2)
		tsm_vte_input(term->parser, " ", 1);
	if (term_x(term) >= term->columns && modes_get(&term->modes, MODE_WRAP) &&
	    !term->told.draws_lines[0]) {
		struct tsm_screen_attr attributes = term_attributes(term->modes.brush.look, true);

		tsm_screen_write(term->screen, character, &attributes);
	} else {
		tsm_vte_input(term->parser, bytes, tsm_ucs4_to_utf8(character, bytes));
	}
	term->last = character;
}

static void take_control(struct term *term, char byte)
{
	if (byte == '\a') {
		term->news.bells++;
	} else if (byte == SHIFT_OUT || byte == SHIFT_IN) {
		term->modes.brush.is_shifted = byte == SHIFT_OUT;
		term_obey_brush(term);
	} else if (byte == '\n' && !term->has_pty) {
		tsm_vte_input(term->parser, "\r\n", 2);
	} else if (byte >= '\b' && byte <= '\r' && (byte != '\t' || term_x(term) < term->columns)) {
		tsm_vte_input(term->parser, &byte, 1);
	}
}

static void draw_text(struct term *term, const char *bytes, size_t length)
{
	term_obey_brush(term);
	for (size_t at = 0, end; at < length; at = end) {
		uint32_t character;
		size_t stop = MIN(length, at + (size_t)MAX(term->columns - term_x(term), 0));

		for (end = at; end < stop && bytes[end] >= ' ' && bytes[end] < 0x7f;)
			end++;
		if (end > at) {
			tsm_vte_input(term->parser, bytes + at, end - at);
			term->last = (uint32_t)bytes[end - 1];
			continue;
		}
		end += utf8_decode(bytes + at, length - at, &character);
		if (character < ' ')
			take_control(term, bytes[at]);
		else
			term_put(term, character);
	}
}

/* A character that the end of the bytes cuts short is kept for the next. */
static void take_text(struct term *term, const char *bytes, size_t length, bool may_go_on)
{
	scoped_buf struct buf joined = term->partial;

	term->partial = (struct buf){ 0 };
	if (joined.length > 0) {
		buf_append(&joined, bytes, length);
		bytes = joined.data;
		length = joined.length;
	}

	size_t whole = may_go_on ? utf8_whole_length(bytes, length) : length;
	if (!term->is_skimming)
		draw_text(term, bytes, whole);
	if (whole < length)
		buf_append(&term->partial, bytes + whole, length - whole);
}

static void take(struct term *term, const char *bytes, size_t length)
{
	for (size_t at = 0, taken; at < length; at += taken) {
		struct sequence sequence;

		if (bytes[at] == ESCAPE && term->partial.length > 0)
			take_text(term, "", 0, false);
		taken = scanner_next(&term->scanner, bytes + at, length - at, &sequence);
		if (sequence.kind == SEQUENCE_TEXT) {
			take_text(term, bytes + at, taken, at + taken == length);
		} else if (sequence.kind != SEQUENCE_NONE) {
			term_answer(term, &sequence);
			term_act(term, &sequence);
		}
	}
}

void term_feed(struct term *term, const char *bytes, size_t length)
{
	term->is_skimming = false;
	take(term, bytes, length);
}

void term_skim(struct term *term, const char *bytes, size_t length)
{
	term->is_skimming = true;
	take(term, bytes, length);
}

struct term_news *term_news(struct term *term)
{
	return &term->news;
}

void term_free(struct term *term)
{
	if (!term)
		return;
	tsm_vte_unref(term->parser);
	tsm_screen_clear_sb(term->screen); /* libtsm 4.0 does not free that itself */
	tsm_screen_unref(term->screen);
	buf_free(&term->partial);
	buf_free(&term->scratch);
	buf_free(&term->news.answers);
	free(term);
}
