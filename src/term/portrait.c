/* Takes what a terminal holds out of libtsm: as a picture, or as the codes that would draw it. */
#include "paddock/base/mem.h"
#include "paddock/term/parts.h"

/* A colour that no sequence gives. */
#define MARKER_CODE (-2)
#define CHARACTER_BITS 0x1fffff

struct sitting {
	struct picture *picture;
	struct term_cell *row;
	unsigned columns;
	unsigned width_before;
	int written; /* how far the row holds text, blanks too */
	bool has_met_marker;
};

/* A row that runs on keeps the blanks that were printed at its end. */
static void end_row(struct sitting *sitting, bool runs_on)
{
	if (sitting->written >= 0 && runs_on)
		picture_add_whole_line(sitting->picture, sitting->row, sitting->written);
	else if (sitting->written >= 0)
		picture_add_line(sitting->picture, sitting->row, (int)sitting->columns);
	sitting->written = -1;
}

/* Half of a wide character that has been overwritten leaves a blank in the other. */
static int take_cell(struct tsm_screen *screen, uint64_t id, const uint32_t *characters,
		     size_t count, unsigned width, unsigned x, unsigned y,
		     const struct tsm_screen_attr *look, tsm_age_t age, void *context)
{
	struct sitting *sitting = context;
	const unsigned last = sitting->columns - 1;
	bool follows_wide = x > 0 && sitting->width_before == 2;

	(void)screen;
	(void)y;
	(void)age;
	sitting->has_met_marker |= look->bccode == MARKER_CODE;
	if (x == 0 || sitting->has_met_marker)
		end_row(sitting, look->protect);
	if (sitting->has_met_marker || x > last)
		return 0;
	sitting->row[x] = (struct term_cell){ ' ', term_look_of(look), x == 0 && look->protect };
	if (follows_wide && width == 0)
		sitting->row[x] = (struct term_cell){ 0, sitting->row[x - 1].look, false };
	else if (follows_wide)
		sitting->row[x - 1].character = ' ';
	if (count > 0 && characters[0] && width > 0 && x + width <= last + 1)
		sitting->row[x].character = cell_character(characters[0]);
	sitting->width_before = width;
	/* Only the id tells a blank that was printed from one that never was. */
	sitting->written = (id & CHARACTER_BITS) || follows_wide ||
					   look->bccode != TSM_COLOR_BACKGROUND ?
				   (int)x + 1 :
				   MAX(sitting->written, 0);
	return 0;
}

/* Appends the rows in view, and says whether they ended at a marker. */
static bool take_rows(struct term *term, struct picture *picture)
{
	scoped_free struct term_cell *row = xcalloc((size_t)term->columns, sizeof(*row));
	struct sitting sitting = { picture, row, (unsigned)term->columns, .written = -1 };

	tsm_screen_set_flags(term->screen, TSM_SCREEN_HIDE_CURSOR);
	tsm_screen_draw(term->screen, take_cell, &sitting);
	end_row(&sitting, false);
	return sitting.has_met_marker;
}

void term_picture(struct term *term, struct picture *picture)
{
	picture_free(picture);
	picture->shape = (struct picture_shape){
		.columns = term->columns,
		.rows = term->rows,
		.cursor_x = term_x(term),
		.cursor_line = MIN(term_y(term), term->rows - 1),
		.is_alternate = term->modes.is_alternate,
		.shows_cursor = modes_get(&term->modes, MODE_CURSOR),
	};
	take_rows(term, picture);
}

/* libtsm does not say how long the history is, so the screen below it is marked. */
void term_take_history(struct term *term, struct picture *picture)
{
	const struct tsm_screen_attr marker = { .bccode = MARKER_CODE };

	term->columns = term->widest;
	tsm_screen_resize(term->screen, (unsigned)term->columns, (unsigned)term->rows);
	tsm_screen_reset_flags(term->screen, TSM_SCREEN_ALTERNATE | TSM_SCREEN_REL_ORIGIN);
	tsm_screen_move_to(term->screen, 0, 0);
	tsm_screen_write(term->screen, ' ', &marker);
	tsm_screen_sb_up(term->screen, UINT32_MAX);
	while (!take_rows(term, picture))
		tsm_screen_sb_down(term->screen, (unsigned)term->rows);
}

static void spell_screen(struct term *term, bool is_alternate, struct buf *out)
{
	scoped_picture struct picture picture = { 0 };
	const struct saved_cursor *saved = &term->saved[is_alternate];

	term_show_screen(term, is_alternate);
	term_picture(term, &picture);
	/* Where a terminal takes a character to be wider, a row must not wrap and shift the rest.
	 */
	buf_puts(out, "\033[?7l");
	for (int y = 0; y < term->rows; y++) {
		buf_puts(out, y ? "\r\n" : "");
		picture_line_spell(picture_line_trim(picture_line(&picture, y)), out);
	}
	buf_printf(out, "\033[?7h\033[%d;%dH", saved->y + 1, saved->x + 1);
	brush_spell(&saved->brush, out);
	buf_puts(out, "\0337");
}

/* Only writing the last column leaves a terminal about to wrap. */
static void spell_cursor(struct term *term, struct buf *out)
{
	const struct modes *modes = &term->modes;
	bool has_origin = modes_get(modes, MODE_ORIGIN);
	scoped_picture struct picture picture = { 0 };
	int x = term_x(term);

	term_picture(term, &picture);

	struct picture_line line = picture_line_trim(picture_line(&picture, term_y(term)));
	bool is_wrapping = x >= term->columns && line.length == term->columns;
	if (modes->top)
		buf_printf(out, "\033[%d;%dr", modes->top, modes->bottom);
	buf_printf(out, "%s\033[%d;%dH", has_origin ? "\033[?6h" : "",
		   MAX(term_y(term) - (has_origin ? MAX(modes->top - 1, 0) : 0), 0) + 1,
		   is_wrapping ? 1 : x + 1);
	if (is_wrapping)
		picture_line_spell(line, out);
	else if (x >= term->columns)
		buf_putc(out, ' ');
}

void term_spell(struct term *term, struct buf *out)
{
	const struct brush plain = { .look = LOOK_PLAIN };

	spell_screen(term, false, out);
	if (term->modes.is_alternate) {
		keyboard_spell(&term->modes.keyboards[0], out);
		buf_puts(out, "\033[?1049h");
		brush_spell(&plain, out);
		buf_puts(out, "\033[H\033[2J");
		spell_screen(term, true, out);
	}
	brush_spell(&plain, out);
	spell_cursor(term, out);
	modes_spell(&term->modes, out);
	buf_append(out, buf_text(&term->partial), term->partial.length);
	buf_append(out, term->scanner.held, term->scanner.length);
}
