#include "paddock/client/orders.h"
#include "paddock/tui/parts.h"
#include "paddock/tui/screen.h"
#include "paddock/tui/sheet.h"

#define PAN_COLUMNS 20

struct action {
	uint32_t keys[6];
	const char *shown; /* the keys, as the help and the manual name them */
	const char *help;
	const char *hint; /* for the bottom line, after the first word of `shown`; or NULL */
	void (*act)(struct tui *tui, struct key key);
};

int actions_movement(struct key key, int page)
{
	switch (key.code) {
	case 'j':
	case PRESS_DOWN:
		return 1;
	case 'k':
	case PRESS_UP:
		return -1;
	case PRESS_PAGE_DOWN:
	case ' ':
		return page;
	case PRESS_PAGE_UP:
		return -page;
	case CONTROL('D'):
		return (page + 1) / 2;
	case CONTROL('U'):
		return -(page + 1) / 2;
	case 'G':
	case PRESS_END:
		return MOVE_ALL;
	case 'g':
	case PRESS_HOME:
		return -MOVE_ALL;
	default:
		return 0;
	}
}

static void move(struct tui *tui, struct key key)
{
	panes[tui->focus]->move(tui, actions_movement(key, tui->page));
}

static void pan(struct tui *tui, struct key key)
{
	output_pan(tui, key.code == 'h' || key.code == PRESS_LEFT ? -PAN_COLUMNS : PAN_COLUMNS);
}

static void choose_pane(struct tui *tui, struct key key)
{
	unsigned step = key.code == PRESS_TAB ? 1 : PANE_COUNT - 1;
	bool is_digit = key.code >= '1' && key.code <= '4';

	tui->focus = is_digit ? key.code - '1' : (tui->focus + step) % PANE_COUNT;
}

static void maximise(struct tui *tui, struct key key)
{
	(void)key;
	tui->is_maximised = !tui->is_maximised;
}

static void open_selected(struct tui *tui, struct key key)
{
	(void)key;
	panes[tui->focus]->open(tui);
}

static void go_back(struct tui *tui, struct key key)
{
	(void)key;
	tui->is_maximised = false;
	tui->focus = PANE_RUNS;
	tui->denial = 0;
	output_follow(tui);
}

static void follow(struct tui *tui, struct key key)
{
	(void)key;
	tui->denial = 0;
	output_follow(tui);
}

static void review(struct tui *tui, struct key key)
{
	(void)key;
	requests_review(tui);
}

static void launch(struct tui *tui, struct key key)
{
	(void)key;
	form_open(tui);
}

static void publish(struct tui *tui, struct key key)
{
	(void)key;
	publishing_open(tui);
}

static void toggle_pause(struct tui *tui, struct key key)
{
	const struct board_run *entry = board_find(&tui->board, tui->run);
	struct error err;

	(void)key;
	if (!entry || *tui->host_command) {
		tui_say(tui, ROLE_TEXT, "Select a run to pause.");
		return;
	}

	bool is_paused = run_of(entry)->status.state == RUN_PAUSED;
	if (order_send(tui->client, run_of(entry),
		       (struct order){ .type = is_paused ? MSG_RESUME : MSG_PAUSE }, &err) < 0)
		tui_say(tui, ROLE_BAD, "%s", err.text);
}

static void end_selected(struct tui *tui, struct key key)
{
	(void)key;
	if (tui->focus == PANE_RUNS || tui->focus == PANE_OUTPUT)
		ending_open(tui);
	else
		tui_say(tui, ROLE_TEXT,
			"Select what to stop in Runs (press 1); host commands are there too.");
}

static void redraw(struct tui *tui, struct key key)
{
	(void)tui;
	if (key.code == CONTROL('Z'))
		screen_suspend();
	screen_refit();
}

static void quit(struct tui *tui, struct key key)
{
	(void)key;
	loop_stop(&tui->loop);
}

static void show_help(struct tui *tui, struct key key);

static const struct action actions[] = {
	{ { 'a' }, "a", "review the selected request, else the oldest", "review", review },
	{ { 'r' }, "r", "start a run", "run", launch },
	{ { PRESS_ENTER },
	  "Enter",
	  "open; attach to a run's terminal (Ctrl-] comes back)",
	  "open",
	  open_selected },
	{ { 'p' }, "p", "pause or resume the selected run", "pause", toggle_pause },
	{ { 'x' }, "x", "stop or kill the selected run or host command", "stop", end_selected },
	{ { PRESS_TAB, PRESS_BACK_TAB, '1', '2', '3', '4' },
	  "Tab Shift-Tab 1-4",
	  "choose a pane",
	  "pane",
	  choose_pane },
	{ { '+' }, "+", "maximise the pane, or restore it", "zoom", maximise },
	{ { PRESS_ESCAPE }, "Esc", "back", NULL, go_back },
	{ { 'P' }, "P", "publish a port of the selected run", NULL, publish },
	{ { 'j', 'k', PRESS_DOWN, PRESS_UP }, "j k Down Up", "move", NULL, move },
	{ { PRESS_PAGE_DOWN, PRESS_PAGE_UP, ' ' }, "PgDn PgUp", "move by a page", NULL, move },
	{ { CONTROL('D'), CONTROL('U') }, "Ctrl-D Ctrl-U", "move by half a page", NULL, move },
	{ { 'g', 'G', PRESS_HOME, PRESS_END }, "g G", "go to the start, or the end", NULL, move },
	{ { 'h', 'l', PRESS_LEFT, PRESS_RIGHT },
	  "h l Left Right",
	  "pan output that is wider than its pane",
	  NULL,
	  pan },
	{ { 'f' }, "f", "follow the latest output and blocked calls", NULL, follow },
	{ { CONTROL('L') }, "Ctrl-L", "redraw", NULL, redraw },
	{ { CONTROL('Z') }, "Ctrl-Z", "suspend", NULL, redraw },
	{ { '?', PRESS_F1 }, "? F1", "show this help", NULL, show_help },
	{ { 'q', CONTROL('C') }, "q", "leave; runs go on, and nothing is decided", NULL, quit },
};

static void fill_help(struct sheet *sheet, json_object *subject)
{
	(void)subject;
	sheet->label_width = 18;
	sheet->label_role = ROLE_KEY;
	for (size_t i = 0; i < ARRAY_LEN(actions); i++)
		sheet_add(sheet, actions[i].shown, ROLE_TEXT, "%s", actions[i].help);
}

static void show_help(struct tui *tui, struct key key)
{
	(void)key;
	page_open(tui, "Help", fill_help, NULL);
}

void actions_handle(struct tui *tui, struct key key)
{
	for (size_t i = 0; i < ARRAY_LEN(actions); i++)
		for (size_t j = 0; j < ARRAY_LEN(actions[i].keys); j++)
			if (key.code != 0 && actions[i].keys[j] == key.code)
				actions[i].act(tui, key);
}

void actions_draw_hints(struct tui *tui, struct pen *pen)
{
	static const char always[] = "? help  q quit";
	struct pen end = *pen;

	end.x = pen->right - (int)strlen(always);
	pen->right = end.x - 2;
	pen_hint(&end, "?", "help", true);
	pen_hint(&end, "q", "quit", true);
	if (tui->is_maximised)
		pen_hint(pen, "Esc", "back", true);
	for (size_t i = 0; i < ARRAY_LEN(actions) && actions[i].hint; i++) {
		scoped_free char *key = xstrndup(actions[i].shown, strcspn(actions[i].shown, " "));

		pen_hint(pen, key, actions[i].hint, true);
	}
}
