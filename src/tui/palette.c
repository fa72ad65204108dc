#include "palette.h"

#include "input.h"

#define DIALOG_WIDTH 92
#define ROWS_MAX 16
#define KEYS_COLUMNS 9
#define OTHER_HALF ", or "

struct action {
	const struct binding *binding;
	size_t which;		      /* of its keys */
	bool is_half;		      /* of a pair, as in "go to the next, or the one before" */
	const struct view_kind *view; /* that must be opened first; or NULL */
};

struct palette {
	struct frame *frame;
	struct text_input typed;
	struct action *all, *found;
	size_t count, found_count;
	int current, top;
};

static void add(struct palette *palette, struct action action)
{
	for (size_t i = 0; i < palette->count; i++)
		if (str_eq(palette->all[i].binding->help, action.binding->help) &&
		    palette->all[i].which == action.which)
			return;
	palette->all = xgrow(palette->all, palette->count, sizeof(action));
	palette->all[palette->count++] = action;
}

static void add_table(struct palette *palette, const struct binding *table,
		      const struct view_kind *view)
{
	for (; table->shown; table++) {
		bool is_pair = table->keys[1] && strchr(table->shown, ' ') &&
			       strstr(table->help, OTHER_HALF);

		/* In another view, only the letters do something of their own. */
		if (table->keys[0] == PRESS_CLICK || table->keys[0] == ':' ||
		    (view && (table->keys[0] < '!' || table->keys[0] > '~')))
			continue;
		for (size_t which = 0; which < (is_pair ? 2U : 1U); which++)
			add(palette, (struct action){ table, which, is_pair, view });
	}
}

static bool opens(const struct binding *table, const struct view_kind *view)
{
	while (table->shown && !(view->opener.shown && table->help == view->opener.help))
		table++;
	return table->shown != NULL;
}

/* Its own words, which for half of a pair are a part of the help. The caller owns them. */
static char *words_of(const struct action *action)
{
	const char *help = action->binding->help,
		   *rest = action->is_half ? strstr(help, OTHER_HALF) : NULL;

	if (!rest)
		return xstrdup(help);
	return action->which ? xstrdup(rest + strlen(OTHER_HALF)) :
			       xstrndup(help, (size_t)(rest - help));
}

enum fit { FIT_NONE, FIT_HELP, FIT_OWN_WORDS, FIT_START };

static enum fit fit_of(const struct action *action, const struct strv *wanted)
{
	const char *hint = action->binding->hint && !action->which ? action->binding->hint : "";
	scoped_free char *own = words_of(action);
	enum fit fit = FIT_OWN_WORDS;

	strv_each(word, wanted) {
		if (strcasestr(own, word) || strcasestr(hint, word))
			continue;
		if (!strcasestr(action->binding->help, word))
			return FIT_NONE;
		fit = FIT_HELP;
	}
	if (fit == FIT_OWN_WORDS && wanted->count > 0 &&
	    (strcasestr(own, wanted->items[0]) == own ||
	     strcasestr(hint, wanted->items[0]) == hint))
		return FIT_START;
	return fit;
}

static void find(struct palette *palette)
{
	scoped_strv struct strv wanted = { 0 };

	strv_split(&wanted, buf_text(&palette->typed.text), " ");
	palette->found_count = 0;
	palette->current = palette->top = 0;
	for (enum fit fit = FIT_START; fit > FIT_NONE; fit--)
		for (size_t i = 0; i < palette->count; i++)
			if (fit_of(&palette->all[i], &wanted) == fit)
				palette->found[palette->found_count++] = palette->all[i];
}

/* The caller owns it. */
static char *name_key(const struct action *action)
{
	uint32_t key = action->binding->keys[action->which];
	const char *shown = action->which ? strchr(action->binding->shown, ' ') + 1 :
					    action->binding->shown;

	return key > ' ' && key <= '~' ? xasprintf("%c", (char)key) :
					 xstrndup(shown, strcspn(shown, " "));
}

static void draw_action(const struct action *action, struct pen pen)
{
	const char *help = action->binding->help;
	size_t first = action->is_half ? (size_t)(strstr(help, OTHER_HALF) - help) : strlen(help);
	scoped_free char *key = name_key(action);
	scoped_free char *keys = xasprintf("%s%s%s", action->view ? action->view->opener.shown : "",
					   action->view ? " then " : "", key);

	pen_column(&pen, ROLE_KEY, KEYS_COLUMNS, keys);
	pen_printf(&pen, action->which ? ROLE_DIM : ROLE_TEXT, "%.*s", (int)first, help);
	pen_text(&pen, action->which ? ROLE_TEXT : ROLE_DIM, help + first);
}

static void draw(void *dialog, struct rect screen)
{
	struct palette *palette = dialog;
	struct rect inside =
		canvas_box(rect_centered(screen, MIN(DIALOG_WIDTH, screen.width), ROWS_MAX + 3),
			   "Actions", "Enter does it, Esc closes", ROLE_FOCUS);
	struct pen pen = pen_at(rect_take_top(&inside, 1), 0);
	int count = (int)palette->found_count;

	pen_text(&pen, ROLE_KEY, ": ");
	text_input_draw(&palette->typed, &pen, "what do you want to do?", true);
	palette->top = scroll_to_show(palette->top, palette->current, inside.height, count);
	for (int row = 0; row < inside.height && palette->top + row < count; row++)
		draw_action(&palette->found[palette->top + row],
			    pen_at_item(inside, row, palette->top + row == palette->current));
	if (count == 0)
		canvas_text(inside, 0, ROLE_DIM, "No action has those words.");
}

/* One of another view acts on what is selected there, so it is only pointed out. */
static void carry_out(struct frame *frame, struct action action)
{
	scoped_free char *key = name_key(&action);

	frame_open_dialog(frame, NULL, NULL);
	/* One that has waited for the palette to close, such as a failure, is to be read first. */
	if (frame_has_dialog(frame))
		return;
	if (action.view)
		frame_say(frame, ROLE_TEXT, "Here, press %s to %s.", key, action.binding->help);
	frame_act(frame,
		  (struct keystroke){ .code = action.view ? action.view->opener.keys[0] :
							    action.binding->keys[action.which] });
}

static bool on_key(void *dialog, struct keystroke key)
{
	struct palette *palette = dialog;
	uint32_t pressed = key.is_pasted ? PRESS_OTHER : key.code;
	int step = (pressed == PRESS_DOWN || pressed == PRESS_TAB || pressed == CONTROL('N')) -
		   (pressed == PRESS_UP || pressed == PRESS_BACK_TAB || pressed == CONTROL('P'));

	if (pressed == PRESS_ENTER && palette->found_count > 0) {
		carry_out(palette->frame, palette->found[palette->current]);
	} else if (step) {
		palette->current = CLAMP(palette->current + step, 0, (int)palette->found_count - 1);
	} else if (pressed != PRESS_ESCAPE) {
		text_input_edit(&palette->typed, key);
		find(palette);
	}
	return pressed != PRESS_ESCAPE;
}

static void free_palette(void *dialog)
{
	struct palette *palette = dialog;

	buf_free(&palette->typed.text);
	free(palette->all);
	free(palette->found);
	free(palette);
}

void palette_open(struct frame *frame, const struct binding *common,
		  const struct view_kind *const *views)
{
	static const struct dialog_kind kind = { draw, on_key, .free = free_palette };
	struct palette *palette = NEW(struct palette, .frame = frame);

	add_table(palette, frame_bindings(frame), NULL);
	add_table(palette, common, NULL);
	for (; *views; views++)
		if (opens(frame_bindings(frame), *views))
			add_table(palette, (*views)->bindings, *views);
	palette->found = xcalloc(palette->count + 1, sizeof(struct action));
	find(palette);
	frame_open_dialog(frame, &kind, palette);
}
