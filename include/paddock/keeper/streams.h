/* A run's input and output: recorded, and carried to and from whoever is there. */
#pragma once

#include "paddock/base/pump.h"
#include "paddock/store/recording.h"
#include "paddock/wire/message.h"

struct streams_handlers {
	loop_fn *recorded;
	loop_fn *flushed; /* streams_are_flushed() may have become true */
};

struct streams {
	struct loop *loop;
	const struct streams_handlers *handlers;
	void *context;
	struct recorder recorder;
	int64_t started_ms;

	/* On pipes. */
	struct pump out, err;

	/* On a pty. */
	struct watch terminal;
	struct outlet typed;
	struct viewer *viewers;
	struct timer stall;
	bool ended;
};

#define STREAMS_INIT                                                                               \
	{                                                                                          \
		.recorder = {.file = -1, .index = -1 }                                             \
	}

/* A size from a message's "columns" and "rows", made sensible. */
struct window window_from_json(json_object *body);

int streams_open(struct streams *streams, struct loop *loop, int dir,
		 const struct streams_handlers *handlers, void *context, struct error *err);

/* Each takes the descriptors of MSG_LAUNCH. The first fills `stdio`, for the caller to own. */
int streams_use_pipes(struct streams *streams, struct message *launch, int stdio[3],
		      struct error *err);
void streams_use_terminal(struct streams *streams, int master, struct message *launch);

/* Takes the descriptors of MSG_ATTACH. The viewer leaves by closing its pipes. */
int streams_attach(struct streams *streams, struct message *attach, struct error *err);
void streams_resize(struct streams *streams, struct window window);

/* For when no process is left: records the rest, and passes it on. */
void streams_drain(struct streams *streams);
bool streams_are_flushed(const struct streams *streams);

void streams_close(struct streams *streams);
