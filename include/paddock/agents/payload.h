/* Inside a run: from what an agent hands its hook to what the keeper is told. */
#pragma once

#include "paddock/agents/dialect.h"

#define PAYLOAD_MAX_BYTES ((size_t)16 << 20)

/* Adds the fields of a MSG_HOOK. It fails for a call that could not be judged soundly. */
int payload_read(const struct dialect *dialect, json_object *payload, enum moment moment,
		 json_object *message, struct error *err);
