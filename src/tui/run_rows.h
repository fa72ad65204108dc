/* Draws the rows of the Runs pane, in as many columns as there is room for. */
#pragma once

#include "frame.h"

/* The columns that give way on a narrow screen. */
struct columns {
	int name, spark;
	int machine;		  /* 0 if there is only this one */
	int change, check, merge; /* widths; 0 while no run has anything for one */
	bool has_id, has_usage, has_counts, has_pids, has_asks, has_cost;
	bool has_agents; /* so the time is how long each has been as it is */
};

struct columns rows_fit(struct frame *frame, int width);
void rows_draw_heading(struct pen pen, const struct columns *columns);
void row_draw_run(struct frame *frame, struct pen *pen, const struct columns *columns,
		  const struct board_run *entry);
void row_draw_host_command(struct frame *frame, struct pen *pen, const struct columns *columns,
			   const struct board_run *entry, const struct request *request);

/* The run's state, or "bell" or "quiet" in place of "running". */
const char *row_state_word(struct frame *frame, const struct run *run);

enum role check_role(const struct standing *standing);
enum role merge_role(const struct standing *standing);
