#include "patch_pane.h"

#include <limits.h>
#include <stdio.h>

#include "paddock/base/text.h"
#include "sheet.h"

#define SIDES_COLUMNS 130
#define QUOTED_MAX_LINES 12

/* A stretch of a line. */
struct piece {
	int line; /* or -1 */
	size_t start, length;
};

/* A row on the screen: one piece, one for each side, or a line of a comment. */
struct patch_row {
	struct piece pieces[2];
	const char *note;
};

void patch_pane_refresh(struct patch_pane *pane)
{
	free(TAKE(pane->rows));
	strv_free(&pane->notes);
	pane->row_count = pane->width = 0;
}

static bool is_change(const struct patch_line *line)
{
	return line->sign == '+' || line->sign == '-';
}

/* The line that is most like the old one, and of those the nearest by the side that stays. */
static int find_again(const struct patch_lines *lines, const struct patch_line *old)
{
	long least = LONG_MAX;
	int best = 0;

	for (int i = 0; i < lines->count; i++) {
		const struct patch_line *line = &lines->items[i];
		long distance = 2 * labs(line->old - old->old) + (line->sign != old->sign) +
				!str_eq(line->text, old->text) * 16L;

		best = distance < least ? i : best;
		least = MIN(least, distance);
	}
	return best;
}

void patch_pane_show(struct patch_pane *pane, const char *path, const char *patch)
{
	bool is_same = pane->path && str_eq(pane->path, path);
	struct patch_lines before = pane->lines;

	if (is_same && str_eq(before.patch, patch))
		return;
	patch_pane_refresh(pane);
	patch_lines_parse(&pane->lines, patch);
	str_replace(&pane->path, path);
	if (is_same && before.count > 0) {
		pane->anchor = pane->anchor ?
				       find_again(&pane->lines, &before.items[pane->anchor - 1]) +
					       1 :
				       0;
		pane->cursor = find_again(&pane->lines, &before.items[pane->cursor]);
		pane->follows_cursor = true;
	} else {
		pane->anchor = pane->cursor = pane->top = 0;
		while (pane->cursor + 1 < pane->lines.count &&
		       !is_change(&pane->lines.items[pane->cursor]))
			pane->cursor++;
	}
	patch_lines_free(&before);
}

/* Laying out. */

static int digits(const struct patch_pane *pane)
{
	const struct patch_line *last = &pane->lines.items[pane->lines.count - 1];

	return MAX(snprintf(NULL, 0, "%ld", MAX(last->old, last->new)), 2);
}

/* The cursor, the numbers and the sign. */
static int gutter(const struct patch_pane *pane)
{
	return 1 + (pane->has_sides ? 1 : 2) * (digits(pane) + 1) + 1;
}

static void add_row(struct patch_pane *pane, struct patch_row row)
{
	pane->rows = xgrow(pane->rows, (size_t)pane->row_count, sizeof(row));
	pane->rows[pane->row_count++] = row;
}

static void add_lines(struct patch_pane *pane, int left, int right)
{
	int width = MAX(pane->width / (pane->has_sides ? 2 : 1) - gutter(pane) - pane->has_sides,
			2);
	struct patch_row row = { .pieces = { { .line = left }, { .line = right } } };

	while (row.pieces[0].line >= 0 || row.pieces[1].line >= 0) {
		for (struct piece *piece = row.pieces; piece < row.pieces + 2; piece++)
			if (piece->line >= 0)
				piece->length = text_fit(
					pane->lines.items[piece->line].text + piece->start, width);
		add_row(pane, row);
		for (struct piece *piece = row.pieces; piece < row.pieces + 2; piece++) {
			piece->start += piece->length;
			if (piece->line >= 0 &&
			    (!piece->length || !pane->lines.items[piece->line].text[piece->start]))
				piece->line = -1;
		}
	}
}

static bool is_of_file(const struct patch_pane *pane, const struct comment *comment)
{
	return comment->path && str_eq(comment->path, pane->path);
}

static bool is_on_new_side(const struct patch_line *line)
{
	return line->sign == ' ' || line->sign == '+';
}

static bool has_line(const struct patch_pane *pane, int64_t number)
{
	for (int i = 0; pane->lines.items && i < pane->lines.count; i++)
		if (is_on_new_side(&pane->lines.items[i]) && pane->lines.items[i].new == number)
			return true;
	return false;
}

/* Those that end at that line; or with none, those whose lines the patch does not show. */
static void add_comments(struct patch_pane *pane, const struct patch_line *line)
{
	for (size_t i = 0; pane->review && i < pane->review->comment_count; i++) {
		const struct comment *comment = &pane->review->comments[i];

		if (!is_of_file(pane, comment) ||
		    (line ? !is_on_new_side(line) || line->new != comment->last_line :
			    has_line(pane, comment->last_line)))
			continue;

		scoped_sheet struct sheet sheet = { .width = pane->width - 4 };
		scoped_free char *place = comment_place(comment);
		scoped_free char *text =
			xasprintf("%s%s%s%s: %s", comment->author ? comment->author : "you",
				  line && comment->line == comment->last_line ? "" : ", on ",
				  line && comment->line == comment->last_line ? "" : place,
				  comment->is_outdated ? " (changed since)" : "", comment->text);

		sheet_add_lines(&sheet, ROLE_KEY, text);
		for (int j = 0; j < sheet.count; j++) {
			strv_push(&pane->notes, sheet.lines[j].text);
			add_row(pane,
				(struct patch_row){ { { .line = -1 }, { .line = -1 } },
						    pane->notes.items[pane->notes.count - 1] });
		}
	}
}

static void add_rows_of(struct patch_pane *pane, int index)
{
	const struct patch_line *line = &pane->lines.items[index];

	if (pane->has_sides && line->sign == '+' && line->partner >= 0)
		return;
	if (!pane->has_sides || line->sign == '@' || line->sign == '\\')
		add_lines(pane, index, -1);
	else if (line->sign == '-')
		add_lines(pane, index, line->partner);
	else
		add_lines(pane, line->sign == ' ' ? index : -1, index);
	add_comments(pane, pane->has_sides && line->partner >= 0 ?
				   &pane->lines.items[line->partner] :
				   line);
}

static bool row_has(const struct patch_row *row, int line)
{
	return row->pieces[0].line == line || row->pieces[1].line == line;
}

/* A file that is new, or gone, has only one side. */
static bool wants_sides(const struct patch_pane *pane, int width)
{
	bool has_old = false, has_new = false;

	for (int i = 0; i < pane->lines.count; i++) {
		has_old |= pane->lines.items[i].sign == ' ' || pane->lines.items[i].sign == '-';
		has_new |= is_on_new_side(&pane->lines.items[i]);
	}
	return has_old && has_new &&
	       (pane->layout == LAYOUT_BY_WIDTH ? width >= SIDES_COLUMNS :
						  pane->layout == LAYOUT_SIDES);
}

int patch_pane_lay_out(struct patch_pane *pane, struct rect inside)
{
	int row = 0;

	if (pane->width != inside.width) {
		patch_pane_refresh(pane);
		pane->width = inside.width;
		pane->has_sides = wants_sides(pane, inside.width);
		add_comments(pane, NULL);
		for (int i = 0; i < pane->lines.count; i++)
			add_rows_of(pane, i);
	}
	pane->page = MAX(inside.height, 1);
	while (pane->follows_cursor && row + 1 < pane->row_count &&
	       !row_has(&pane->rows[row], pane->cursor))
		row++;
	if (pane->follows_cursor) {
		pane->top = scroll_to_show(pane->top,
					   MIN(row + pane->page / 4, pane->row_count - 1),
					   pane->page, pane->row_count);
		pane->top = scroll_to_show(pane->top, MAX(row - pane->page / 4, 0), pane->page,
					   pane->row_count);
	}
	pane->follows_cursor = false;
	pane->top = CLAMP(pane->top, 0, pane->row_count - pane->page);
	return MAX(pane->row_count - pane->top - pane->page, 0);
}

/* Drawing. */

static bool is_left_out(const struct patch_pane *pane, const struct patch_line *line)
{
	return pane->review && (review_is_left_out(pane->review, pane->path, WHOLE_FILE) ||
				review_is_left_out(pane->review, pane->path,
						   pane->lines.hunks.items[line->hunk].key));
}

static bool is_chosen(const struct patch_pane *pane, int line)
{
	int other = pane->anchor ? pane->anchor - 1 : pane->cursor;

	return line >= MIN(other, pane->cursor) && line <= MAX(other, pane->cursor);
}

enum mark { MARK_NONE, MARK_WORD, MARK_FOUND };

/* One for each byte of the line's text. The caller owns them. */
static char *list_marks(struct patch_pane *pane, int index)
{
	const char *text = pane->lines.items[index].text,
		   *words = patch_lines_words(&pane->lines, index);
	char *marks = xcalloc(strlen(text) + 1, 1);

	if (words)
		memcpy(marks, words, strlen(text));
	for (const char *at = text; pane->sought && (at = strcasestr(at, pane->sought));
	     at += strlen(pane->sought))
		memset(marks + (at - text), MARK_FOUND, strlen(pane->sought));
	return marks;
}

static void draw_text(struct patch_pane *pane, struct pen pen, const struct piece *piece,
		      enum role role)
{
	const char *text = pane->lines.items[piece->line].text;
	scoped_free char *marks = list_marks(pane, piece->line);

	for (size_t at = piece->start, end; at < piece->start + piece->length; at = end) {
		for (end = at + 1; end < piece->start + piece->length && marks[end] == marks[at];)
			end++;
		pen.is_marking = marks[at] == MARK_FOUND ||
				 (marks[at] == MARK_WORD && role != ROLE_DIM);
		pen_printf(&pen, marks[at] == MARK_FOUND ? ROLE_WAITING : role, "%.*s",
			   (int)(end - at), text + at);
	}
}

static void draw_number(const struct patch_pane *pane, struct pen *pen, long number, bool is_shown)
{
	if (is_shown)
		pen_printf(pen, ROLE_DIM, "%*ld ", digits(pane), number);
	else
		pen_printf(pen, ROLE_DIM, "%*s ", digits(pane), "");
}

static void draw_hunk_head(const struct patch_pane *pane, struct pen pen,
			   const struct patch_line *line)
{
	pen_printf(&pen, ROLE_BORDER, "%s hunk %d of %zu ", canvas_glyph("──", "--"),
		   line->hunk + 1, pane->lines.hunks.count);
	if (is_left_out(pane, line))
		pen_text(&pen, ROLE_WAITING, "is left out; x takes it in again");
}

static void draw_piece(struct patch_pane *pane, struct pen pen, const struct piece *piece, int side)
{
	const struct patch_line *line = &pane->lines.items[piece->line];
	bool is_first = piece->start == 0;
	bool has_cursor = piece->line == pane->cursor && is_first &&
			  (side == 1 || line->sign != ' ' || !pane->has_sides);
	enum role role = line->sign == '+' ? ROLE_GOOD : line->sign == '-' ? ROLE_BAD : ROLE_TEXT;

	pen.on_selection = is_chosen(pane, piece->line);
	pen_text(&pen, ROLE_KEY, has_cursor ? ">" : pen.on_selection && pane->anchor ? "|" : " ");
	if (line->sign == '@') {
		pen.on_selection = false;
		draw_hunk_head(pane, pen, line);
		return;
	}
	if (!pane->has_sides || side == 0)
		draw_number(pane, &pen, line->old,
			    is_first && (line->sign == ' ' || line->sign == '-'));
	if (!pane->has_sides || side == 1)
		draw_number(pane, &pen, line->new, is_first && is_on_new_side(line));
	pen.on_selection = false;
	role = line->sign == '\\' || is_left_out(pane, line) ? ROLE_DIM : role;
	pen_printf(&pen, role, "%c", is_first ? line->sign : ' ');
	draw_text(pane, pen, piece, role);
}

void patch_pane_draw(struct patch_pane *pane, struct rect inside)
{
	for (int y = 0; y < inside.height && pane->top + y < pane->row_count; y++) {
		const struct patch_row *row = &pane->rows[pane->top + y];
		struct pen pens[] = { pen_at(inside, y), pen_at(inside, y) };

		if (row->note)
			pen_printf(&pens[0], ROLE_KEY, "  %s %s", canvas_glyph("┃", "#"),
				   row->note);
		pens[1].x += inside.width / 2;
		for (int side = 0; side < 2; side++)
			if (row->pieces[side].line >= 0)
				draw_piece(pane, pens[side], &row->pieces[side], side);
	}
}

/* Moving. */

void patch_pane_move(struct patch_pane *pane, int lines)
{
	pane->cursor = CLAMP(pane->cursor + lines, 0, pane->lines.count - 1);
	pane->follows_cursor = true;
}

/* The cursor comes along, so that no key acts on what is out of view. */
void patch_pane_scroll(struct patch_pane *pane, int rows)
{
	int first = -1;

	pane->top = CLAMP(pane->top + rows, 0, pane->row_count - pane->page);
	for (int i = pane->top; i < MIN(pane->top + pane->page, pane->row_count); i++) {
		if (row_has(&pane->rows[i], pane->cursor))
			return;
		first = first >= 0 ?
				first :
				MAX(pane->rows[i].pieces[0].line, pane->rows[i].pieces[1].line);
	}
	pane->cursor = first >= 0 ? first : pane->cursor;
}

static bool starts_hunk(const struct patch_lines *lines, int index)
{
	int before = index - 1;

	while (before >= 0 && lines->items[before].sign == ' ')
		before--;
	return is_change(&lines->items[index]) && lines->items[before].sign == '@';
}

bool patch_pane_find(struct patch_pane *pane, int step, int from)
{
	for (int i = pane->cursor + from; i >= 0 && i < pane->lines.count; i += step) {
		if (pane->sought ? !strcasestr(pane->lines.items[i].text, pane->sought) :
				   !starts_hunk(&pane->lines, i))
			continue;
		patch_pane_move(pane, i - pane->cursor);
		return true;
	}
	return false;
}

const struct patch_line *patch_pane_line(const struct patch_pane *pane)
{
	return pane->lines.count > 0 ? &pane->lines.items[pane->cursor] : NULL;
}

/* Removed lines are not in the file, so a comment on those goes where they were. */
void patch_pane_choose(const struct patch_pane *pane, struct comment *comment)
{
	struct buf quote = { 0 };
	int quoted = 0;
	long near = 0;

	for (int i = 0; i < pane->lines.count; i++) {
		const struct patch_line *line = &pane->lines.items[i];

		if (is_on_new_side(line) && (!quoted || !near))
			near = line->new;
		if (!is_chosen(pane, i) || line->sign == '\\')
			continue;
		if (is_on_new_side(line)) {
			comment->line = comment->line ? comment->line : line->new;
			comment->last_line = line->new;
		}
		if (line->sign != '@' && quoted++ < QUOTED_MAX_LINES)
			buf_printf(&quote, "%c%s\n", line->sign, line->text);
	}
	if (!comment->line && quoted)
		comment->line = comment->last_line = near;
	comment->quote = buf_take(&quote);
}

const struct comment *patch_pane_comment(const struct patch_pane *pane)
{
	const struct patch_line *line = patch_pane_line(pane);
	const struct comment *unplaced = NULL;

	for (size_t i = 0; pane->review && i < pane->review->comment_count; i++) {
		const struct comment *comment = &pane->review->comments[i];

		if (!is_of_file(pane, comment))
			continue;
		if (line && line->new >= comment->line && line->new <= comment->last_line)
			return comment;
		if (!unplaced && !has_line(pane, comment->last_line))
			unplaced = comment;
	}
	return unplaced;
}

void patch_pane_close(struct patch_pane *pane)
{
	patch_pane_refresh(pane);
	patch_lines_free(&pane->lines);
	free(TAKE(pane->path));
}
