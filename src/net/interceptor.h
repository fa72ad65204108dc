/*
 * The keeper's sockets inside a run's network namespace: one that answers DNS, and one to which
 * outward connections are turned. All zeros is a closed interceptor.
 */
#pragma once

#include "dns.h"
#include "paddock/base/loop.h"
#include "paddock/sandbox/namespaces.h"

#define DNS_QUERY_BYTES 512

/* A query that only the real DNS can answer. */
struct dns_query {
	struct lookup lookup;
	uint8_t packet[DNS_QUERY_BYTES];
	size_t length;
	union socket_address asker;
	ino_t line; /* that it has come on, in the place of `asker`; or 0 */
};

typedef void dns_query_fn(void *context, const struct dns_query *query);

struct interceptor {
	bool is_open;
	struct loop *loop;
	struct watch dns;
	struct dns_line *lines;
	size_t line_count;
	int listener;
	struct address address; /* of that */
	int port;
	int inner_diag, outer_diag; /* for asking the kernel who listens where */
	bool has_diag, has_tried_diag;
	struct names names;
	dns_query_fn *asked;
	void *context;
};

/* Takes over the sockets. `asked` gets the queries that only the real DNS can answer. */
void interceptor_open(struct interceptor *interceptor, struct loop *loop,
		      int sockets[NET_SOCKET_COUNT], dns_query_fn *asked, void *context);

/* For a run with no network of its own: it listens on the host's loopback, and answers on lines. */
int interceptor_open_on_host(struct interceptor *interceptor, struct loop *loop,
			     dns_query_fn *asked, void *context, struct error *err);

/* Returns the run's end of a new line, for the caller to own; or -1 with errno set. */
int interceptor_open_line(struct interceptor *interceptor, bool is_nonblocking);

/* By the inode of the run's end. */
bool interceptor_has_line(const struct interceptor *interceptor, ino_t line);

/* With no `found`, the real DNS's answer, it says that the look-up has failed. */
void interceptor_answer(const struct interceptor *interceptor, const struct dns_query *query,
			const struct buf *found);

static inline bool interceptor_is_open(const struct interceptor *interceptor)
{
	return interceptor->is_open;
}

/* Connects a run's socket to the interceptor. Returns the other end, or -1 with errno set. */
int interceptor_catch(const struct interceptor *interceptor, int socket);

enum listening { LISTENS_INSIDE, LISTENS_ON_HOST, LISTENS_NOWHERE, LISTENS_UNKNOWN };

/* Who would take a connection to a loopback address. Nobody is connected to, to find out. */
enum listening interceptor_who_listens(struct interceptor *interceptor,
				       const struct address *address, int port);

void interceptor_close(struct interceptor *interceptor);
