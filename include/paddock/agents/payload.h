/*
 * The hook's side, inside a run: reads what an agent hands its hook into a message for the keeper,
 * and words the answers as that agent expects them.
 */
#pragma once

#include "paddock/profiles/adapter.h"

#define PAYLOAD_MAX_BYTES ((size_t)16 << 20)

extern const char *const moment_names[MOMENT_COUNT];

/* That of the built-in agent with that name, or NULL. */
const struct hook_format *hook_format_find(const char *name, struct error *err);

/* The moment that a payload reports, or -1. */
int payload_moment(json_object *payload);

/* Appends the answer to a call: a denial if there is a `reason`. The payload may be NULL. */
void hook_write_answer(const struct hook_format *format, json_object *payload, const char *reason,
		       struct buf *out);

/* Appends the answer to a report by which an agent's model is told something. All take the same. */
void hook_write_news(const struct hook_format *format, json_object *payload, const char *news,
		     struct buf *out);

/* Adds the fields of a MSG_HOOK. It fails for a call that could not be judged soundly. */
int payload_read(const struct hook_format *format, json_object *payload, enum moment moment,
		 json_object *message, struct error *err);
