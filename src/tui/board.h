/* What the dashboard knows: the runs, their recent usage and their blocked calls, kept current. */
#pragma once

#include "paddock/client/stream.h"
#include "paddock/logview/reader.h"
#include "paddock/policy/settings.h"

#define ENDED_RUNS_AT_A_TIME 200
#define GAUGE_LENGTH 40
#define DENIALS_MAX 1000

/* The latest readings of a run or a host command, oldest first. */
struct gauge {
	char id[REQUEST_ID_SIZE]; /* of the host command; "" for the run */
	float cpu[GAUGE_LENGTH], memory[GAUGE_LENGTH];
	size_t count;
};

struct board_run {
	const struct snapshot *snapshot;
	struct gauge *gauges; /* the run's own first */
	size_t gauge_count;
	int64_t sample_ms;	/* of the last reading in those */
	struct run_status told; /* as the handlers last heard of it */
	bool has_request_news;	/* since then */
	enum attention rank;	/* its need, when the rows were last free to move */
	bool is_led;		/* and shown under its leader */
};

struct denial {
	int64_t serial; /* stays the same while the list changes around it */
	char run[RUN_ID_SIZE];
	char *name;
	json_object *event; /* the latest, where several that are alike have been folded */
	int64_t at_ms;
	int64_t count;
};

/* The latest blocked calls of all runs, in order of time. */
struct denials {
	struct denial *items;
	size_t count;
	int64_t serial;
	int64_t changes;
};

/* Another program's log, followed into that list. */
struct followed_log {
	struct log_reader reader;
	int64_t first_wanted; /* the offset from which lines are shown */
};

/* What no keeper tells of: unapplied changes, a file that two runs have changed, and cut-off
 * agents. */
struct remarks {
	int64_t looked_ms;   /* 0 has them looked for again */
	json_object *counts; /* of unapplied files, by run */
	char *warning;	     /* of such a file; or NULL */
	struct strv cut_off; /* the ids of those that could be restored */
};

struct board_handlers {
	/* `routine` is the run whose usage or output is all that has changed; or NULL. */
	void (*changed)(void *context, const struct run *routine);
	void (*alerted)(void *context, const struct run *run, const char *text, int64_t at_ms);
};

/* All zeros is a closed one. */
struct board {
	struct board_run **runs; /* live ones, oldest first; then ended ones, newest first */
	size_t count;
	struct run_stream *stream; /* for asking for more runs, or for more of one */
	struct denials denials;
	struct followed_log *logs;
	size_t log_count;
	int64_t blocked_in_logs;
	struct remarks remarks;
	int64_t deeds; /* how often it has been told to look again */

	const struct client *client;
	const struct board_handlers *handlers;
	void *context;
	json_object *paces; /* of each other machine's notices; or NULL */
};

/* A request, with the run that made it. */
struct board_request {
	const struct run *run;
	const struct request *request;
	size_t turn; /* how many of that run's wait before it */
};

static inline const struct run *run_of(const struct board_run *entry)
{
	return &entry->snapshot->run;
}

/* Lists the live runs, and the latest `most_ended` of the others. */
void board_open(struct board *board, const struct client *client, struct loop *loop,
		size_t most_ended, const struct board_handlers *handlers, void *context);

/* The file need not exist yet, but its folder must. */
int board_follow(struct board *board, const char *path, struct error *err);

/* Reads the followed logs until the deadline, and says whether there is more to read right away. */
bool board_read_logs(struct board *board, int64_t deadline_ms);

/* Brings `remarks` up to date, unless it has just done so. */
void board_update_remarks(struct board *board, int64_t awake_ms);

/* For after the dashboard itself has done something to a run's work. */
void board_look_again(struct board *board);

/* Results are valid until the loop next runs; NULL if there is none. */
const struct board_run *board_find(const struct board *board, const char *run_id);
const struct gauge *board_gauge(const struct board_run *entry, const char *request_id);

/*
 * The most pressing of the runs that need a person and are not among the `visited`, which it joins.
 * Once there is none, a new round starts. NULL if no run needs one.
 */
const struct snapshot *board_next_needy(const struct board *board, struct strv *visited);

/* The pending requests, oldest first, but with the runs taking turns. The caller owns the array. */
struct board_request *board_pending(const struct board *board, size_t *count);

/* Where the request with that id is in such a list; or 0, if it is not. */
int board_request_index(const struct board_request *list, size_t count, const char *id);

void board_close(struct board *board);

/* For a run of another machine's, whose keeper does that only there. */
int board_run_notice_command(struct board *board, const struct settings *settings,
			     const struct run *run, const char *text, struct error *err);
