/*
 * Drawing, on the one screen that curses has. Whatever text is handed in, only inert characters
 * reach it.
 */
#pragma once

#include "paddock/term/picture.h"
#include "theme.h"

struct rect {
	int x, y, width, height;
};

/* Writes along one line, and never past `right`. */
struct pen {
	int x, y, right;
	bool on_selection;
	bool is_marking; /* so what it writes stands out, in reverse */
};

/* What the terminal can show: `colors` is 0, 8, 16 or 256. */
void canvas_set_terminal(bool is_unicode, int colors);

/* Takes a name as theme_load() does. After a failure the theme is as it was. */
int canvas_load_theme(const char *name, struct error *err);

/* While this is set, what is drawn lies behind a dialog, and fades. */
void canvas_set_backdrop(bool is_backdrop);

/* Whichever the terminal can show. */
const char *canvas_glyph(const char *unicode, const char *ascii);

struct pen pen_at(struct rect area, int row);

/* The same; a selected row is painted as such, with all that is then written on it. */
struct pen pen_at_item(struct rect area, int row, bool is_selected);

/* Text that does not fit ends in an ellipsis. */
void pen_text(struct pen *pen, enum role role, const char *text);
void pen_printf(struct pen *pen, enum role role, const char *format, ...) PRINTF_LIKE(3, 4);

/* Takes so many columns and one of space, or for 0 none. A negative width aligns to the right. */
void pen_column(struct pen *pen, enum role role, int width, const char *text);

/* A column with a number at its right, which is dim if it is 0. */
void pen_count(struct pen *pen, enum role role, int width, int64_t count);

/* Writes at the right end, which then moves in. */
void pen_right(struct pen *pen, enum role role, const char *text);

/* Writes a key and what it does, if both fit. */
void pen_hint(struct pen *pen, const char *key, const char *meaning, bool enabled);

/* The last `width` of the values as bars, each a share of `top`; and one column of space. */
void pen_sparkline(struct pen *pen, enum role role, int width, const float *values, size_t count,
		   float top);

void pen_cell(struct pen *pen, const struct term_cell *cell, bool is_marked);

/* A row that holds only this text. */
void canvas_text(struct rect area, int row, enum role role, const char *text);

/* One column of a graph, filled to a share; or empty if that is negative. */
void canvas_bar(struct rect column, float share, enum role role, bool is_cursor);

/* Clears an area and frames it. Returns what is inside, less a margin at the sides. */
struct rect canvas_box(struct rect area, const char *title, const char *note, enum role role);

/*
 * Takes out of the drawing the characters that terminals join, and that curses would misplace.
 * Returns the codes to send after its refresh, valid until the next call.
 */
const char *canvas_extract_ligatures(void);

/* Text as it would be drawn. The caller owns the result. */
char *canvas_clean(const char *text) ALLOCATES;

/* What canvas_box() would return. */
struct rect rect_inside(struct rect area);

/* Less a column at each side. */
struct rect rect_inset(struct rect area);

/* Rows as wide as the area, counted from its top. They may lie outside it. */
struct rect rect_rows(struct rect area, int first, int count);

/* Each cuts a part off the area, and returns it. */
struct rect rect_take_top(struct rect *area, int height);
struct rect rect_take_left(struct rect *area, int width);

struct rect rect_centered(struct rect area, int width, int height);

/* The first row to show, moved from `top` no more than it takes to show `row`. */
int scroll_to_show(int top, int row, int visible, int total);
