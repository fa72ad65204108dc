/* Says no to a client in its own protocol. Nothing here does any I/O. */
#pragma once

#include "paddock/base/buf.h"

struct rebuff {
	const char *text;
	bool is_denial; /* and not a failure to connect */
	int port;
};

enum dialect_result {
	DIALECT_WAITS,	/* it will say more; what it said so far stands */
	DIALECT_TURNS,	/* it has been answered, and will now say something new */
	DIALECT_TOLD,	/* the answer carries the text */
	DIALECT_UNTOLD, /* there is no answer in which a person would see it */
};

/* `heard` is what the client has sent, which may be nothing. */
enum dialect_result dialect_answer(const struct rebuff *rebuff, const struct buf *heard,
				   struct buf *answer);
