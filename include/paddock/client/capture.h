/* A stream kept in memory, within a bound: its start and its end. All zeros is an empty one. */
#pragma once

#include "paddock/base/buf.h"

struct capture {
	struct buf head, tail;
	int64_t total;
};

#define scoped_capture SCOPED(capture_free)

void capture_add(struct capture *capture, const char *bytes, size_t length);

/* Appends what was kept, with a line that marks any gap. Says whether there was one. */
bool capture_text(const struct capture *capture, struct buf *out);

void capture_free(struct capture *capture);
