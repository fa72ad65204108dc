#include "interceptor.h"
#include "diag.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/net/listen.h"

#define HANDSHAKE_PATIENCE_MS 1000

#define LINES_MAX 256

/* What a run has in the place of a UDP socket: one of a pair. */
struct dns_line {
	struct interceptor *interceptor;
	struct watch watch;
	ino_t runs_end;
	struct dns_line *next;
};

static struct dns_line *find_line(const struct interceptor *interceptor, ino_t runs_end)
{
	list_each(line, interceptor->lines)
		if (line->runs_end == runs_end)
			return line;
	return NULL;
}

bool interceptor_has_line(const struct interceptor *interceptor, ino_t line)
{
	return find_line(interceptor, line) != NULL;
}

static void send_answer(const struct interceptor *interceptor, const struct dns_query *query,
			const struct buf *answer)
{
	const struct dns_line *line = query->line ? find_line(interceptor, query->line) : NULL;

	if (answer->length > 0 && line)
		send(line->watch.fd, answer->data, answer->length, MSG_DONTWAIT | MSG_NOSIGNAL);
	else if (answer->length > 0 && !query->line)
		sendto(interceptor->dns.fd, answer->data, answer->length, 0, &query->asker.any,
		       sizeof(query->asker.v4));
}

static void take_query(struct interceptor *interceptor, struct dns_query *query)
{
	scoped_buf struct buf answer = { 0 };
	char own_name[HOST_NAME_MAX + 1] = "";

	gethostname(own_name, sizeof(own_name));
	if (dns_read_lookup(query->packet, query->length, &query->lookup))
		interceptor->asked(interceptor->context, query);
	else
		dns_answer(&interceptor->names, own_name, query->packet, query->length, &answer);
	send_answer(interceptor, query, &answer);
}

static void on_query(void *context)
{
	struct interceptor *interceptor = context;
	struct dns_query query = { 0 };
	socklen_t size = sizeof(query.asker);
	ssize_t length = recvfrom(interceptor->dns.fd, query.packet, sizeof(query.packet), 0,
				  &query.asker.any, &size);

	query.length = (size_t)MAX(length, 0);
	take_query(interceptor, &query);
}

static void close_line(struct dns_line *line)
{
	list_remove(&line->interceptor->lines, line);
	line->interceptor->line_count--;
	watch_close(&line->watch);
	free(line);
}

static void on_line(void *context)
{
	struct dns_line *line = context;
	struct dns_query query = { .line = line->runs_end };
	ssize_t length = recv(line->watch.fd, query.packet, sizeof(query.packet), MSG_DONTWAIT);

	query.length = (size_t)MAX(length, 0);
	if (length > 0)
		take_query(line->interceptor, &query);
	else if (length == 0 || errno != EAGAIN)
		close_line(line);
}

int interceptor_open_line(struct interceptor *interceptor, bool is_nonblocking)
{
	struct stat info;
	int ends[2];

	errno = interceptor->is_open ? ENOBUFS : ENETUNREACH;
	if (!interceptor->is_open || interceptor->line_count == LINES_MAX ||
	    socketpair(AF_UNIX,
		       SOCK_SEQPACKET | SOCK_CLOEXEC | (is_nonblocking ? SOCK_NONBLOCK : 0), 0,
		       ends) < 0)
		return -1;
	fstat(ends[1], &info);
	interceptor->lines = NEW(struct dns_line, interceptor, .runs_end = info.st_ino,
				 .next = interceptor->lines);
	interceptor->line_count++;
	watch_input(&interceptor->lines->watch, interceptor->loop, ends[0], on_line,
		    interceptor->lines);
	return ends[1];
}

int interceptor_open_on_host(struct interceptor *interceptor, struct loop *loop,
			     dns_query_fn *asked, void *context, struct error *err)
{
	int port = 0, listener = listen_on_loopback(&port);

	if (listener < 0)
		return error_errno(err, "cannot listen on the loopback for the run's connections");
	*interceptor = (struct interceptor){ true,
					     loop,
					     .listener = listener,
					     address_of_v4(INADDR_LOOPBACK),
					     port,
					     .inner_diag = -1,
					     .outer_diag = -1,
					     .asked = asked,
					     .context = context };
	return 0;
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
	*interceptor = (struct interceptor){ true,
					     loop,
					     .listener = fd_take(&sockets[NET_SOCKET_LISTENER]),
					     address_of_v4(OWN_ADDRESS),
					     INTERCEPT_PORT,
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

static int connect_without_waiting(int socket, const union socket_address *target)
{
	int flags = fcntl(socket, F_GETFL);
	int result = fcntl(socket, F_SETFL, flags | O_NONBLOCK) < 0 ?
			     -1 :
			     connect(socket, &target->any, sizeof(*target));

	fcntl(socket, F_SETFL, flags);
	return result;
}

/*
 * The run shares the socket's flags, and could make connect() wait. A Fast Open send of nothing is
 * the one way to connect that takes MSG_DONTWAIT, though a host's own network may have it off.
 */
static int redirect(const struct interceptor *interceptor, int socket, union socket_address *name)
{
	if (getsockname(socket, &name->any, &(socklen_t){ sizeof(*name) }) < 0)
		return -1;
	if (name->any.sa_family == AF_INET6)
		setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));

	union socket_address target = address_to_socket(&interceptor->address, interceptor->port,
							name->any.sa_family);
	if (sendto(socket, "", 0, MSG_FASTOPEN | MSG_DONTWAIT | MSG_NOSIGNAL, &target.any,
		   sizeof(target)) < 0 &&
	    (errno != EOPNOTSUPP || connect_without_waiting(socket, &target) < 0) &&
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
	if (redirect(interceptor, socket, &name) < 0)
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
	interceptor->is_open = false;
	watch_close(&interceptor->dns);
	list_each_safe(line, interceptor->lines)
		close_line(line);
	fd_close(&interceptor->listener);
	fd_close(&interceptor->inner_diag);
	fd_close(&interceptor->outer_diag);
	names_free(&interceptor->names);
}
