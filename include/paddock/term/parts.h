/*
 * The parts of the emulator. Private to this module.
 *
 * libtsm keeps the screen. It mistakes many sequences of today for older ones, so it is given only
 * those that it knows, and the few that it lacks are put in its terms.
 */
#pragma once

#include "paddock/term/modes.h"
#include "paddock/term/term.h"

#include <libtsm.h>

struct saved_cursor {
	int x, y;
	struct brush brush;
};

struct term {
	struct tsm_screen *screen;
	struct tsm_vte *parser;
	int columns, rows, widest;
	bool has_pty, is_skimming;
	struct scanner scanner;
	struct buf partial; /* the start of a character */
	struct modes modes;
	struct brush told;	      /* as libtsm has it */
	struct saved_cursor saved[2]; /* on each screen */
	uint32_t last;		      /* character drawn */
	struct buf scratch;
	struct term_news news;
};

static inline int term_x(const struct term *term)
{
	return (int)tsm_screen_get_cursor_x(term->screen);
}

static inline int term_y(const struct term *term)
{
	return (int)tsm_screen_get_cursor_y(term->screen);
}

/* term.c: `term_obey_brush` comes before all that draws or erases. */
void term_tell(struct term *term, const char *format, ...) PRINTF_LIKE(2, 3);
void term_obey_brush(struct term *term);
void term_put(struct term *term, uint32_t character);

/* cells.c: libtsm's protection, which no sequence is let set, marks a cell that a line ran on into.
 */
struct tsm_screen_attr term_attributes(struct look look, bool runs_on);
struct look term_look_of(const struct tsm_screen_attr *look);

/* actions.c: carries out a sequence. */
void term_act(struct term *term, const struct sequence *sequence);
void term_obey_modes(struct term *term);
void term_show_screen(struct term *term, bool is_alternate);

/* answers.c: answers a sequence, if it is a query. */
void term_answer(struct term *term, const struct sequence *sequence);
