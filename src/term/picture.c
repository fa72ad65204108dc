#include "paddock/term/picture.h"

#include "paddock/base/mem.h"
#include "paddock/base/text.h"

static bool is_blank(const struct term_cell *cell)
{
	return cell->character == ' ' && cell->look.background == COLOR_DEFAULT &&
	       !(cell->look.flags & (LOOK_REVERSE | LOOK_UNDERLINE));
}

static int32_t end_of(const struct picture *picture, int index)
{
	int32_t end = 0;

	if (index >= 0)
		memcpy(&end, picture->ends.data + (size_t)index * sizeof(end), sizeof(end));
	return end;
}

void picture_add_line(struct picture *picture, const struct term_cell *cells, int length)
{
	while (length > 0 && is_blank(&cells[length - 1]))
		length--;

	int32_t end = end_of(picture, picture->shape.count++ - 1) + length;
	if (length > 0)
		buf_append(&picture->cells, cells, (size_t)length * sizeof(*cells));
	buf_append(&picture->ends, &end, sizeof(end));
}

struct picture_line picture_line(const struct picture *picture, int index)
{
	if (index < 0 || index >= picture->shape.count || !picture->cells.data)
		return (struct picture_line){ 0 };

	const void *cells = picture->cells.data;
	int32_t start = end_of(picture, index - 1);
	return (struct picture_line){ (const struct term_cell *)cells + start,
				      end_of(picture, index) - start };
}

int picture_used(const struct picture *picture)
{
	const struct picture_shape *shape = &picture->shape;
	int used = shape->count, least = shape->cursor_line + (shape->cursor_x > 0);

	while (!shape->is_alternate && used > least && picture_line(picture, used - 1).length == 0)
		used--;
	return used;
}

void picture_fold(struct picture *picture, int width)
{
	struct picture folded = { .shape = picture->shape };

	width = MAX(width, 2);
	folded.shape.count = 0;
	folded.shape.columns = MIN(folded.shape.columns, width);
	for (int i = 0; i < picture->shape.count; i++) {
		struct picture_line line = picture_line(picture, i);
		int at = 0;

		if (i == picture->shape.history)
			folded.shape.history = folded.shape.count;
		do {
			int length = MIN(line.length - at, width);

			length -= at + length < line.length && !line.cells[at + length].character;
			if (i == picture->shape.cursor_line && picture->shape.cursor_x >= at) {
				folded.shape.cursor_line = folded.shape.count;
				folded.shape.cursor_x = picture->shape.cursor_x - at;
			}
			picture_add_line(&folded, length ? line.cells + at : NULL, length);
			at += length;
		} while (at < line.length);
	}
	picture_free(picture);
	*picture = folded;
}

void picture_line_text(struct picture_line line, struct buf *out)
{
	for (int x = 0; x < line.length; x++)
		if (line.cells[x].character)
			utf8_append(out, line.cells[x].character);
}

void picture_line_spell(struct picture_line line, struct buf *out)
{
	struct look look = LOOK_PLAIN;

	for (int x = 0; x < line.length; x++) {
		if (!line.cells[x].character)
			continue;
		if (!look_equals(look, line.cells[x].look))
			look_spell(line.cells[x].look, out);
		look = line.cells[x].look;
		utf8_append(out, line.cells[x].character);
	}
	buf_puts(out, look_equals(look, LOOK_PLAIN) ? "" : "\033[m");
}

void picture_pack(const struct picture *picture, struct buf *out)
{
	buf_append(out, &picture->shape, sizeof(picture->shape));
	buf_append(out, buf_text(&picture->ends), picture->ends.length);
	buf_append(out, buf_text(&picture->cells), picture->cells.length);
}

static bool is_sound(const struct picture *picture)
{
	const struct picture_shape *shape = &picture->shape;
	const int32_t sizes[] = { shape->columns, shape->rows, shape->cursor_x };

	for (int i = 0; i < shape->count; i++)
		if (end_of(picture, i) < end_of(picture, i - 1))
			return false;
	for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
		if (sizes[i] < 0 || sizes[i] > UINT16_MAX)
			return false;
	return (size_t)end_of(picture, shape->count - 1) * sizeof(struct term_cell) ==
		       picture->cells.length &&
	       shape->history >= 0 && shape->history <= shape->count && shape->cursor_line >= 0 &&
	       shape->cursor_line < shape->count;
}

bool picture_unpack(struct picture *picture, const struct buf *bytes)
{
	size_t at = sizeof(picture->shape);

	picture_free(picture);
	if (bytes->length < at)
		return false;
	memcpy(&picture->shape, bytes->data, at);

	size_t ends = (size_t)(uint32_t)picture->shape.count * sizeof(int32_t);
	if (ends <= bytes->length - at) {
		buf_append(&picture->ends, bytes->data + at, ends);
		buf_append(&picture->cells, bytes->data + at + ends, bytes->length - at - ends);
	}
	if (picture->ends.length == 0 || !is_sound(picture)) {
		picture_free(picture);
		return false;
	}

	struct term_cell *cells = (void *)picture->cells.data;
	for (size_t i = 0; i < picture->cells.length / sizeof(*cells); i++)
		if (cells[i].character)
			cells[i].character = cell_character(cells[i].character);
	return true;
}

uint32_t cell_character(uint32_t character)
{
	return character > 0x10ffff || text_is_unsafe(character) ? '?' : character;
}

void picture_free(struct picture *picture)
{
	buf_free(&picture->cells);
	buf_free(&picture->ends);
	*picture = (struct picture){ 0 };
}
