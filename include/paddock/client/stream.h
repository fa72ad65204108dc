/* All the runs of a client, as a stream of updates on a loop. */
#pragma once

#include "paddock/client/feed.h"

struct run_stream;

/* All is borrowed for the call, but `snapshot`: that stays, and stays current, until its run is
 * gone. */
struct update {
	enum update_kind kind;
	const struct snapshot *snapshot; /* NULL for UPDATE_LISTED */
	const struct request *request;	 /* that has opened, changed or closed */
	json_object *event;		 /* of a blocked call, from the journal; or a MSG_ALERT */
};

/* It may call none of the stream's functions. */
typedef void update_fn(void *context, const struct update *update);

struct stream_wants {
	size_t most_ended;
	bool routine; /* news of usage, output and blocked calls */
	bool alerts;  /* so keepers ring no other terminal */
};

/*
 * Tells of the runs that there are before it returns: all that are live, and the latest
 * `most_ended` of the others. One that was seen live stays in the stream, however old it is.
 */
struct run_stream *stream_open(const struct client *client, struct loop *loop,
			       struct stream_wants wants, update_fn *tell, void *context);

/* Looks for runs that have come or gone. This also happens by itself. */
void stream_rescan(struct run_stream *stream);

/* How the link to another machine stands. */
struct machine_state {
	char *name;
	bool is_up;
	char *problem;	  /* NULL while it is up, and until the first try has ended */
	int64_t since_ms; /* when it was last heard from, if it is down */
};

/* Both are valid until the loop next runs. The second is NULL for no name, which is this machine.
 */
const struct machine_state *stream_machines(const struct run_stream *stream, size_t *count);
const struct machine_state *stream_machine_of(const struct run_stream *stream, const char *name);

/* How many ended runs are left out. */
size_t stream_left_out(const struct run_stream *stream);

/* Takes in so many more of those, soon. */
void stream_take_more(struct run_stream *stream, size_t count);

/* An ended run sends no news. This takes its standing, and whether it is put away, from `status`.
 */
void stream_amend(struct run_stream *stream, const char *id, const struct run_status *status);

/* Starts or stops keeping the details in a run's snapshot. */
void stream_want_details(struct run_stream *stream, const char *id, bool wanted);

/* Tells nothing more, and frees the snapshots. It takes NULL too. */
void stream_close(struct run_stream *stream);
