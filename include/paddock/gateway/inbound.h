/* The run's side of the gateway: HTTP requests, one after another. Reading waits. */
#pragma once

#include <http_parser.h>

#include "paddock/base/buf.h"
#include "paddock/base/strv.h"

/* All zeros but `socket` is a new one. */
struct inbound {
	int socket;
	http_parser parser;
	struct buf unread;

	/* Of the present request. */
	struct buf target, field, body;
	struct strv names, values;
	bool in_value, has_head, is_whole;
	const char *method;
	int64_t length; /* of its body; -1 if that comes in chunks */
	bool may_persist;
};

/* Reads the head of the next request. Returns 0 if there is none, and -1 if it is not HTTP. */
int inbound_next(struct inbound *in, struct error *err);

/* Returns 0 at the body's end, and -1 if it is cut short. */
ssize_t inbound_read(struct inbound *in, char *bytes, size_t size);
void inbound_free(struct inbound *in);
