/* Work on a run that goes on whichever view is open, and ends in a line or a page. */
#pragma once

#include "task.h"

/*
 * May run in a chore. `launch` is for an agent that has to be continued. It sets the "line" to say,
 * and "isBad" if that is bad news.
 */
typedef int background_fn(const struct client *client, const struct run *run, struct launch launch,
			  json_object *result, struct error *err);

/* Sets that line, and returns 0. */
int background_say(json_object *result, const char *format, ...) PRINTF_LIKE(2, 3);

/* `doing` is said meanwhile, with the run's name after it. One that `is_brief` is waited for at the
 * end. */
void background_start(struct frame *frame, const char *run, background_fn *act, const char *doing,
		      bool is_brief);

/* Work that takes no time on this machine. All but `act` may be zeros. */
struct quick_work {
	background_fn *act;
	/*
	 * What its result starts as; is taken over. If another machine fails at it, its "text" is
	 * put back among the frame's drafts, under the name in its "draft".
	 */
	json_object *asked;
	task_done_fn *done; /* hears of its success */
	void *context;
	struct terminal_size window; /* for its launch */
	bool is_quiet;		     /* nobody has asked for it, or is told how it goes */
	bool is_fleeting;	     /* `done` is not called if a key has come meanwhile */
};

/*
 * Does it at once for a run of this machine. Another machine is not waited for: it gets such work
 * in the order given, and a failure is said later.
 */
int background_do(struct frame *frame, const struct run *run, struct quick_work work,
		  struct error *err);

/* The same, where any failure is only to be said. */
void background_do_or_say(struct frame *frame, const struct run *run, struct quick_work work);

/* Gives a run an order in that way, and then says `line`. */
void background_order(struct frame *frame, const struct run *run, struct order order,
		      const char *line);

/* Opens a view that reads a run's records once they are here, unless a key has come meanwhile. */
void background_show(struct frame *frame, const char *view, const char *run);

/* Whether what was done to a run is still on its way to its machine. If so, it says that. */
bool background_holds_up(struct frame *frame, const char *run);

/* No work calls back with that context any more. */
void background_forget(const void *context);

/* A launch for work in a chore, whose notices join the "notes" of its result. */
struct launch launch_noting(json_object *result);

/* Gives up the rest of such work. What a keeper does for it goes on. */
void background_settle(void);
