/* Carries bytes both ways between two TCP sockets, holding none. All zeros is a closed one. */
#pragma once

#include "paddock/base/loop.h"

enum link_side { SIDE_RUN, SIDE_WORLD, SIDE_COUNT };

struct link {
	struct link_end {
		struct link *link;
		struct watch watch;
		int64_t carried; /* from this side */
		bool has_ended;	 /* nothing more will be taken from it */
		bool is_stalled; /* the other side has no room for what it has */
		bool is_bulk;	 /* so it has a pipe */
		int pipe[2];
		size_t piped; /* bytes in that */
	} ends[SIDE_COUNT];
	struct timer giving_up_pipes;
	bool is_winding_up;
	int64_t unanswered; /* bytes that the run has sent since it last got more than a few */
	loop_fn *done;
	void *context;
};

/* Takes over both sockets, and needs SIGPIPE ignored. `done` is called once they are closed, and
 * may free the link. */
void link_open(struct link *link, struct loop *loop, int runs, int worlds, loop_fn *done,
	       void *context);

bool link_awaits_answer(const struct link *link);

/* For when the run has ended: it is done as soon as all that the run sent has been passed on. */
void link_wind_up(struct link *link);
void link_close(struct link *link);

/* Makes the closing of a socket a reset, which its peer cannot take for a proper end. */
void socket_abort(int socket);
