#include "grid.h"

#include "paddock/base/text.h"

#include <wchar.h>

#define ATTRIBUTES_NUMBER_MAX 0x3fff
#define HALF_BITS 7
#define HALF_MASK 0x7fU
#define PACKED_DEFAULT 256
#define CLUSTERS_MAX 16382 /* numbers run from 1 to this */
#define PROBES 32
#define GOLDEN_RATIO 0x9e3779b97f4a7c15U
#define WIDE_QUESTION_MARK 0xff1f
#define CHARACTER_BITS 0x1fffff

/* A sweep reads every cell, so a table that stays full is not swept for each cluster. */
#define SWEEP_EVERY 4096

/* In place of a cluster's number, where the history ends. */
#define END_OF_HISTORY ATTRIBUTES_NUMBER_MAX

static int8_t code_of(int32_t color, unsigned half)
{
	return (int8_t)((half & HALF_MASK) << 1 | (color >= COLOR_RGB));
}

static int32_t color_of(int8_t code, uint8_t red, uint8_t green, uint8_t blue)
{
	int32_t color = (code & 1 ? COLOR_RGB : 0) | red << 16 | green << 8 | blue;

	return color == PACKED_DEFAULT ? COLOR_DEFAULT : color;
}

/*
 * libtsm only copies a cell's attributes, so any value will do. Each of the two colours has four
 * bytes: 25 bits for itself, and 7 for half of a cluster's number. Blink stands for dim, and
 * protection, which no sequence is let act on, for running on.
 */
static struct tsm_screen_attr attributes_of(struct look look, bool runs_on, unsigned number)
{
	int32_t front = look.foreground == COLOR_DEFAULT ? PACKED_DEFAULT : look.foreground;
	int32_t back = look.background == COLOR_DEFAULT ? PACKED_DEFAULT : look.background;

	return (struct tsm_screen_attr){
		.fccode = code_of(front, number),
		.bccode = code_of(back, number >> HALF_BITS),
		.fr = (uint8_t)(front >> 16),
		.fg = (uint8_t)(front >> 8),
		.fb = (uint8_t)front,
		.br = (uint8_t)(back >> 16),
		.bg = (uint8_t)(back >> 8),
		.bb = (uint8_t)back,
		.bold = (look.flags & LOOK_BOLD) != 0,
		.blink = (look.flags & LOOK_DIM) != 0,
		.italic = (look.flags & LOOK_ITALIC) != 0,
		.underline = (look.flags & LOOK_UNDERLINE) != 0,
		.inverse = (look.flags & LOOK_REVERSE) != 0,
		.protect = runs_on,
	};
}

static struct look attributes_look(const struct tsm_screen_attr *attributes)
{
	return (struct look){
		color_of(attributes->fccode, attributes->fr, attributes->fg, attributes->fb),
		color_of(attributes->bccode, attributes->br, attributes->bg, attributes->bb),
		(attributes->bold ? LOOK_BOLD : 0U) | (attributes->blink ? LOOK_DIM : 0U) |
			(attributes->italic ? LOOK_ITALIC : 0U) |
			(attributes->underline ? LOOK_UNDERLINE : 0U) |
			(attributes->inverse ? LOOK_REVERSE : 0U)
	};
}

static unsigned attributes_number(const struct tsm_screen_attr *attributes)
{
	return (unsigned)((uint8_t)attributes->fccode >> 1) |
	       (unsigned)((uint8_t)attributes->bccode >> 1) << HALF_BITS;
}

static unsigned hash(const struct cluster *cluster)
{
	uint64_t sum = cluster->base * GOLDEN_RATIO;

	for (int i = 0; i < CELL_MARKS_MAX; i++)
		sum = (sum ^ cluster->marks[i]) * GOLDEN_RATIO;
	return (unsigned)(sum >> 40);
}

/*
 * Returns 0 if there is no room, which can happen from about half full. A cluster that lies past a
 * freed slot gets a second number, which does no harm.
 */
static unsigned clusters_number(struct grid *grid, const struct cluster *cluster)
{
	unsigned start = hash(cluster);

	if (!grid->clusters)
		grid->clusters = xcalloc(CLUSTERS_MAX + 1, sizeof(*cluster));
	for (unsigned i = 0; i < PROBES; i++) {
		unsigned number = 1 + (start + i * i) % CLUSTERS_MAX;
		struct cluster *slot = &grid->clusters[number];

		if (!slot->base)
			*slot = *cluster;
		if (memcmp(slot, cluster, sizeof(*slot)) == 0)
			return number;
	}
	return 0;
}

_Static_assert(CLUSTERS_MAX < END_OF_HISTORY, "a number must fit in a cell's attributes");

static void ignore_answer(struct tsm_vte *parser, const char *bytes, size_t length, void *context)
{
	(void)parser;
	(void)bytes;
	(void)length;
	(void)context;
}

void grid_open(struct grid *grid, int columns, int rows, int history)
{
	const struct tsm_screen_attr plain = attributes_of(LOOK_PLAIN, false, 0);

	*grid = (struct grid){
		.columns = columns, .rows = rows, .history = history, .eraser = COLOR_DEFAULT
	};
	if (tsm_screen_new(&grid->screen, NULL, NULL) < 0 ||
	    tsm_screen_resize(grid->screen, (unsigned)columns, (unsigned)rows) < 0 ||
	    tsm_vte_new(&grid->parser, grid->screen, ignore_answer, NULL, NULL, NULL) < 0)
		abort();
	tsm_screen_set_max_sb(grid->screen, (unsigned)history);
	tsm_screen_set_def_attr(grid->screen, &plain);
	tsm_screen_set_flags(grid->screen, TSM_SCREEN_HIDE_CURSOR | TSM_SCREEN_ALTERNATE);
	tsm_screen_erase_screen(grid->screen, false);
	tsm_screen_reset_flags(grid->screen, TSM_SCREEN_ALTERNATE);
	tsm_screen_erase_screen(grid->screen, false);
}

void grid_close(struct grid *grid)
{
	tsm_vte_unref(grid->parser);
	tsm_screen_clear_sb(grid->screen); /* libtsm 4.0 does not free that itself */
	tsm_screen_unref(grid->screen);
	free(TAKE(grid->clusters));
}

/* The C library's answer is the one that curses and most programs go by. */
int grid_width_of(uint32_t character)
{
	int width = wcwidth((wchar_t)character);

	if (width >= 0)
		return width;
	return text_is_unsafe(character) ? 0 : MAX((int)tsm_ucs4_get_width(character), 1);
}

void grid_set_flag(struct grid *grid, unsigned flag, bool is_set)
{
	if (is_set)
		tsm_screen_set_flags(grid->screen, flag);
	else
		tsm_screen_reset_flags(grid->screen, flag);
}

static bool has_flag(const struct grid *grid, unsigned flag)
{
	return tsm_screen_get_flags(grid->screen) & flag;
}

void grid_set_eraser(struct grid *grid, int32_t background)
{
	if (background == grid->eraser)
		return;

	struct tsm_screen_attr attributes =
		attributes_of((struct look){ COLOR_DEFAULT, background, 0 }, false, 0);
	tsm_screen_set_def_attr(grid->screen, &attributes);
	grid->eraser = background;
}

static int note_number(struct tsm_screen *screen, uint64_t id, const uint32_t *characters,
		       size_t count, unsigned width, unsigned x, unsigned y,
		       const struct tsm_screen_attr *attributes, tsm_age_t age, void *context)
{
	bool *is_used = context;

	(void)screen, (void)id, (void)characters, (void)count, (void)width, (void)x, (void)y,
		(void)age;
	is_used[attributes_number(attributes)] = true;
	return 0;
}

/* Frees the numbers that no cell holds, on either screen or in the history. */
static void sweep(struct grid *grid)
{
	bool is_used[ATTRIBUTES_NUMBER_MAX + 1] = { 0 };
	bool was_alternate = has_flag(grid, TSM_SCREEN_ALTERNATE);

	grid_set_flag(grid, TSM_SCREEN_ALTERNATE, true);
	tsm_screen_draw(grid->screen, note_number, is_used);
	grid_set_flag(grid, TSM_SCREEN_ALTERNATE, false);
	tsm_screen_sb_up(grid->screen, UINT32_MAX);
	for (int line = 0; line <= grid->history + grid->rows; line += grid->rows) {
		tsm_screen_draw(grid->screen, note_number, is_used);
		tsm_screen_sb_down(grid->screen, (unsigned)grid->rows);
	}
	grid_set_flag(grid, TSM_SCREEN_ALTERNATE, was_alternate);
	for (unsigned number = 1; grid->clusters && number <= CLUSTERS_MAX; number++)
		if (!is_used[number])
			grid->clusters[number].base = 0;
	grid->until_sweep = SWEEP_EVERY;
}

static unsigned number_of(struct grid *grid, const struct cluster *cluster)
{
	unsigned number = clusters_number(grid, cluster);

	grid->until_sweep -= grid->until_sweep > 0;
	if (number || grid->until_sweep > 0)
		return number;
	sweep(grid);
	return clusters_number(grid, cluster);
}

void grid_write(struct grid *grid, const struct term_cell *cell)
{
	uint32_t symbol = cell->text.base;
	int width = grid_width_of(symbol);

	if (width != (int)tsm_ucs4_get_width(symbol))
		symbol = width == 2 ? WIDE_QUESTION_MARK : '?';

	bool is_whole = symbol == cell->text.base && !cell->text.marks[0];
	struct tsm_screen_attr attributes = attributes_of(cell->look, cell->runs_on,
							  is_whole ? 0 :
								     number_of(grid, &cell->text));
	tsm_screen_write(grid->screen, symbol, &attributes);
}

void grid_write_ascii(struct grid *grid, const char *text, size_t length, struct look look)
{
	const struct tsm_screen_attr attributes = attributes_of(look, false, 0);

	for (size_t i = 0; i < length; i++)
		tsm_screen_write(grid->screen, (tsm_symbol_t)text[i], &attributes);
}

void grid_move_in_row(struct grid *grid, int x)
{
	tsm_screen_move_line_home(grid->screen);
	tsm_screen_move_right(grid->screen, (unsigned)x);
}

void grid_rewrite(struct grid *grid, int x, const struct term_cell *cell)
{
	bool inserts = has_flag(grid, TSM_SCREEN_INSERT_MODE);
	int cursor = grid_x(grid);

	grid_set_flag(grid, TSM_SCREEN_INSERT_MODE, false);
	grid_move_in_row(grid, x);
	grid_write(grid, cell);
	if (grid_x(grid) != cursor)
		grid_move_in_row(grid, cursor);
	grid_set_flag(grid, TSM_SCREEN_INSERT_MODE, inserts);
}

struct reader {
	const struct grid *grid;
	struct picture *picture; /* gets each row as the next begins; or NULL */
	unsigned only_y;	 /* the row to read, if there is no picture */
	struct term_cell *row;
	unsigned width_before;
	int written; /* how far the row holds text, blanks too; or -1 if none has begun */
	bool has_ended;
};

/* A row that runs on keeps the blanks that were printed at its end. */
static void end_row(struct reader *reader, bool runs_on)
{
	struct picture_line line = { reader->row,
				     runs_on ? reader->written : reader->grid->columns };

	if (reader->written >= 0)
		picture_add_line(reader->picture, runs_on ? line : picture_line_trim(line));
	reader->written = -1;
}

/* Half of a wide character that has been overwritten leaves a blank in the other. */
static int read_cell(struct tsm_screen *screen, uint64_t id, const uint32_t *characters,
		     size_t count, unsigned width, unsigned x, unsigned y,
		     const struct tsm_screen_attr *attributes, tsm_age_t age, void *context)
{
	struct reader *reader = context;

	(void)screen, (void)age;
	if (reader->has_ended || (!reader->picture && y != reader->only_y))
		return 0;

	struct term_cell *cell = &reader->row[x];
	unsigned number = width > 0 ? attributes_number(attributes) : 0;
	bool follows_wide = x > 0 && reader->width_before == 2;
	bool runs_on = x == 0 && width > 0 && attributes->protect;

	if (x == 0)
		end_row(reader, runs_on);
	reader->has_ended = number == END_OF_HISTORY;
	if (reader->has_ended)
		return 0;
	*cell = (struct term_cell){ { .base = ' ' }, attributes_look(attributes), runs_on };
	/* libtsm leaves in the second half whatever attributes were there before. */
	if (width == 0 && follows_wide)
		*cell = (struct term_cell){ .look = cell[-1].look };
	else if (width == 0)
		*cell = CELL_BLANK;
	else if (follows_wide)
		cell[-1].text = CELL_BLANK.text;
	if (width > 0 && x + width <= (unsigned)reader->grid->columns) {
		if (number)
			cell->text = reader->grid->clusters[number];
		else if (count > 0)
			cell->text.base = characters[0];
	}
	reader->width_before = width;
	/* Only the id tells a blank that was printed from one that never was. */
	if ((id & CHARACTER_BITS) || width == 0 || cell->look.background != COLOR_DEFAULT)
		reader->written = (int)x + 1;
	reader->written = MAX(reader->written, 0);
	return 0;
}

struct term_cell grid_read_cell(struct grid *grid, int *x)
{
	scoped_free struct term_cell *row = xcalloc((size_t)grid->columns, sizeof(*row));
	struct reader reader = { grid, .only_y = (unsigned)grid_y(grid), row, .written = -1 };

	tsm_screen_draw(grid->screen, read_cell, &reader);
	*x -= !row[*x].text.base;
	return row[*x];
}

void grid_read(struct grid *grid, struct picture *picture)
{
	scoped_free struct term_cell *row = xcalloc((size_t)grid->columns, sizeof(*row));
	struct reader reader = { grid, picture, .row = row, .written = -1 };

	tsm_screen_draw(grid->screen, read_cell, &reader);
	end_row(&reader, false);
}

/* libtsm does not say how long the history is, so the screen below it is marked. */
void grid_take_history(struct grid *grid, struct picture *picture)
{
	scoped_free struct term_cell *row = xcalloc((size_t)grid->columns, sizeof(*row));
	struct reader reader = { grid, picture, .row = row, .written = -1 };
	int x = 0;

	grid_set_flag(grid, TSM_SCREEN_ALTERNATE | TSM_SCREEN_REL_ORIGIN, false);
	tsm_screen_move_to(grid->screen, 0, 0);

	const struct tsm_screen_attr end =
		attributes_of(LOOK_PLAIN, grid_read_cell(grid, &x).runs_on, END_OF_HISTORY);
	tsm_screen_write(grid->screen, ' ', &end);
	tsm_screen_sb_up(grid->screen, UINT32_MAX);
	while (!reader.has_ended) {
		tsm_screen_draw(grid->screen, read_cell, &reader);
		tsm_screen_sb_down(grid->screen, (unsigned)grid->rows);
	}
}

static void draw_row(struct grid *grid, int y, struct picture_line line)
{
	tsm_screen_move_to(grid->screen, 0, (unsigned)y);
	for (int x = 0; x < line.length; x++) {
		uint32_t base = line.cells[x].text.base;

		if (base && x + grid_width_of(base) <= grid->columns)
			grid_write(grid, &line.cells[x]);
	}
}

/* The cursor's row comes last, since only writing its last column leaves it about to wrap. */
void grid_draw(struct grid *grid, const struct picture *picture, int top)
{
	int x = picture->shape.cursor_x;
	int y = CLAMP(picture->shape.cursor_line - top, 0, grid->rows - 1);

	for (int row = 0; row < grid->rows; row++)
		if (row != y)
			draw_row(grid, row, picture_line(picture, top + row));
	draw_row(grid, y, picture_line(picture, top + y));
	if (grid_x(grid) == x)
		return;
	tsm_screen_move_to(grid->screen, (unsigned)x, (unsigned)y);
	if (x == grid->columns)
		grid_write(grid, &CELL_BLANK);
}
