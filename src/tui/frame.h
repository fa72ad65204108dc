/*
 * The frame owns the terminal, the loop and the board. It draws the top and bottom lines, and has a
 * stack of views between them with at most one dialog on top. It knows a view only by its table.
 */
#pragma once

#include "board.h"
#include "paddock/client/records.h"
#include "paddock/policy/settings.h"
#include "screen.h"

#define FRAME_MESSAGE_SIZE sizeof(((struct error *)0)->text)

/* `context` is that of the table: the view whose keys these are, or else the frame. */
typedef void action_fn(void *context, struct keystroke key);

/*
 * A row of a table that yields the keys, the bottom line and the help. A table ends in one with
 * nothing shown. Those with hints come first.
 */
struct binding {
	uint32_t keys[10];
	const char *shown; /* the keys, as the help and the manual name them */
	const char *help;
	const char *hint; /* for the bottom line, after the first word of `shown`; or NULL */
	action_fn *act;
};

/* A row, with its keys last. */
#define BIND(shown, hint, act, help, ...)                                                          \
	{                                                                                          \
		{ __VA_ARGS__ }, shown, help, hint, act                                            \
	}

/* The rows of a table for all the keys that move. */
#define MOVING_BINDINGS(move)                                                                      \
	BIND("j k Down Up", NULL, move, "move", 'j', 'k', PRESS_DOWN, PRESS_UP, PRESS_WHEEL_DOWN,  \
	     PRESS_WHEEL_UP),                                                                      \
		BIND("PgDn PgUp", NULL, move, "move by a page", PRESS_PAGE_DOWN, PRESS_PAGE_UP,    \
		     ' '),                                                                         \
		BIND("Ctrl-D Ctrl-U", NULL, move, "move by half a page", CONTROL('D'),             \
		     CONTROL('U')),                                                                \
		BIND("g G", NULL, move, "go to the start, or the end", 'g', 'G', PRESS_HOME,       \
		     PRESS_END)

struct frame;

/* What a view is opened on. All is borrowed for the call, and each kind takes what it needs. */
struct view_subject {
	const char *run;	   /* an id, or NULL */
	const struct strv *logs;   /* words for runs and files, in the place of `run`; or NULL */
	const char *filter;	   /* or NULL */
	const int64_t *checkpoint; /* whose step is to be shown; or NULL */
	const struct records *records; /* to replay; they must outlast the view */
	int64_t from_ms, speed;
	const char *path; /* of the run's file, and */
	int64_t line;	  /* the line of it that is meant */
	bool is_for_next; /* `run` has been left for the next that needs a person */
};

enum work_state { WORK_DONE, WORK_WAITING, WORK_BUSY };

/* A kind of view. `view` is its state, which nobody else looks into. */
struct view_kind {
	const char *name;
	struct binding opener; /* the key that opens it on the dashboard's run; zeros for none */
	bool takes_logs;       /* so that key works on the log of a blocked call too */
	const struct binding *bindings;
	size_t size; /* of its state, which starts as zeros and which the frame frees */

	int (*open)(void *view, struct frame *frame, const struct view_subject *subject,
		    struct error *err);
	void (*draw)(void *view, struct rect area);
	void (*close)(void *view); /* also after `open` has failed */

	/* The rest may be NULL. */

	/* Is called after each key, and then in slices of time until it is done. */
	enum work_state (*work)(void *view, int64_t deadline_ms);
	/* Whether a run's new usage or output calls for a redraw. By default its own run's does. */
	bool (*is_watching)(void *view, const struct run *run);
	/* Starts the bottom line, and says whether the hints of its bindings are to follow. */
	bool (*draw_hints)(void *view, struct pen *pen);
};

/* In a view's bindings, this stands for the opener of each kind of view. */
#define OPENER_BINDINGS(action)                                                                    \
	{                                                                                          \
		.shown = "", .act = (action)                                                       \
	}

/* In a view's bindings, the action that closes the view. */
#define GO_BACK NULL

/* A dialog lies over the view, and gets every key. */
struct dialog_kind {
	void (*draw)(void *dialog, struct rect screen);
	/* Says whether it stays open. */
	bool (*key)(void *dialog, struct keystroke key);
	void (*free)(void *dialog); /* may be NULL */
	bool is_a_line;		    /* and so nothing fades behind it */
};

/* All is borrowed. */
struct frame_options {
	const struct view_kind *const *views; /* ends in NULL */
	const struct binding *bindings; /* that work in every view; they get the frame as context */
	const char *theme;		/* or NULL, for the user's own choice */
	bool has_mouse;
	const struct strv *followed; /* paths of logs, or NULL */
	size_t most_ended;	     /* of the runs on the board */
};

/* Finds all that can be wrong without taking the terminal. Returns NULL with an error. */
struct frame *frame_new(struct client *client, const struct frame_options *options,
			struct error *err);

/* Takes over the terminal until the user leaves. It needs a view. Returns an exit status, or -1. */
int frame_run(struct frame *frame, struct error *err);

/* Acts on one key, as frame_run() does on each that is typed. */
void frame_press(struct frame *frame, struct keystroke key);

/* Does what the key means in the view on top, whatever dialog is open. */
void frame_act(struct frame *frame, struct keystroke key);

void frame_free(struct frame *frame);

/* What views work with. Each lasts as long as the frame. */
struct client *frame_client(const struct frame *frame);
struct loop *frame_loop(struct frame *frame);
struct board *frame_board(struct frame *frame);
const struct settings *frame_settings(const struct frame *frame);

/* The clocks, as they stood when this drawing began or this key came. */
int64_t frame_wall_ms(const struct frame *frame);
int64_t frame_awake_ms(const struct frame *frame);

/* When the last key came, by the clock that is awake; or 0. */
int64_t frame_pressed_ms(const struct frame *frame);

/* Hands the terminal to something else for a while, and takes it back. */
void frame_leave_terminal(struct frame *frame);
void frame_return_to_terminal(struct frame *frame);

/* Puts a view of the kind with that name on top. */
int frame_open_view(struct frame *frame, const char *name, const struct view_subject *subject,
		    struct error *err);

/* The same, where a failure is only to be said. */
void frame_show(struct frame *frame, const char *name, const struct view_subject *subject);

/* The kind of view whose opener has that key, or NULL. */
const struct view_kind *frame_view_for(const struct frame *frame, struct keystroke key);

/* Closes the view on top, unless it is the only one. Says whether it did. */
bool frame_go_back(struct frame *frame);

/* The bindings of the view on top, with the openers filled in. */
const struct binding *frame_bindings(const struct frame *frame);

/* Takes over `dialog`, in place of any that is open. With no `kind`, only closes that. */
void frame_open_dialog(struct frame *frame, const struct dialog_kind *kind, void *dialog);

/* The same for one that no key has just asked for, and that so waits for any other to close. */
void frame_open_dialog_later(struct frame *frame, const struct dialog_kind *kind, void *dialog);
bool frame_has_dialog(const struct frame *frame);

/* Borrowed: the texts that were typed in dialogs and not yet used, by names that those choose. */
json_object *frame_drafts(struct frame *frame);

/* Adds a text to what is kept under that name. */
void frame_keep_draft(struct frame *frame, const char *name, const char *text);

/* Shows a message on the bottom line, for a few seconds or until the next key. */
void frame_say(struct frame *frame, enum role role, const char *format, ...) PRINTF_LIKE(3, 4);

/* The same for what a launch says. The loop stands still during that, so this draws at once. */
void frame_say_notice(void *frame, const char *text);

/* Puts inert text on the clipboard, and says so. */
void frame_copy(struct frame *frame, const char *text);

action_fn frame_next_theme;
void frame_redraw_in(struct frame *frame, int64_t delay_ms);
loop_fn frame_redraw; /* as soon as the loop runs */

/* Draws at once, for work during which the loop stands still. */
loop_fn frame_draw_now;
