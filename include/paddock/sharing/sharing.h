/* Gives a live run paths of the host's, and takes them back: on a person's order, or on a yes to
 * the run's own request. */
#pragma once

#include "paddock/workspace/secrecy.h"

struct sharing;

extern const struct part_type sharing_part;

/* All is borrowed. */
struct sharing_needs {
	struct guards *guards;
	struct secrecy *secrecy;
	struct git_placeholders *placeholders;
};

/* `layout` is the one that the run starts with. */
struct sharing *sharing_open(const struct part_context *with, struct sharing_needs needs,
			     const struct layout *layout);

/* Each takes over the socket: that of a client's MSG_SHARE, and that of the run's MSG_ASK_READ. */
void sharing_take_order(struct sharing *sharing, int socket, json_object *body);
void sharing_take_request(struct sharing *sharing, int socket, json_object *body);
