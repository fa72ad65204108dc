#include "paddock/base/mem.h"
#include "paddock/term/parts.h"

/* As in other terminals, the rows below the cursor go first; libtsm would drop those at the top. */
static void set_size(struct term *term, int columns, int rows)
{
	int x = term_x(term), y = term_y(term);
	int lost = MAX(term->rows - rows, 0), below = CLAMP(term->rows - 1 - y, 0, lost);

	tsm_screen_set_margins(term->screen, 0, 0);
	tsm_screen_scroll_down(term->screen, (unsigned)below);
	if (tsm_screen_resize(term->screen, (unsigned)columns, (unsigned)rows) < 0)
		abort();
	tsm_screen_move_to(term->screen, (unsigned)x, (unsigned)(y - (lost - below)));
	term->columns = columns;
	term->rows = rows;
	term->widest = MAX(term->widest, columns);
	term->modes.top = term->modes.bottom = 0;
}

static bool is_wider(const struct picture *picture, int columns)
{
	for (int y = 0; y < picture->shape.count; y++)
		if (picture_line(picture, y).length > columns)
			return true;
	return false;
}

static void rewrap(struct term *term, struct picture *picture, int columns, int rows)
{
	picture->shape.is_alternate = false;
	picture_fold(picture, columns);
	tsm_screen_erase_screen(term->screen, false);
	tsm_screen_move_to(term->screen, 0, 0);
	set_size(term, columns, rows);

	int count = MAX(picture_used(picture), picture->shape.cursor_line + 1);
	for (int y = 0; y < count; y++) {
		struct picture_line line = picture_line(picture, y);

		if (y > 0)
			tsm_screen_newline(term->screen);
		for (int x = 0; x < line.length; x++) {
			struct tsm_screen_attr attributes = term_attributes(line.cells[x].look,
									    line.cells[x].runs_on);

			if (line.cells[x].character)
				tsm_screen_write(term->screen, line.cells[x].character,
						 &attributes);
		}
	}
	tsm_screen_move_to(term->screen, (unsigned)picture->shape.cursor_x,
			   (unsigned)MAX(picture->shape.cursor_line - MAX(count - rows, 0), 0));
}

/* Only the main screen is fitted, since a program on the other draws itself again. */
void term_resize(struct term *term, int columns, int rows)
{
	scoped_picture struct picture picture = { 0 };
	const struct brush brush = term->modes.brush;
	struct saved_cursor *saved = &term->saved[0];
	int x = term_x(term), y = term_y(term);

	columns = MAX(columns, 2);
	rows = MAX(rows, 1);
	if (columns == term->columns && rows == term->rows)
		return;
	term->modes.brush.look = LOOK_PLAIN;
	term_obey_brush(term);
	term->modes.brush = brush;
	tsm_screen_reset_flags(term->screen, TSM_SCREEN_ALTERNATE | TSM_SCREEN_REL_ORIGIN);
	if (term->modes.is_alternate)
		tsm_screen_move_to(term->screen, (unsigned)saved->x, (unsigned)saved->y);
	term_picture(term, &picture);
	if (is_wider(&picture, columns))
		rewrap(term, &picture, columns, rows);
	else
		set_size(term, columns, rows);
	if (term->modes.is_alternate) {
		*saved = (struct saved_cursor){ term_x(term), term_y(term), saved->brush };
		tsm_screen_move_to(term->screen, (unsigned)x, (unsigned)y);
	}
	term_obey_modes(term);
}
