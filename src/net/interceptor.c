#include "interceptor.h"
#include "diag.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"

#define HANDSHAKE_PATIENCE_MS 1000

static void send_answer(const struct interceptor *interceptor, const struct dns_query *query,
			const struct buf *answer)
{
	if (answer->length > 0)
		sendto(interceptor->dns.fd, answer->data, answer->length, 0, &query->asker.any,
		       sizeof(query->asker.v4));
}

static void on_query(void *context)
{
	struct interceptor *interceptor = context;
	scoped_buf struct buf answer = { 0 };
	char own_name[HOST_NAME_MAX + 1] = "";
	struct dns_query query;
	socklen_t room = sizeof(query.asker);
	ssize_t length = recvfrom(interceptor->dns.fd, query.packet, sizeof(query.packet), 0,
				  &query.asker.any, &room);

	query.length = (size_t)MAX(length, 0);
	gethostname(own_name, sizeof(own_name));
	if (dns_read_lookup(query.packet, query.length, &query.lookup))
		interceptor->asked(interceptor->context, &query);
	else
		dns_answer(&interceptor->names, own_name, query.packet, query.length, &answer);
	send_answer(interceptor, &query, &answer);
}

void interceptor_answer(const struct interceptor *interceptor, const struct dns_query *query,
			const struct buf *found)
{
	scoped_buf struct buf answer = { 0 };

	dns_pass_on(query->packet, query->length, found, &answer);
	send_answer(interceptor, query, &answer);
}

void interceptor_open(struct interceptor *interceptor, struct loop *loop,
		      int sockets[NET_SOCKET_COUNT], dns_query_fn *asked, void *context)
{
	*interceptor = (struct interceptor){ .listener = fd_take(&sockets[NET_SOCKET_LISTENER]),
					     .inner_diag = fd_take(&sockets[NET_SOCKET_DIAG]),
					     .outer_diag = -1,
					     .asked = asked,
					     .context = context };
	watch_input(&interceptor->dns, loop, fd_take(&sockets[NET_SOCKET_DNS]), on_query,
		    interceptor);
}

/* Accepts until it finds the peer `wanted`, and turns all others away. */
static int accept_from(const struct interceptor *interceptor, const union socket_address *wanted)
{
	struct address wanted_address, address;
	int wanted_port = 0, port;

	address_from_socket(wanted, &wanted_address, &wanted_port);
	for (int i = 0; i <= INTERCEPT_BACKLOG; i++) {
		union socket_address peer;
		scoped_fd int accepted = accept4(interceptor->listener, &peer.any,
						 &(socklen_t){ sizeof(peer) },
						 SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (accepted < 0)
			break;
		if (address_from_socket(&peer, &address, &port) && port == wanted_port &&
		    memcmp(&address, &wanted_address, sizeof(address)) == 0)
			return fd_take(&accepted);
	}
	return -1;
}

/*
 * The run shares the socket's flags, and could make connect() wait. A Fast Open send of nothing is
 * the one way to connect that takes MSG_DONTWAIT.
 */
static int redirect(int socket, union socket_address *name)
{
	struct address own = address_of_v4(OWN_ADDRESS);

	if (getsockname(socket, &name->any, &(socklen_t){ sizeof(*name) }) < 0)
		return -1;
	if (name->any.sa_family == AF_INET6)
		setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));

	union socket_address target = address_to_socket(&own, INTERCEPT_PORT, name->any.sa_family);
	if (sendto(socket, "", 0, MSG_FASTOPEN | MSG_DONTWAIT | MSG_NOSIGNAL, &target.any,
		   sizeof(target)) < 0 &&
	    errno != EINPROGRESS)
		return -1;
	return getsockname(socket, &name->any, &(socklen_t){ sizeof(*name) });
}

int interceptor_catch(const struct interceptor *interceptor, int socket)
{
	int64_t deadline_ms = clock_awake_ms() + HANDSHAKE_PATIENCE_MS;
	struct pollfd arrival = { interceptor->listener, .events = POLLIN };
	union socket_address name = { 0 };

	accept_from(interceptor, &name);
	if (redirect(socket, &name) < 0)
		return -1;
	/* On loopback the handshake is as good as always over already. */
	for (int64_t left_ms; (left_ms = deadline_ms - clock_awake_ms()) > 0 &&
			      poll(&arrival, 1, (int)left_ms) > 0;) {
		int accepted = accept_from(interceptor, &name);

		if (accepted >= 0 || errno == EMFILE)
			return accepted;
	}
	errno = ETIMEDOUT;
	return -1;
}

/* Both families count as one, since a client that is given "localhost" tries each in turn. */
static bool has_local_listener(int diag, const struct address *address, int port)
{
	if (address_is_v4(address) && address_v4(address) > INADDR_LOOPBACK)
		return diag_has_listener(diag, *address, port);
	return diag_has_listener(diag, address_of_v4(INADDR_LOOPBACK), port) ||
	       diag_has_listener(diag, address_v6_loopback, port);
}

enum listening interceptor_who_listens(struct interceptor *interceptor,
				       const struct address *address, int port)
{
	if (!interceptor->has_tried_diag) {
		interceptor->outer_diag = diag_open();
		interceptor->has_tried_diag = interceptor->outer_diag >= 0;
		interceptor->has_diag = diag_has_listener(interceptor->inner_diag,
							  address_of_v4(OWN_ADDRESS),
							  INTERCEPT_PORT);
	}
	if (!interceptor->has_diag)
		return LISTENS_UNKNOWN;
	if (has_local_listener(interceptor->inner_diag, address, port))
		return LISTENS_INSIDE;
	return has_local_listener(interceptor->outer_diag, address, port) ? LISTENS_ON_HOST :
									    LISTENS_NOWHERE;
}

void interceptor_close(struct interceptor *interceptor)
{
	if (!interceptor_is_open(interceptor))
		return;
	watch_close(&interceptor->dns);
	fd_close(&interceptor->listener);
	fd_close(&interceptor->inner_diag);
	fd_close(&interceptor->outer_diag);
	names_free(&interceptor->names);
}
