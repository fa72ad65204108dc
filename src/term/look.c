#include "paddock/term/look.h"

#include "paddock/base/mem.h"

enum { SGR_FOREGROUND = 30, SGR_BACKGROUND = 40, SGR_UNDERLINE_COLOR = 50, SGR_BRIGHTER = 60 };
enum { SGR_EXTENDED = 8, SGR_DEFAULT = 9, SGR_BY_RGB = 2, SGR_BY_INDEX = 5 };

static const struct {
	int on, off;
	uint32_t flag;
} switches[] = { { 1, 22, LOOK_BOLD },
		 { 2, 22, LOOK_DIM },
		 { 3, 23, LOOK_ITALIC },
		 { 4, 24, LOOK_UNDERLINE },
		 { 7, 27, LOOK_REVERSE } };

/* `values` follow the 38 or 48. Returns how many belong to the colour. */
static int take_color(int32_t *color, const int *values, int count, bool has_colons)
{
	int needed = count < 1		       ? 0 :
		     values[0] == SGR_BY_INDEX ? 2 :
		     values[0] == SGR_BY_RGB   ? 4 :
						 0;

	if (needed == 0 || count < needed)
		return count;

	/* With colons, a colour space may stand before the red. */
	const int *rgb = values + 1 + (has_colons && count > 4);
	*color = needed == 2 ? values[1] & 0xff :
			       term_color_of(rgb[0] & 0xff, rgb[1] & 0xff, rgb[2] & 0xff);
	return needed;
}

static void take_code(struct look *look, int code)
{
	bool is_bright = code >= SGR_FOREGROUND + SGR_BRIGHTER;
	int plain = is_bright ? code - SGR_BRIGHTER : code;
	int32_t color = plain % 10 >= SGR_EXTENDED ? COLOR_DEFAULT : plain % 10 + 8 * is_bright;

	if (code == 0)
		*look = LOOK_PLAIN;
	if (plain >= SGR_FOREGROUND && plain < SGR_BACKGROUND)
		look->foreground = color;
	else if (plain >= SGR_BACKGROUND && plain <= SGR_BACKGROUND + SGR_DEFAULT)
		look->background = color;
	for (size_t i = 0; i < ARRAY_LEN(switches); i++) {
		if (code == switches[i].on)
			look->flags |= switches[i].flag;
		if (code == switches[i].off)
			look->flags &= ~switches[i].flag;
	}
}

void look_take(struct look *look, const struct sequence *sgr)
{
	for (int i = 0; i < sgr->count; i++) {
		int code = sgr->values[i], parts = 0;
		bool is_color = code == SGR_FOREGROUND + SGR_EXTENDED ||
				code == SGR_BACKGROUND + SGR_EXTENDED ||
				code == SGR_UNDERLINE_COLOR + SGR_EXTENDED;
		int32_t unused = 0;
		int32_t *color = code < SGR_BACKGROUND	    ? &look->foreground :
				 code < SGR_UNDERLINE_COLOR ? &look->background :
							      &unused;

		while (i + parts + 1 < sgr->count && (sgr->joined >> (i + parts + 1) & 1))
			parts++;
		if (is_color && parts)
			take_color(color, sgr->values + i + 1, parts, true);
		else if (is_color)
			parts = take_color(color, sgr->values + i + 1, sgr->count - i - 1, false);
		else
			take_code(look, code == 4 && parts && sgr->values[i + 1] == 0 ? 24 : code);
		i += parts;
	}
}

/* By hand, since this is done for every change of colour in a run's output. */
static void put_value(struct buf *out, int value)
{
	const char digits[] = { (char)('0' + value / 100), (char)('0' + value / 10 % 10),
				(char)('0' + value % 10) };
	size_t zeros = (size_t)(value < 100) + (value < 10);

	buf_putc(out, ';');
	buf_append(out, digits + zeros, sizeof(digits) - zeros);
}

static void spell_color(int32_t color, int base, struct buf *out)
{
	if (color < 0)
		return;
	put_value(out, base + (color < 8  ? color :
			       color < 16 ? SGR_BRIGHTER + color - 8 :
					    SGR_EXTENDED));
	if (color < 16)
		return;
	put_value(out, color & COLOR_RGB ? SGR_BY_RGB : SGR_BY_INDEX);
	for (int shift = color & COLOR_RGB ? 16 : 0; shift >= 0; shift -= 8)
		put_value(out, color >> shift & 0xff);
}

void look_spell(struct look look, struct buf *out)
{
	buf_puts(out, "\033[0");
	for (size_t i = 0; i < ARRAY_LEN(switches); i++)
		if (look.flags & switches[i].flag)
			put_value(out, switches[i].on);
	spell_color(look.foreground, SGR_FOREGROUND, out);
	spell_color(look.background, SGR_BACKGROUND, out);
	buf_putc(out, 'm');
}
