/* Turns a connection away, saying why where its protocol has room. All zeros is a closed one. */
#pragma once

#include "paddock/base/loop.h"
#include "paddock/net/dialects.h"

struct refusal_handlers {
	/* The client is about to be turned away without the reason. */
	void (*untold)(void *context, const char *text);

	/* The refusal is closed, and may be freed. */
	loop_fn *done;
};

struct refusal {
	struct watch client;
	struct timer patience;
	struct rebuff rebuff;
	struct buf heard;
	bool is_answered;
	const struct refusal_handlers *handlers;
	void *context;
};

/* Takes over `socket`, and copies the text. No handler is called before it returns. */
void refusal_open(struct refusal *refusal, struct loop *loop, int socket, struct rebuff rebuff,
		  const struct refusal_handlers *handlers, void *context);
void refusal_close(struct refusal *refusal);
