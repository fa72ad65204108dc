#include "paddock/tui/sheet.h"

#include "paddock/base/text.h"

#include <stdarg.h>
#include <stdio.h>

/* Breaks after a space if one is near the end, else anywhere. */
static size_t line_length(const char *text, int width)
{
	size_t length = text_fit(text, MAX(width, 2));
	const char *space = text[length] ? memrchr(text, ' ', length) : NULL;

	return space && (size_t)(space - text) >= length / 2 ? (size_t)(space - text) + 1 : length;
}

void sheet_add(struct sheet *sheet, const char *label, enum role role, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped_free char *text = xvasprintf(format, args);
	va_end(args);

	scoped_free char *clean = canvas_clean(sheet->canvas, text);
	const char *rest = clean;
	do {
		size_t taken = line_length(rest,
					   sheet->width - (label ? sheet->label_width + 1 : 0));

		if (sheet->count % 64 == 0)
			sheet->lines = xreallocarray(sheet->lines, (size_t)sheet->count + 64,
						     sizeof(*sheet->lines));
		sheet->lines[sheet->count++] =
			(struct sheet_line){ label ? xstrdup(rest == clean ? label : "") : NULL,
					     xstrndup(rest, taken), role };
		rest += taken;
	} while (*rest);
}

void sheet_draw(const struct sheet *sheet, struct rect area, int top)
{
	for (int row = 0; row < area.height && top + row < sheet->count; row++) {
		const struct sheet_line *line = &sheet->lines[top + row];
		struct pen pen = pen_at(sheet->canvas, area, row);

		if (line->label)
			pen_column(&pen, line->role == ROLE_BAD ? ROLE_BAD : sheet->label_role,
				   sheet->label_width, line->label);
		pen_text(&pen, line->role, line->text);
	}
}

void sheet_free(struct sheet *sheet)
{
	for (int i = 0; i < sheet->count; i++) {
		free(sheet->lines[i].label);
		free(sheet->lines[i].text);
	}
	free(TAKE(sheet->lines));
	sheet->count = 0;
}
