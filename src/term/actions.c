#include "paddock/base/mem.h"
#include "paddock/term/parts.h"

#define COUNT_MAX 1000
#define SAVE_CURSOR 1048
#define CLEARED_ALTERNATE 1047
#define ERASE_HISTORY 3

/* The sequences that libtsm carries out as other terminals do. */
#define KNOWN_CSI "@ABCDGHIJKLMPSTXZdefg"
#define KNOWN_ESC "DEHM"

static void set_flag(struct term *term, unsigned flag, bool is_set)
{
	(is_set ? tsm_screen_set_flags : tsm_screen_reset_flags)(term->screen, flag);
}

void term_show_screen(struct term *term, bool is_alternate)
{
	set_flag(term, TSM_SCREEN_ALTERNATE, is_alternate);
}

void term_obey_modes(struct term *term)
{
	term_show_screen(term, term->modes.is_alternate);
	set_flag(term, TSM_SCREEN_INSERT_MODE, term->modes.inserts);
	set_flag(term, TSM_SCREEN_AUTO_WRAP, modes_get(&term->modes, MODE_WRAP));
	set_flag(term, TSM_SCREEN_REL_ORIGIN, modes_get(&term->modes, MODE_ORIGIN));
}

static void save_cursor(struct term *term, bool is_alternate)
{
	term->saved[is_alternate] = (struct saved_cursor){ MIN(term_x(term), term->columns - 1),
							   term_y(term), term->modes.brush };
}

static void restore_cursor(struct term *term)
{
	const struct saved_cursor *saved = &term->saved[term->modes.is_alternate];

	set_flag(term, TSM_SCREEN_REL_ORIGIN, false);
	tsm_screen_move_to(term->screen, (unsigned)saved->x, (unsigned)saved->y);
	term->modes.brush = saved->brush;
	term_obey_modes(term);
}

static void switch_modes(struct term *term, const struct sequence *csi, bool was_alternate)
{
	bool is_set = csi->final == 'h';

	term_obey_modes(term);
	for (int i = 0; csi->prefix == '?' && i < csi->count; i++) {
		int number = csi->values[i];
		bool switches = was_alternate != is_set;

		if (number == SAVE_CURSOR || (number == MODE_ALTERNATE && switches)) {
			if (is_set)
				save_cursor(term, was_alternate);
			else
				restore_cursor(term);
		}
		if ((number == MODE_ALTERNATE || number == CLEARED_ALTERNATE) && is_set &&
		    switches) {
			term_obey_brush(term);
			tsm_screen_erase_screen(term->screen, false);
		}
		if (number == MODE_ORIGIN)
			tsm_screen_move_to(term->screen, 0, 0);
	}
}

static void set_region(struct term *term)
{
	struct modes *modes = &term->modes;

	modes->top = MAX(modes->top, 1);
	modes->bottom = modes->bottom ? MIN(modes->bottom, term->rows) : term->rows;
	if (modes->top >= modes->bottom || (modes->top == 1 && modes->bottom == term->rows))
		modes->top = modes->bottom = 0;
	tsm_screen_set_margins(term->screen, (unsigned)modes->top, (unsigned)modes->bottom);
}

static void draw(struct term *term, const struct sequence *csi)
{
	int first = MIN(csi->values[0], COUNT_MAX), count = MAX(first, 1);

	term_obey_brush(term);
	if (csi->final == 'J' && first == ERASE_HISTORY)
		tsm_screen_clear_sb(term->screen);
	else if (csi->final == 'H' || csi->final == 'f')
		term_tell(term, "\033[%d;%dH", count, CLAMP(csi->values[1], 1, COUNT_MAX));
	else if (strchr(KNOWN_CSI, csi->final) && csi->count == 1)
		term_tell(term, "\033[%d%c", first, csi->final);
	else if (csi->final == 'E' || csi->final == 'F')
		term_tell(term, "\r\033[%d%c", count, csi->final == 'E' ? 'B' : 'A');
	else if (csi->final == '`' || csi->final == 'a')
		term_tell(term, "\033[%d%c", count, csi->final == '`' ? 'G' : 'C');
	for (int i = 0; csi->final == 'b' && csi->count == 1 && i < count; i++)
		term_put(term, term->last);
}

static void act_on_csi(struct term *term, const struct sequence *csi, bool was_alternate)
{
	if ((csi->final == 'h' || csi->final == 'l') && !csi->middle) {
		switch_modes(term, csi, was_alternate);
	} else if (sequence_is(csi, 0, '!', 'p')) {
		term_obey_modes(term);
		set_region(term);
	} else if (csi->prefix || csi->middle || csi->final == 'm') {
		return;
	} else if (csi->final == 'r') {
		set_region(term);
		tsm_screen_move_to(term->screen, 0, 0);
	} else if (csi->final == 's') {
		save_cursor(term, was_alternate);
	} else if (csi->final == 'u') {
		restore_cursor(term);
	} else if (!term->is_skimming) {
		draw(term, csi);
	}
}

static void act_on_escape(struct term *term, char final)
{
	if (final == '7') {
		save_cursor(term, term->modes.is_alternate);
	} else if (final == '8') {
		restore_cursor(term);
	} else if (final == 'c') {
		term_obey_modes(term);
		set_region(term);
		term_obey_brush(term);
		term_tell(term, "\033[H\033[2J");
	} else if (!term->is_skimming && strchr(KNOWN_ESC, final)) {
		term_obey_brush(term);
		term_tell(term, "\033%c", final);
	}
}

void term_act(struct term *term, const struct sequence *sequence)
{
	bool was_alternate = term->modes.is_alternate;

	modes_take(&term->modes, sequence);
	if (sequence->kind == SEQUENCE_CSI)
		act_on_csi(term, sequence, was_alternate);
	else if (sequence->kind == SEQUENCE_ESC && !sequence->middle)
		act_on_escape(term, sequence->final);
}
