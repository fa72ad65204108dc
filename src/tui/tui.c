/* The list of views, and the keys that work in all of them. */
#include "paddock/tui/tui.h"

#include "background.h"
#include "card.h"
#include "dialogs.h"
#include "learning.h"
#include "palette.h"

/* Each stands for NAME_view, in the file of that name. The dashboard offers them in this order. */
#define VIEWS(EACH)                                                                                \
	EACH(dashboard)                                                                            \
	EACH(diff) EACH(postmortem) EACH(details) EACH(replay) EACH(tries) EACH(origin)
#define DECLARE(name) extern const struct view_kind name##_view;
#define LIST(name) &name##_view,

VIEWS(DECLARE)
static const struct view_kind *const views[] = { VIEWS(LIST) NULL };

static void answer(void *frame, struct keystroke key)
{
	(void)key;
	card_open(frame, "");
}

static void redraw(void *frame, struct keystroke key)
{
	(void)frame;
	if (key.code == CONTROL('Z'))
		screen_suspend();
	screen_refit();
}

static void quit(void *frame, struct keystroke key)
{
	if (key.code != 'q' || !frame_go_back(frame))
		loop_stop(frame_loop(frame));
}

static action_fn show_help, show_palette;

static const struct binding everywhere[] = {
	BIND(": Ctrl-P", NULL, show_palette, "find any action by typing", ':', CONTROL('P')),
	ANSWER_BINDING(answer),
	BIND("T", NULL, frame_next_theme, "change the theme", 'T'),
	BIND("Ctrl-L", NULL, redraw, "redraw", CONTROL('L')),
	BIND("Ctrl-Z", NULL, redraw, "suspend", CONTROL('Z')),
	BIND("? F1", NULL, show_help, "show this help", '?', PRESS_F1),
	BIND("q", NULL, quit, "go back, or quit; runs go on, and nothing is decided", 'q',
	     CONTROL('C')),
	{ .shown = NULL },
};

static void fill_help(struct sheet *sheet, json_object *keys)
{
	json_object_iter key;

	sheet->label_width = 18;
	sheet->labels_are_keys = true;
	json_object_object_foreachC(keys, key)
		sheet_add(sheet, key.key, ROLE_TEXT, "%s", json_object_get_string(key.val));
}

static void show_help(void *frame, struct keystroke key)
{
	const struct binding *const tables[] = { frame_bindings(frame), everywhere };
	scoped_json json_object *keys = json_object_new_object();

	(void)key;
	json_set_string(keys, everywhere[0].shown, ""); /* so that it stands first */
	for (size_t i = 0; i < ARRAY_LEN(tables); i++)
		for (const struct binding *binding = tables[i]; binding->shown; binding++)
			json_set_string(keys, binding->shown, binding->help);
	page_open(frame, "Help", fill_help, keys);
}

static void show_palette(void *frame, struct keystroke key)
{
	(void)key;
	palette_open(frame, everywhere, views);
}

struct frame *tui_new(struct client *client, const struct tui_options *options, struct error *err)
{
	const struct view_subject subject = { options->selected,
					      options->browsed,
					      options->filter,
					      .records = options->replayed,
					      .from_ms = options->from_ms,
					      .speed = options->speed,
					      .is_for_next = options->is_for_next };
	const struct view_kind *first = &dashboard_view;

	if (options->browsed || options->replayed)
		first = options->browsed ? &postmortem_view : &replay_view;

	struct frame_options wanted = { views,
					everywhere,
					options->theme,
					options->has_mouse,
					options->followed,
					first == &dashboard_view ? ENDED_RUNS_AT_A_TIME : 0 };
	struct frame *frame = frame_new(client, &wanted, err);
	if (!frame)
		return NULL;
	if (options->warning)
		frame_say(frame, ROLE_WAITING, "%s", options->warning);
	if (frame_open_view(frame, first->name, &subject, err) == 0)
		return frame;
	frame_free(frame);
	return NULL;
}

int tui_run(struct client *client, const struct tui_options *options, struct error *err)
{
	struct frame *frame = tui_new(client, options, err);

	if (!frame)
		return -1;

	int status = frame_run(frame, err);
	background_settle();
	learning_settle();
	frame_free(frame);
	return status;
}
