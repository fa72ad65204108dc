/* On the near side: one machine's link, and a call to answers.c over it. */
#pragma once

#include "paddock/client/client.h"
#include "paddock/machines/machine.h"

/* A call that is repeated on a timer, and so is never waited for. */
struct standing_call {
	int socket; /* or -1 */
	char run[RUN_ID_SIZE];
	json_object *result; /* the last for that run; or NULL */
};

/* The data of a machine's client. */
struct far {
	struct machine machine;
	const struct client *here;
	int control, mirror;
	char *mirror_path;
	bool is_lasting;
	struct standing_call processes, outbox;
	json_object *ports; /* by a port there: the one here that leads to it */
};

static inline struct far *far_of(const struct client *client)
{
	return client->data;
}

/* Its owner sets the first ones, of which any but `asked` may be zeros. */
struct far_call {
	json_object *asked; /* is taken over */
	const struct buf *sent;
	struct progress progress;
	int (*news)(void *context, json_object *news,
		    const struct buf *bytes); /* below 0 ends the call */
	void *context;
	int patience_ms;
	int *input; /* the end of a pipe, which is taken over; or NULL */

	json_object *result; /* whatever the outcome; or NULL */
	struct buf received;
};

#define scoped_far_call SCOPED(far_call_free)

/* `run` may be NULL. */
json_object *far_ask(const char *name, const struct run *run) ALLOCATES;

/* Returns what the operation has. */
int far_call(const struct far *far, struct far_call *call, struct error *err);

/* Takes in any answer to the last such call, and makes this one if none is under way. Returns the
 * latest result, borrowed. */
json_object *far_call_again(const struct far *far, struct standing_call *standing,
			    const struct run *run, json_object *asked);

void far_call_free(struct far_call *call);
