/* Shows one file's patch with a cursor, its comments and what was searched for. Nothing is cut off.
 */
#pragma once

#include "canvas.h"
#include "paddock/model/review.h"
#include "patch_lines.h"

enum patch_layout { LAYOUT_BY_WIDTH, LAYOUT_UNIFIED, LAYOUT_SIDES };

/* All zeros is an empty one. */
struct patch_pane {
	/* Its owner sets these. They are borrowed, and may be NULL. */
	const struct review *review;
	const char *sought;
	enum patch_layout layout;

	char *path;
	struct patch_lines lines;
	int cursor;	/* a line's index */
	int anchor;	/* the other end of a range, plus one; or 0 */
	int page;	/* rows in view */
	bool has_sides; /* as it was last drawn */

	/* Its own. */
	struct patch_row *rows;
	int row_count, top, width;
	bool follows_cursor;
	struct strv notes;
};

/* The cursor stays on its line, if the path does. */
void patch_pane_show(struct patch_pane *pane, const char *path, const char *patch);

/* For when the review or the layout has changed. */
void patch_pane_refresh(struct patch_pane *pane);

/* Returns how many rows lie below those in view. */
int patch_pane_lay_out(struct patch_pane *pane, struct rect inside);
void patch_pane_draw(struct patch_pane *pane, struct rect inside);

void patch_pane_move(struct patch_pane *pane, int lines);
void patch_pane_scroll(struct patch_pane *pane, int rows);

/*
 * Moves to the next line that has what is sought; or with nothing sought, to the next hunk. `step`
 * is 1 or -1, and it starts so many lines from the cursor. Says whether there is one.
 */
bool patch_pane_find(struct patch_pane *pane, int step, int from);

/* Borrowed: the line at the cursor; or NULL, if there is none. */
const struct patch_line *patch_pane_line(const struct patch_pane *pane);

/* Sets a comment's lines, and its quote for the caller to own, from the range or the cursor. */
void patch_pane_choose(const struct patch_pane *pane, struct comment *comment);

/* Borrowed: a comment at the cursor, or else the file's first that has no line in view; or NULL. */
const struct comment *patch_pane_comment(const struct patch_pane *pane);

void patch_pane_close(struct patch_pane *pane);
