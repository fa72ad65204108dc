/* A server's answer as the run may see it, with the keys masked. No I/O is done here. */
#pragma once

#include "paddock/base/redact.h"

/* All zeros but the first four is a new one. */
struct answer {
	const struct redactor *redactor;
	bool is_verbatim; /* no key went with the request, so it stays as the server packed it */
	bool is_unpacked; /* by libcurl, should the server pack it */
	bool withholds_cookies; /* a login was lent, and a cookie could do in its place */

	/* These hold once `has_head` does. They leave out what frames the body. */
	bool has_head;
	unsigned status;
	struct strv names, values;
	bool is_packed; /* so its length is not the one that the server gives */
	bool is_last;	/* the server takes no more requests on this connection */

	struct buf body; /* what has come, until someone consumes it */

	struct strv lines;
	size_t head_bytes;
	struct redaction masking;
};

/* Passes over interim answers and trailers. Returns false if the head is too long. */
bool answer_add_line(struct answer *answer, const char *bytes, size_t length);

/* An end that may be the start of a key is held back until more comes, or the body ends. */
void answer_add_body(struct answer *answer, const char *bytes, size_t length);
void answer_end_body(struct answer *answer);

/* Leaves a new one. */
void answer_clear(struct answer *answer);
