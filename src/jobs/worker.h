/* A keeper's hold on the run's steward, and on each tree of processes that the steward starts. */
#pragma once

#include "paddock/base/spawn.h"
#include "paddock/model/part.h"
#include "paddock/wire/peer.h"

/* It is started when first needed, and again if it is lost. Its owner sets all, `socket` to -1. */
struct steward_link {
	const struct part_context *with;
	int (*start)(void *context, const struct strv *argv, const int stdio[3], struct error *err);
	void *context;
	int socket;
};

/* Makes what a steward is started with, for the caller to own. */
int steward_prepare(struct steward_link *steward, struct strv *argv, int stdio[3],
		    struct error *err);

/* How a job has ended. */
struct ending {
	enum end_reason reason;
	int exit_code;
	struct usage usage;
	const char *problem; /* borrowed; NULL unless Paddock has something to add */
};

/* The worker is closed by then, and its owner may be freed. */
typedef void worker_end_fn(void *context, const struct ending *ending);

/* All zeros is a closed one. */
struct worker {
	struct steward_link *steward;
	struct peer link;
	int process; /* the shepherd's pidfd */
	pid_t pid;   /* likewise; 0 until it has reported in */
	struct timer grace;
	bool was_killed;
	enum end_reason ordered_end; /* END_EXIT while nobody has asked it to end */
	int64_t oom_kills;	     /* the run's, before it started */
	worker_end_fn *ended;
	void *context;
};

/* `order` and the descriptors, which are stdio and perhaps a channel, are borrowed. */
int worker_start(struct worker *worker, struct steward_link *steward, json_object *order,
		 struct fd_list given, worker_end_fn *ended, void *context, struct error *err);

/* The shepherd's, or 0. It is known before the job's first exec, whichever the loop hears of first.
 */
pid_t worker_pid(struct worker *worker);

/* Signals the process group of its first process. */
void worker_signal(struct worker *worker, int number);

/* KILL for END_KILLED; for any other reason TERM, and KILL after a grace. */
void worker_stop(struct worker *worker, enum end_reason reason);

/* Brings a reading up to date, but for its time. */
void worker_measure(const struct worker *worker, struct usage *usage);

/* Kills whatever still runs, and reports nothing. */
void worker_close(struct worker *worker);

static inline bool worker_is_running(const struct worker *worker)
{
	return peer_is_open(&worker->link);
}

/* Signals its command, and of that one's children those whose pids come after that. */
void worker_signal_newest(struct worker *worker, int number, int64_t after_pid);
