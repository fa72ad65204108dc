/* Which exec of a run comes of which, as its journal tells. All zeros knows of none. */
#pragma once

#include "paddock/base/json.h"

/* The run's own command has depth 0, and the commands that it starts, 1. */
struct member {
	int32_t pid;
	int32_t head;	     /* the serial of its ancestor of depth 1; or 0 */
	int32_t descendants; /* of a head */
	uint16_t depth;
	bool is_unfolded; /* of a head */
};

struct family {
	struct member *members; /* by the serials of their requests */
	size_t count;
};

/* The number in an event's toolCallId; 0 if it has none. */
int32_t event_serial(json_object *event);

/* Learns from an event; once is as good as often. Returns the exec that it is about, or NULL. */
const struct member *family_meet(struct family *family, json_object *event);

/* NULL if there is none. */
struct member *family_find(const struct family *family, int32_t serial);
void family_free(struct family *family);
