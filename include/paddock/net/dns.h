/* Answers a run's DNS queries with stand-in addresses, and never asks anybody else. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/net/names.h"

/* Appends the answer to one packet; nothing if it is no query. `own_name` leads to loopback. */
void dns_answer(struct names *names, const char *own_name, const uint8_t *query, size_t length,
		struct buf *answer);
