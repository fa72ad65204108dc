/*
 * The keeper's sockets inside a run's network namespace: one that answers DNS, and one to which
 * outward connections are turned. All zeros is a closed door. It is opened on first use, which
 * keeps it out of a launch.
 */
#pragma once

#include "paddock/net/names.h"
#include "paddock/wire/chore.h"

/* The descriptors of a run's namespaces, borrowed. */
struct inside {
	int users, network;
};

struct door {
	struct watch dns;
	int listener;
	int inner_diag, outer_diag; /* for asking the kernel who listens where */
	bool has_diag;
	struct names names;
};

int door_open(struct door *door, struct loop *loop, struct inside inside, struct error *err);

static inline bool door_is_open(const struct door *door)
{
	return watch_is_open(&door->dns);
}

/* Connects a socket of the run's to the door. Returns the other end, or -1 with errno set. */
int door_catch(const struct door *door, int socket);

enum listening { LISTENS_INSIDE, LISTENS_ON_HOST, LISTENS_NOWHERE, LISTENS_UNKNOWN };

/* Who would take a connection to a loopback address. Nobody is connected to, to find out. */
enum listening door_who_listens(const struct door *door, const struct address *address, int port);

void door_close(struct door *door);

/* Makes this process, which must be a chore's, part of the run's network. */
int inside_enter(struct inside inside, struct error *err);
