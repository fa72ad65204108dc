/* What the dashboard knows: the runs, their recent usage and their blocked calls, kept current. */
#pragma once

#include "paddock/client/feed.h"
#include "paddock/logview/reader.h"
#include "paddock/tui/denials.h"

#define GAUGE_LENGTH 40

/* The latest readings of a run or a host command, oldest first. */
struct gauge {
	char id[REQUEST_ID_SIZE]; /* of the host command; "" for the run */
	float cpu[GAUGE_LENGTH], memory[GAUGE_LENGTH];
	size_t count;
};

struct board_run {
	struct board *board;
	struct feed feed;
	int64_t sample_ms;
	struct gauge *gauges; /* the run's own first */
	size_t gauge_count;
	struct log_reader journal;
	int64_t blocked_read;
	int64_t prompts;
	bool is_listed;
};

struct board_handlers {
	loop_fn *changed;
	loop_fn *asked;
};

struct board {
	struct client *client;
	struct loop *loop;
	const struct board_handlers *handlers;
	void *context;
	struct board_run **runs; /* live ones, oldest first; then ended ones, newest first */
	size_t count;
	size_t unlisted; /* older runs that are left out */
	struct denials denials;
	struct watch folder;
	struct timer rescan;
};

/* A request, with the run that made it. */
struct board_request {
	const struct run *run;
	const struct request *request;
	size_t turn; /* how many of that run's wait before it */
};

static inline const struct run *run_of(const struct board_run *entry)
{
	return &entry->feed.snapshot.run;
}

void board_open(struct board *board, struct client *client, struct loop *loop,
		const struct board_handlers *handlers, void *context);

/* Looks for runs that have come or gone. This also happens by itself. */
void board_rescan(struct board *board);

/* Results are valid until the loop next runs; NULL if there is none. */
const struct board_run *board_find(const struct board *board, const char *run_id);
const struct gauge *board_gauge(const struct board_run *entry, const char *request_id);

/* The pending requests, oldest first, but with the runs taking turns. The caller owns the array. */
struct board_request *board_pending(const struct board *board, size_t *count);

void board_close(struct board *board);
