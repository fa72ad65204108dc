/*
 * A run's network. Each connection across the wall is a request: out to the world, out through a
 * gateway that adds a key, or in through a published port.
 */
#pragma once

#include "paddock/model/part.h"
#include "paddock/net/reports.h"
#include "paddock/sandbox/interior.h"
#include "paddock/sandbox/namespaces.h"

struct network;

extern const struct part_type network_part;

struct network *network_open(const struct part_context *with,
			     const struct network_handlers *handlers, void *context);

/*
 * Gives the run stand-ins for its credentials, and the URLs at which gateways exchange them for the
 * keys. `headers` are lines of the user's own, which go wherever the agent's keys go. A run whose
 * requests may be judged also gets its authority.
 */
int network_prepare(struct network *network, const struct strv *headers, struct interior *interior,
		    struct error *err);

/* The hash of its authority's public key, in base64, borrowed; or NULL if it has none. */
const char *network_authority_pin(const struct network *network);

/* Takes over the sockets that init has made in the run's network, if it has made any. */
int network_intercept(struct network *network, int sockets[NET_SOCKET_COUNT], struct error *err);

/* These are for a run with no network of its own. A `socket` may be an O_PATH descriptor of one. */

/* What it gets for a UDP socket, on which only DNS is answered. The caller owns it. Sets errno. */
int network_open_dns_line(struct network *network, bool is_nonblocking);
bool network_is_dns_line(const struct network *network, int socket);

/* A listener that is noted is the run's own, and it may connect there unasked. */
void network_note_listener(struct network *network, int socket);
bool network_has_own_listener(const struct network *network, int port);
bool network_has_abstract_listener(const struct network *network, const char *name, size_t length);

/* A connect() that the gate holds. */
struct connect_call {
	pid_t pid;
	int process; /* a pidfd */
	int socket;  /* the caller's own */
	struct address address;
	int port;
};

#define CONNECT_STAYS_INSIDE (-1)

/* Returns that, or 0 or the errno for the call. It may take the pidfd. */
int network_connect(struct network *network, struct connect_call *call);

/* `text` is [HOSTPORT:]PORT. */
int network_publish(struct network *network, const char *text, struct publication *made,
		    struct error *err);
void network_unpublish(struct network *network, struct publication publication);

/* When a published port last had a visitor; 0 if it has had none. */
int64_t network_visited_ms(const struct network *network, struct publication publication);

struct network_load network_load(const struct network *network);

/* The most that any open connection has sent. */
int64_t network_most_sent(const struct network *network);

/* The open connections, as the dashboard lists them. The caller owns the result. */
json_object *network_to_json(const struct network *network);
