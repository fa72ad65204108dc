/*
 * A keeper is made of parts, such as the network, the jobs and the checkpointer. Each is an opaque
 * type in the module of its subject. It is handed a context and the other parts that it uses, and
 * the keeper drives it through its `struct part_type`.
 */
#pragma once

#include "paddock/base/loop.h"
#include "paddock/model/request.h"

struct cgroup;
struct inbox;
struct journal;
struct sandbox;
struct state;

/* How a part's news reaches the keeper. Parts call these through the functions below. */
struct part_news {
	void (*notice)(void *keeper, const char *text);
	void (*changed)(void *keeper, bool is_urgent);
	void (*done)(void *keeper);
	void (*stop)(void *keeper, enum end_reason reason);
	void (*pause)(void *keeper, bool paused);
	char *(*take_notes)(void *keeper);
	void (*mention)(void *keeper, const char *path, bool writes);
};

/* The keeper owns all this. It outlives the parts, and only the keeper sets its members. */
struct part_context {
	struct loop *loop;
	struct run *run;
	const struct state *state;
	struct journal *journal;
	struct inbox *inbox;
	const struct sandbox *sandbox;
	struct cgroup *cgroup; /* NULL once the run has ended */
	int dir;	       /* the run's folder */

	int64_t started_ms;	     /* by the clock that stops while the machine sleeps */
	enum end_reason ordered_end; /* END_EXIT while nobody has asked the run to end */
	bool has_command_ended;	     /* and every part has been told */
	int exit_code;		     /* the run's, once it has */
	bool is_mounting;	     /* a secret or a pin may be uncovered until this is over */
	bool is_held;		     /* no new call may be taken: it is mounting, or has no room */

	const struct part_news *news;
	void *keeper;
};

/* What a keeper asks of a part. Any may be NULL, but for `close`. */
struct part_type {
	/* The launch can no longer fail. */
	void (*start)(void *part);
	/* Look at the run's state again: it has paused or resumed, or `is_held` or `is_mounting`
	 * has changed. */
	void (*pause)(void *part);
	/* Its routine work, once a second. */
	void (*look)(void *part);
	/* Brings the usage of its running requests up to date. */
	void (*measure)(void *part);
	/* A request waits for a person. `message` says so, and is borrowed. */
	void (*tell)(void *part, const struct request *request, json_object *message);
	/* What the agent has yet to be told, for the caller to own; or NULL. */
	char *(*take_note)(void *part);
	/* Whether something of its own may be changing the workspace. */
	bool (*may_write)(const void *part);
	bool writes_while_paused; /* as what runs on the host does */
	/* When it last had something to do that keeps the run from being idle. */
	int64_t (*active_ms)(const void *part);

	/* The command has ended: it withdraws what waits, and stops what runs. */
	void (*end)(void *part);
	/* After that: whether something of its own may still change files. */
	bool (*is_busy)(const void *part);
	/* Once no part is busy: starts its last work, and says whether that is done. */
	bool (*settle)(void *part);
	void (*close)(void *part);
};

/* A notice is a line for the people who watch the run. A note, below, is one for its agent. */
void part_notice(const struct part_context *with, const char *format, ...) PRINTF_LIKE(2, 3);

/* The run's status has changed. It is sent at once, or with the next routine report. */
void part_report(const struct part_context *with);
void part_report_soon(const struct part_context *with);

/* A piece of work is over, so the part may have stopped being busy, or have settled. */
void part_done(const struct part_context *with);

void part_stop(const struct part_context *with, enum end_reason reason);
void part_pause(const struct part_context *with, bool paused);

/* The notes of all parts for the agent, for the caller to own; or NULL. */
char *part_take_notes(const struct part_context *with);

/* The run has said that it failed at a path. A mention_fn, whose context is the part's. */
void part_mention(void *context, const char *path, bool writes);

int64_t part_elapsed_ms(const struct part_context *with);

/* The first line of a text, with secrets masked and cut to `most` bytes. The caller owns it. */
char *part_first_line(const struct part_context *with, const char *text, size_t most) ALLOCATES;

/* Sets what lists show the run as doing. */
void part_show_activity(const struct part_context *with, const char *activity);
