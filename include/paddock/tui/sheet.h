/* Labelled text, wrapped to a width so that none of it is lost. */
#pragma once

#include "paddock/tui/canvas.h"

struct sheet_line {
	char *label; /* NULL for a line that starts at the left edge */
	char *text;
	enum role role;
};

struct sheet {
	const struct canvas *canvas;
	int width, label_width;
	enum role label_role;
	struct sheet_line *lines;
	int count;
};

#define scoped_sheet SCOPED(sheet_free)

/* `label` may be NULL. */
void sheet_add(struct sheet *sheet, const char *label, enum role role, const char *format, ...)
	PRINTF_LIKE(4, 5);

/* Draws from line `top`, as many as fit. */
void sheet_draw(const struct sheet *sheet, struct rect area, int top);

void sheet_free(struct sheet *sheet);
