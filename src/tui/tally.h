/* The board in numbers, for the top line and the window's title. */
#pragma once

#include "board.h"
#include "canvas.h"

struct tally {
	const struct machine_state *machines; /* borrowed */
	size_t machine_count;
	size_t live, ended;
	int waiting, prompts; /* requests, and host commands that need input */
	struct team team;
	bool has_agents;
	const char *limits_by; /* the weakest among the live runs */
};

struct tally tally_of(const struct board *board);
void tally_draw(const struct tally *tally, struct pen pen, int64_t wall_ms);

/* The caller owns the result. */
char *tally_title(const struct tally *tally) ALLOCATES;

/* How that word is drawn, wherever it stands. */
enum role attention_role(enum attention attention);
