#include "unit.h"

#include "paddock/base/text.h"
#include "paddock/term/term.h"

/* The rows in use, joined by "|". The input is fed a byte at a time. */
static char *render(const char *input, bool has_pty)
{
	struct term *term = term_new(6, 3, has_pty);
	struct buf out = { 0 };

	for (; *input; input++)
		term_feed(term, input, 1);

	struct term_grid grid = term_grid(term);
	for (int i = 0; i < grid.used_rows * grid.columns; i++) {
		buf_puts(&out, i > 0 && i % grid.columns == 0 ? "|" : "");
		if (grid.cells[i].character)
			utf8_append(&out, grid.cells[i].character);
	}
	term_free(term);
	return buf_take(&out);
}

TEST(output_without_a_pty_starts_each_line_at_the_left)
{
	assert_text(render("ab\nc\n", false), "ab    |c     ");
	assert_text(render("ab\nc", true), "ab    |  c   ");
}

TEST(the_last_character_can_be_repeated)
{
	assert_text(render("é\033[3b!", true), "éééé! ");
	assert_text(render("a\033[1;2b", true), "a     ");
}

TEST(wide_characters_take_two_cells)
{
	assert_text(render("漢a字", true), "漢a字 ");
}

TEST(colours_are_kept_and_fall_back_by_hue)
{
	struct term *term = term_new(6, 1, true);
	const char *input = "\033[1;31ma\033[0;48;2;95;175;255mb";

	term_feed(term, input, strlen(input));

	const struct term_cell *cells = term_grid(term).cells;
	assert_true(cells[0].bold);
	assert_int_equal(cells[0].foreground, 1);
	assert_int_equal(cells[1].foreground, COLOR_DEFAULT);
	assert_int_equal(cells[1].background, 75);
	assert_int_equal(term_basic_color(196), 9);
	assert_int_equal(term_basic_color(28), 2);
	term_free(term);
}

TEST(no_output_puts_an_unsafe_character_on_the_grid)
{
	static const char *const pieces[] = { "\033[",	  "\033]",
					      "\033",	  "999",
					      ";",	  "H",
					      "L",	  "M",
					      "P",	  "@",
					      "r",	  "S",
					      "T",	  "b",
					      "m",	  "X",
					      "?1049h",	  "?6h",
					      "4h",	  "漢",
					      "\xc2\x9b", "\xe2\x80\x8f",
					      "\xff",	  "\n",
					      "\t",	  "\a" };
	struct term *term = term_new(20, 5, true);
	unsigned seed = 1;

	for (int round = 0; round < 200000; round++) {
		const char *piece = pieces[(size_t)rand_r(&seed) % ARRAY_LEN(pieces)];

		term_feed(term, piece, strlen(piece));
		for (int i = 0; round % 100 == 0 && i < 100; i++) {
			uint32_t character = term_grid(term).cells[i].character;

			assert_true(character == 0 || !text_is_unsafe(character));
		}
	}
	term_free(term);
}
