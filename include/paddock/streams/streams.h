/* A run's input and output: recorded, and carried to and from whoever is there. */
#pragma once

#include "paddock/base/pump.h"
#include "paddock/model/part.h"
#include "paddock/store/recording.h"
#include "paddock/wire/message.h"

struct streams;

extern const struct part_type streams_part;

/* `stop_typed` is called when somebody has typed Ctrl-Z. */
struct streams *streams_open(const struct part_context *with, loop_fn *stop_typed, void *context,
			     struct error *err);

/* Takes the descriptors of MSG_LAUNCH. Fills `stdio` with the command's, for the caller to own. */
int streams_use_pipes(struct streams *streams, struct message *launch, int stdio[3],
		      struct error *err);

/* Takes over `master`, and the descriptors of MSG_LAUNCH. */
void streams_use_terminal(struct streams *streams, int master, struct message *launch);

/* Takes the descriptors of MSG_ATTACH. The viewer leaves by closing its pipes. */
int streams_attach(struct streams *streams, struct message *attach, struct error *err);
void streams_resize(struct streams *streams, struct window window);

/* Whether a person is at the terminal. If so, all that was printed has now been passed on. */
bool streams_catch_up_person(struct streams *streams);

bool streams_have_person(const struct streams *streams);

/* For whoever follows what an agent shows, and types at it. */
struct streams_listener {
	void (*read)(void *context, json_object *reading); /* as screen_reading_fields has it */
	void (*printed)(void *context);

	/* A person has typed; or, with no keys, has attached or resized the window. */
	void (*touched)(void *context, const char *keys, size_t length);
};

/* `signs` are a profile's "screen", or NULL. */
void streams_listen(struct streams *streams, json_object *signs,
		    const struct streams_listener *listener, void *context);

/* Whether the listener has had a reading of all that has been printed. */
bool streams_screen_is_current(const struct streams *streams);

/* Whether the terminal hands on what is typed only a line at a time. */
bool streams_take_lines(const struct streams *streams);
void streams_type(struct streams *streams, const char *keys, size_t length);

/* Records bytes that come from elsewhere, and have been masked. */
void streams_keep(struct streams *streams, enum stream stream, const char *bytes, size_t length);

/* Another way into the command's stderr, which does not block. The caller owns it; or -1. */
int streams_open_errors(const struct streams *streams);

/* Borrowed: the files that the output has named for the outbox. The caller may add to them. */
struct strv *streams_artifacts(struct streams *streams);

/* After the end: whether every reader has had all. part_done() is called when that may change. */
bool streams_are_flushed(const struct streams *streams);

/* Opens a pump from a new pipe, and takes over `to`. Returns the end for a command to write. */
int pump_from_pipe(struct pump *pump, struct loop *loop, int to, loop_fn *done, void *context,
		   struct error *err);
