/* Draws text, boxes and graphs with curses, making all text inert. */
#include "canvas.h"

#include "paddock/base/text.h"
#include "paddock/base/units.h"

#include <curses.h>
#include <stdio.h>
#include <wchar.h>

/*
 * Ligatures are characters that some terminals draw as one, in fewer or more columns than curses
 * reckons with: emoji with a joiner, a selector or a skin tone, and letters with a joiner. Sent by
 * curses, they would shift the rest of their row. So it is left with the first character and
 * blanks, and each ligature is then written over its own place.
 */
#define JOINER L'\u200d'
#define TEXT_SELECTOR L'\ufe0e'
#define EMOJI_SELECTOR L'\ufe0f'

struct glyph {
	wchar_t text[CCHARW_MAX + 1];
	attr_t attributes;
	int pair, width;
};

static struct ligatures {
	bool is_any_drawn;
	struct buf codes;
	int first_row, row_count; /* that the codes write to */
} ligatures;

static bool is_skin_tone(wchar_t character)
{
	return character >= 0x1f3fb && character <= 0x1f3ff;
}

static bool is_shaped(const wchar_t *characters)
{
	static const wchar_t shapers[] = { JOINER, TEXT_SELECTOR, EMOJI_SELECTOR, 0 };

	return characters[0] && characters[1] && wcspbrk(characters, shapers);
}

static struct glyph glyph_at(int y, int x)
{
	struct glyph glyph = { 0 };
	short narrow_pair;
	cchar_t cell;

	if (mvin_wch(y, x, &cell) != ERR)
		getcchar(&cell, glyph.text, &glyph.attributes, &narrow_pair, &glyph.pair);
	glyph.width = MAX(wcwidth(glyph.text[0]), 1);
	return glyph;
}

/* A dialog's frame may stand right after one. */
static bool can_join(wchar_t character)
{
	return character >= 0x80 && (character < 0x2500 || character >= 0x2580);
}

static bool are_joined(const struct glyph *one, const struct glyph *next)
{
	return can_join(one->text[0]) && can_join(next->text[0]) &&
	       (is_skin_tone(next->text[0]) || wcschr(one->text, JOINER));
}

static struct look look_of(const struct glyph *glyph)
{
	static const struct {
		attr_t attribute;
		uint32_t flag;
	} flags[] = { { A_BOLD, LOOK_BOLD },
		      { A_DIM, LOOK_DIM },
		      { A_ITALIC, LOOK_ITALIC },
		      { A_UNDERLINE, LOOK_UNDERLINE },
		      { A_REVERSE, LOOK_REVERSE } };
	struct look look = LOOK_PLAIN;

	if (glyph->pair > 0)
		extended_pair_content(glyph->pair, &look.foreground, &look.background);
	for (size_t i = 0; i < ARRAY_LEN(flags); i++)
		look.flags |= glyph->attributes & flags[i].attribute ? flags[i].flag : 0;
	return look;
}

/*
 * Leaves out what could reach beyond the ligature: a joiner at its end, which tmux would keep for
 * whatever it is sent next, and a selector that may widen a character over its neighbour.
 */
static void append_glyph(const struct glyph *glyph, const struct glyph *next, struct buf *out)
{
	bool is_last = !are_joined(glyph, next);
	bool may_widen = !is_last || glyph->width == 2 || wcscmp(next->text, L" ") == 0;

	for (const wchar_t *at = glyph->text; *at; at++) {
		bool dangles = *at == JOINER && is_last && !at[1];

		if (!dangles && (*at != EMOJI_SELECTOR || may_widen))
			utf8_append(out, (uint32_t)*at);
	}
}

/* Takes out any ligature that starts at `x`. Returns the column after what stands there. */
static int extract(int y, int x, struct buf *codes)
{
	struct glyph first = glyph_at(y, x), last = first, next = glyph_at(y, x + first.width);
	scoped_buf struct buf text = { 0 };
	int end = x + first.width;

	if (!is_shaped(first.text) && !are_joined(&first, &next))
		return end;
	while (are_joined(&last, &next)) {
		append_glyph(&last, &next, &text);
		end += next.width;
		last = next;
		next = glyph_at(y, end);
	}
	append_glyph(&last, &next, &text);
	look_spell(look_of(&first), codes);
	buf_printf(codes, "\033[%d;%dH%*s\033[%dG%s", y + 1, x + 1, end - x, "", x + 1, text.data);

	wattr_set(stdscr, first.attributes, 0, &first.pair);
	mvprintw(y, x, "%*s", end - x, "");
	mvaddnwstr(y, x, first.text, 1);
	return end;
}

const char *canvas_extract_ligatures(void)
{
	struct ligatures found = { 0 };

	for (int y = 0; ligatures.is_any_drawn && y < LINES; y++) {
		size_t before = found.codes.length;

		for (int x = 0; x < COLS;)
			x = extract(y, x, &found.codes);
		if (before == 0)
			found.first_row = y;
		if (found.codes.length > before)
			found.row_count = y + 1 - found.first_row;
	}
	/* Curses does not know what the last frame's codes have left on the screen. */
	if (ligatures.row_count > 0 && !str_eq(buf_text(&found.codes), buf_text(&ligatures.codes)))
		wredrawln(stdscr, ligatures.first_row, ligatures.row_count);
	buf_free(&ligatures.codes);
	ligatures = found;
	return buf_text(&ligatures.codes);
}

static const char *const bars[][2] = { { "▁", "_" }, { "▂", "." }, { "▃", "-" }, { "▄", "=" },
				       { "▅", "+" }, { "▆", "*" }, { "▇", "#" }, { "█", "@" } };

static struct {
	struct theme theme;
	bool is_unicode, is_backdrop;
	int colors;
} canvas;

void canvas_set_terminal(bool is_unicode, int colors)
{
	canvas.is_unicode = is_unicode;
	canvas.colors = colors;
}

int canvas_load_theme(const char *name, struct error *err)
{
	struct theme theme = { 0 };

	if (theme_load(&theme, name, err) < 0)
		return -1;
	canvas.theme = theme;
	return 0;
}

void canvas_set_backdrop(bool is_backdrop)
{
	canvas.is_backdrop = is_backdrop;
}

const char *canvas_glyph(const char *unicode, const char *ascii)
{
	return canvas.is_unicode ? unicode : ascii;
}

static int pick(struct shade shade)
{
	if (canvas.colors == 0 || shade.full == COLOR_DEFAULT)
		return COLOR_DEFAULT;
	return canvas.colors >= 256 ? shade.full : shade.basic % canvas.colors;
}

static void use_style(struct style style)
{
	if (canvas.is_backdrop)
		style = canvas.theme.styles[ROLE_BORDER];

	int pair = canvas.colors == 0 ? 0 :
					alloc_pair(pick(style.foreground), pick(style.background));
	attr_t attributes = (style.bold ? A_BOLD : 0) | (style.underline ? A_UNDERLINE : 0) |
			    (style.reverse ? A_REVERSE : 0);

	pair = MAX(pair, 0);
	wattr_set(stdscr, attributes, 0, &pair);
}

/* A tinted background takes 256 colours; with fewer, reverse stands in for it. */
static struct style style_of(const struct pen *pen, enum role role)
{
	struct style style = canvas.theme.styles[role];
	struct style selected = canvas.theme.styles[ROLE_SELECTED];

	style.reverse |= canvas.colors == 0 && style.background.full != COLOR_DEFAULT;
	style.reverse ^= pen->is_marking;
	if (!pen->on_selection)
		return style;
	if (canvas.colors < 256 || selected.reverse) {
		style.foreground = style.background = (struct shade){ COLOR_DEFAULT,
								      COLOR_DEFAULT };
		style.reverse = true;
	} else if (style.background.full == COLOR_DEFAULT) {
		style.background = selected.background;
	}
	style.bold |= selected.bold;
	return style;
}

/* Negative if this terminal cannot show it. */
static int width_of(uint32_t character)
{
	if (character < 0x80)
		return 1;
	return canvas.is_unicode ? wcwidth((wchar_t)character) : -1;
}

char *canvas_clean(const char *text)
{
	struct buf out = { 0 };
	int room = 0; /* for marks, on the last character */

	for (size_t length = strlen(text), at = 0, taken; at < length; at += taken) {
		uint32_t character;

		taken = utf8_decode(text + at, length - at, &character);

		int width = text_is_unsafe(character) ? -1 : width_of(character);
		if (width < 0 || (width == 0 && room == 0)) {
			text_spell(&out, character);
			room = 0;
		} else {
			buf_append(&out, text + at, taken);
			room = width == 0 ? room - 1 : CELL_MARKS_MAX;
		}
	}
	return buf_take(&out);
}

struct pen pen_at(struct rect area, int row)
{
	bool inside = row >= 0 && row < area.height;

	return (struct pen){ area.x, area.y + row, area.x + (inside ? area.width : 0), false,
			     false };
}

/* All at once, since curses loses a mark added to a wide character, or in the last column. */
static void put_cluster(int y, int x, const struct cluster *cluster)
{
	wchar_t characters[1 + CELL_MARKS_MAX + 1] = { (wchar_t)cluster->base };
	cchar_t cell;

	for (int i = 0; i < CELL_MARKS_MAX; i++)
		characters[i + 1] = (wchar_t)cluster->marks[i];
	ligatures.is_any_drawn |= is_shaped(characters) || is_skin_tone(characters[0]);
	if (setcchar(&cell, characters, A_NORMAL, 0, NULL) == OK)
		mvadd_wch(y, x, &cell);
}

static void put(struct pen *pen, const char *clean, size_t length)
{
	struct cluster cluster = { 0 };
	int x = pen->x;

	for (size_t at = 0; at < length;) {
		uint32_t character;

		at += utf8_decode(clean + at, length - at, &character);

		int width = wcwidth((wchar_t)character);
		if (width == 0) {
			cluster_add_mark(&cluster, character);
		} else {
			cluster = (struct cluster){ .base = character };
			x = pen->x;
			pen->x += width;
		}
		put_cluster(pen->y, x, &cluster);
	}
}

void pen_text(struct pen *pen, enum role role, const char *text)
{
	int room = pen->right - pen->x;

	if (room <= 0)
		return;

	scoped_free char *clean = canvas_clean(text);
	const char *ellipsis = canvas_glyph("…", "~");
	bool fits = text_width(clean) <= room;

	use_style(style_of(pen, role));
	put(pen, clean, text_fit(clean, fits ? room : room - 1));
	if (!fits)
		put(pen, ellipsis, strlen(ellipsis));
}

void pen_printf(struct pen *pen, enum role role, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *text = xvasprintf(format, args);
	va_end(args);
	pen_text(pen, role, text);
}

static void repeat(struct pen pen, enum role role, const char *character)
{
	use_style(style_of(&pen, role));
	for (int x = pen.x; x < pen.right; x++)
		mvaddstr(pen.y, x, character);
}

struct pen pen_at_item(struct rect area, int row, bool is_selected)
{
	struct pen pen = pen_at(area, row);

	pen.on_selection = is_selected;
	if (is_selected)
		repeat(pen, ROLE_TEXT, " ");
	return pen;
}

void canvas_text(struct rect area, int row, enum role role, const char *text)
{
	struct pen pen = pen_at(area, row);

	pen_text(&pen, role, text);
}

static int width_when_clean(const char *text)
{
	scoped_free char *clean = canvas_clean(text);

	return text_width(clean);
}

void pen_column(struct pen *pen, enum role role, int width, const char *text)
{
	struct pen cell = *pen;

	cell.right = MIN(pen->x + abs(width), pen->right);
	if (width < 0)
		cell.x += MAX(-width - width_when_clean(text), 0);
	pen_text(&cell, role, text);
	pen->x += width ? abs(width) + 1 : 0;
}

void pen_count(struct pen *pen, enum role role, int width, int64_t count)
{
	char text[UNIT_TEXT_SIZE];

	snprintf(text, sizeof(text), "%lld", (long long)count);
	pen_column(pen, count ? role : ROLE_DIM, -width, text);
}

void pen_right(struct pen *pen, enum role role, const char *text)
{
	struct pen end = *pen;

	end.x = MAX(pen->right - width_when_clean(text), pen->x);
	pen->right = end.x;
	pen_text(&end, role, text);
}

void pen_hint(struct pen *pen, const char *key, const char *meaning, bool enabled)
{
	if (pen->x + text_width(key) + 1 + text_width(meaning) > pen->right)
		return;
	pen_text(pen, enabled ? ROLE_KEY : ROLE_BORDER, key);
	pen->x++;
	pen_text(pen, enabled ? ROLE_TEXT : ROLE_BORDER, meaning);
	pen->x += 2;
}

void pen_sparkline(struct pen *pen, enum role role, int width, const float *values, size_t count,
		   float top)
{
	size_t shown = MIN(count, (size_t)MAX(width, 0));

	if (width <= 0)
		return;
	pen->x += width - (int)shown;
	for (size_t i = count - shown; i < count; i++) {
		int level = top > 0 ? (int)(CLAMP(values[i] / top, 0.0F, 1.0F) * 7 + 0.6F) : 0;

		pen_text(pen, role, bars[level][!canvas.is_unicode]);
	}
	pen->x++;
}

void canvas_bar(struct rect column, float share, enum role role, bool is_cursor)
{
	int eighths = share < 0 ? 0 : MAX((int)(MIN(share, 1.0F) * (float)column.height * 8), 1);

	for (int row = column.height - 1; row >= 0; row--, eighths -= 8) {
		struct pen pen = pen_at(column, row);

		if (eighths > 0)
			pen_text(&pen, role,
				 is_cursor && (eighths >= 8 || !canvas.is_unicode) ?
					 canvas_glyph("┃", "|") :
					 bars[MIN(eighths, 8) - 1][!canvas.is_unicode]);
		else if (is_cursor)
			pen_text(&pen, role, canvas_glyph("│", "|"));
	}
}

static struct shade shade_of(int32_t color)
{
	int nearest = term_palette_color(color);

	return (struct shade){ nearest, term_basic_color(nearest) };
}

/* Outside UTF-8, the lines that programs draw boxes with still make boxes. */
static chtype stand_in(uint32_t character)
{
	if (character < 0x80)
		return character;
	if (character == 0x2500 || character == 0x2501 || character == 0x2550)
		return '-';
	if (character == 0x2502 || character == 0x2503 || character == 0x2551)
		return '|';
	return character >= 0x2500 && character < 0x2580 ? '+' : '?';
}

void pen_cell(struct pen *pen, const struct term_cell *cell, bool is_marked)
{
	const struct look *look = &cell->look;
	wchar_t character = (wchar_t)cell->text.base;
	int width = width_of(cell->text.base);
	/* With no colours, a bar that only its background sets off would vanish. */
	bool is_barred = canvas.colors == 0 && look->background != COLOR_DEFAULT &&
			 term_basic_color(term_palette_color(look->background)) % 8 != 0;
	struct style style = { shade_of(look->foreground), shade_of(look->background),
			       look->flags & LOOK_BOLD, look->flags & LOOK_UNDERLINE,
			       (look->flags & LOOK_REVERSE) || is_barred };

	/* A program that nobody is attached to is told that its background is dark. */
	if (look->background == COLOR_DEFAULT &&
	    term_color_is_pale(canvas.theme.styles[ROLE_SELECTED].background.full))
		style.foreground.full = term_darker_color(style.foreground.full);
	if (character != 0 && pen->x + MAX(width, 1) <= pen->right) {
		use_style(is_marked ? style_of(pen, ROLE_ALARM) : style);
		if (canvas.colors > 0)
			attr_on((look->flags & LOOK_DIM ? A_DIM : 0) |
					(look->flags & LOOK_ITALIC ? A_ITALIC : 0),
				NULL);
		if (canvas.is_unicode && width > 0)
			put_cluster(pen->y, pen->x, &cell->text);
		else
			mvaddch(pen->y, pen->x, stand_in(cell->text.base));
	}
	pen->x++;
}

/* `parts` are its left end, its middle and its right end. */
static void draw_edge(struct rect area, int row, enum role role, const char *const parts[3])
{
	struct pen pen = pen_at(area, row);

	pen_text(&pen, role, parts[0]);
	pen_right(&pen, role, parts[2]);
	repeat(pen, parts[1][0] == ' ' ? ROLE_TEXT : role, parts[1]);
}

/* Curses would keep the outer half of a wide character that an edge cuts, and shift the row. */
static void clear_cut(int y, int edge)
{
	int x = 0;

	if (edge <= 0 || glyph_at(y, edge).width == 1)
		return;
	while (x < edge)
		x += glyph_at(y, x).width;
	if (x > edge)
		mvaddstr(y, edge - 1, "  ");
}

struct rect canvas_box(struct rect area, const char *title, const char *note, enum role role)
{
	static const char *const edges[2][3][3] = {
		{ { "+", "-", "+" }, { "|", " ", "|" }, { "+", "-", "+" } },
		{ { "┌", "─", "┐" }, { "│", " ", "│" }, { "└", "─", "┘" } },
	};
	struct pen pen = pen_at(rect_rows(rect_inset(area), 0, 1), 0);

	use_style(canvas.theme.styles[ROLE_TEXT]);
	for (int y = area.y; y < area.y + area.height; y++) {
		clear_cut(y, area.x);
		clear_cut(y, area.x + area.width);
	}
	draw_edge(area, 0, role, edges[canvas.is_unicode][0]);
	for (int row = 1; row < area.height - 1; row++)
		draw_edge(area, row, role, edges[canvas.is_unicode][1]);
	draw_edge(area, area.height - 1, role, edges[canvas.is_unicode][2]);
	if (note && *note && text_width(note) + MIN(text_width(title) + 5, 16) < area.width) {
		scoped_free char *padded = xasprintf(" %s ", note);

		pen_right(&pen, role == ROLE_BORDER ? ROLE_DIM : role, padded);
	}
	pen_printf(&pen, role == ROLE_BORDER ? ROLE_TEXT : role, " %s ", title);
	return rect_inside(area);
}

struct rect rect_inside(struct rect area)
{
	return (struct rect){ area.x + 2, area.y + 1, MAX(area.width - 4, 0),
			      MAX(area.height - 2, 0) };
}

struct rect rect_inset(struct rect area)
{
	return (struct rect){ area.x + 1, area.y, area.width - 2, area.height };
}

struct rect rect_rows(struct rect area, int first, int count)
{
	return (struct rect){ area.x, area.y + first, area.width, count };
}

struct rect rect_take_top(struct rect *area, int height)
{
	*area = rect_rows(*area, height, area->height - height);
	return rect_rows(*area, -height, height);
}

struct rect rect_take_left(struct rect *area, int width)
{
	area->x += width;
	area->width -= width;
	return (struct rect){ area->x - width, area->y, width, area->height };
}

struct rect rect_centered(struct rect area, int width, int height)
{
	width = MIN(width, area.width);
	height = MIN(height, area.height);
	return (struct rect){ area.x + (area.width - width) / 2,
			      area.y + (area.height - height) / 2, width, height };
}

int scroll_to_show(int top, int row, int visible, int total)
{
	top = CLAMP(top, row - visible + 1, row);
	return MAX(MIN(top, total - visible), 0);
}
