/* The parts of the dashboard, and what they ask of each other. Private to this module. */
#pragma once

#include "paddock/base/signals.h"
#include "paddock/store/recording.h"
#include "paddock/tui/board.h"
#include "paddock/tui/canvas.h"
#include "paddock/tui/key.h"

struct tui;

enum pane_id { PANE_RUNS, PANE_OUTPUT, PANE_REQUESTS, PANE_BLOCKED, PANE_COUNT };

/* Further than any list is long. */
#define MOVE_ALL 1000000

struct pane {
	void (*draw)(struct tui *tui, struct rect area, enum role border);
	void (*move)(struct tui *tui, int rows); /* down, or up if negative */
	void (*open)(struct tui *tui);
};

extern const struct pane pane_runs, pane_output, pane_requests, pane_blocked;
extern const struct pane *const panes[PANE_COUNT];

/* A dialog lies over the panes and gets every key. */
struct dialog_kind {
	void (*draw)(struct tui *tui, void *dialog, struct rect screen);
	bool (*key)(struct tui *tui, void *dialog, struct key key); /* says whether it stays open */
	void (*free)(void *dialog);
};

struct output_view {
	char run[RUN_ID_SIZE];
	struct term *term;
	struct window window; /* that the terminal was made for */
	struct playback playback;
	bool is_scrolled;
	int back, left; /* rows from the end, and columns from the start */
	struct rect area;
};

struct tui {
	struct client *client;
	struct loop loop;
	struct signals signals;
	struct watch keyboard;
	struct timer redraw;
	struct canvas canvas;
	struct board board;
	int status;

	/* The clocks of the frame being drawn, or of the key being handled. */
	int64_t wall_ms, awake_ms;

	/* Selections are ids, so that they stay put when rows come and go. */
	enum pane_id focus;
	bool is_maximised, is_too_small;
	char run[RUN_ID_SIZE];
	char host_command[REQUEST_ID_SIZE]; /* "" if the run itself is selected */
	char request[REQUEST_ID_SIZE];
	int64_t denial; /* 0 follows the latest */
	int tops[PANE_COUNT];
	int page; /* rows in the pane that has the focus */
	struct output_view output;

	const struct dialog_kind *dialog_kind;
	void *dialog;

	char message[sizeof(((struct error *)0)->text)];
	enum role message_role;
	int64_t message_until_ms;
	int64_t rang_ms;
};

/* tui.c */
void tui_say(struct tui *tui, enum role role, const char *format, ...) PRINTF_LIKE(3, 4);
void tui_open_dialog(struct tui *tui, const struct dialog_kind *kind, void *dialog);
void tui_select_run(struct tui *tui, const char *id);
void tui_redraw_in(struct tui *tui, int64_t delay_ms);

/* frame.c: the top and bottom lines, and where the panes go. */
void frame_draw(struct tui *tui, struct rect screen);

/* runs.c */
int runs_row_count(const struct tui *tui);
void runs_settle_selection(struct tui *tui);
void runs_open_selected(struct tui *tui);

/* output.c */
void output_follow(struct tui *tui);
void output_pan(struct tui *tui, int columns);
void output_close(struct output_view *view);

/* requests.c: opens the card of the selected request, else of the oldest. */
void requests_review(struct tui *tui);

/* Dialogs, each in the file of its name. */
void card_open(struct tui *tui, struct board_request pending);
void form_open(struct tui *tui);
void ending_open(struct tui *tui);
void publishing_open(struct tui *tui);

/* page.c: text to read. `fill` is called for each frame; `subject` is kept a reference to. */
struct sheet;
typedef void page_fill_fn(struct sheet *sheet, json_object *subject);
void page_open(struct tui *tui, const char *title, page_fill_fn *fill, json_object *subject);

/* actions.c */
void actions_handle(struct tui *tui, struct key key);
void actions_draw_hints(struct tui *tui, struct pen *pen);

/* How many rows a key moves by, given the size of a page; 0 if it is no such key. */
int actions_movement(struct key key, int page);
