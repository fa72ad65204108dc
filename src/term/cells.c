/* Looks, to and from libtsm's attributes. It has no dim, so its blink stands for that. */
#include "paddock/term/parts.h"

static int32_t color_of(int code, int red, int green, int blue)
{
	return code < 0 ? term_color_of(red, green, blue) : code < 16 ? code : COLOR_DEFAULT;
}

struct look term_look_of(const struct tsm_screen_attr *look)
{
	return (struct look){ color_of(look->fccode, look->fr, look->fg, look->fb),
			      color_of(look->bccode, look->br, look->bg, look->bb),
			      (look->bold ? LOOK_BOLD : 0U) | (look->blink ? LOOK_DIM : 0U) |
				      (look->italic ? LOOK_ITALIC : 0U) |
				      (look->underline ? LOOK_UNDERLINE : 0U) |
				      (look->inverse ? LOOK_REVERSE : 0U) };
}

struct tsm_screen_attr term_attributes(struct look look, bool runs_on)
{
	int32_t front = look.foreground < 16 ? 0 : term_color_rgb(look.foreground);
	int32_t back = look.background < 16 ? 0 : term_color_rgb(look.background);

	return (struct tsm_screen_attr){
		.fccode = (int8_t)(look.foreground < 0	? TSM_COLOR_FOREGROUND :
				   look.foreground < 16 ? look.foreground :
							  -1),
		.bccode = (int8_t)(look.background < 0	? TSM_COLOR_BACKGROUND :
				   look.background < 16 ? look.background :
							  -1),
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
