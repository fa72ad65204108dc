/* A terminal emulator: bytes in, a grid of cells out. It answers no queries. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COLOR_DEFAULT (-1)

struct term_cell {
	uint32_t character; /* never unsafe; 0 in the second column of a wide one */
	int16_t foreground; /* one of xterm's 256, or COLOR_DEFAULT */
	int16_t background;
	bool bold, underline, reverse;
};

struct term_grid {
	const struct term_cell *cells; /* row after row */
	int columns, rows;
	int used_rows; /* down to the last that holds text or the cursor */
};

struct term;

/* Without a pty, a line feed also returns the carriage, as a pty would have made it. */
struct term *term_new(int columns, int rows, bool has_pty);
void term_feed(struct term *term, const char *bytes, size_t length);

/* Valid until the next call on the terminal. */
struct term_grid term_grid(struct term *term);

/* NULL is allowed. */
void term_free(struct term *term);

/* The nearest of xterm's colours 16 to 255. */
int term_nearest_color(int red, int green, int blue);

/* The nearest of the 16 basic colours to one of the 256. */
int term_basic_color(int color);
