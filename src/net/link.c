#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "paddock/base/fd.h"

#define CHUNK_BYTES ((size_t)128 * 1024)
#define PIPE_BYTES (1 << 20)

/* All of a user's pipes share a quota, of 64 MiB by default. */
#define PIPES_MAX 4
#define PIPE_KEPT_MS 200

/* Less than these is taken for the housekeeping of TLS or HTTP/2. */
#define QUESTION_LEAST_BYTES 200
#define ANSWER_LEAST_BYTES 100

void socket_abort(int socket)
{
	setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		   sizeof(struct linger));
}

static void note_sent(struct link_end *from, ssize_t sent, size_t offered)
{
	/* A side that takes no more may still have last words, which go the other way. */
	from->has_ended = sent < 0 && errno != EAGAIN;
	from->is_stalled = sent < (ssize_t)offered && !from->has_ended;
	if (sent > 0 && from == &from->link->ends[SIDE_RUN])
		from->link->unanswered += sent;
	else if (sent >= ANSWER_LEAST_BYTES)
		from->link->unanswered = 0;
	from->carried += MAX(sent, 0);
}

static int pipe_count;

static void close_pipe(struct link_end *end)
{
	for (size_t i = 0; end->is_bulk && i < 2; i++)
		fd_close(&end->pipe[i]);
	pipe_count -= end->is_bulk;
	end->is_bulk = false;
}

/* While bytes come in bulk they go through a pipe, which passes their pages on without a copy. */
static void open_pipe(struct link_end *end)
{
	if (pipe_count == PIPES_MAX || pipe2(end->pipe, O_CLOEXEC | O_NONBLOCK) < 0)
		return;
	end->is_bulk = true;
	pipe_count++;
	if (fcntl(end->pipe[0], F_SETPIPE_SZ, PIPE_BYTES) < 0)
		close_pipe(end);
	else
		timer_hasten(&end->link->giving_up_pipes, PIPE_KEPT_MS);
}

static void give_up_pipes(void *context)
{
	struct link *link = context;

	for (struct link_end *end = link->ends; end < link->ends + SIDE_COUNT; end++)
		if (end->piped > 0)
			timer_start(&link->giving_up_pipes, PIPE_KEPT_MS);
		else
			close_pipe(end);
}

/* It gets nothing at the end, or at urgent data. */
static ssize_t fill_pipe(struct link_end *from)
{
	ssize_t got = splice(from->watch.fd, NULL, from->pipe[1], NULL, PIPE_BYTES,
			     SPLICE_F_NONBLOCK);

	from->piped = (size_t)MAX(got, 0);
	return got;
}

static void empty_pipe(struct link_end *from, const struct link_end *to)
{
	ssize_t sent = splice(from->pipe[0], NULL, to->watch.fd, NULL, from->piped,
			      SPLICE_F_NONBLOCK);

	note_sent(from, sent, from->piped);
	from->piped -= (size_t)MAX(sent, 0);
}

/* Bytes stay in the socket or the pipe until the other side takes them. Says if `from` is sound. */
static bool carry(struct link_end *from, const struct link_end *to)
{
	static char chunk[CHUNK_BYTES];
	ssize_t got = from->piped > 0 || !from->is_bulk ? 0 : fill_pipe(from);

	from->is_stalled = false;
	if (got < 0 && errno != EAGAIN)
		return false;
	if (from->piped > 0) {
		empty_pipe(from, to);
		return true;
	}
	close_pipe(from);
	got = recv(from->watch.fd, chunk, sizeof(chunk), MSG_PEEK | MSG_DONTWAIT);
	if (got < 0)
		return errno == EAGAIN;
	if (got == 0) {
		from->has_ended = true;
		shutdown(to->watch.fd, SHUT_WR);
		return true;
	}

	ssize_t sent = send(to->watch.fd, chunk, (size_t)got, MSG_DONTWAIT | MSG_NOSIGNAL);
	note_sent(from, sent, (size_t)got);
	if (sent > 0)
		recv(from->watch.fd, chunk, (size_t)sent, MSG_TRUNC | MSG_DONTWAIT);
	if (sent == CHUNK_BYTES)
		open_pipe(from);
	return true;
}

static struct link_end *other_end(const struct link_end *end)
{
	return &end->link->ends[end == end->link->ends];
}

static void settle(struct link *link, bool is_sound)
{
	if (is_sound && !(link->ends[SIDE_RUN].has_ended &&
			  (link->ends[SIDE_WORLD].has_ended || link->is_winding_up))) {
		for (struct link_end *end = link->ends; end < link->ends + SIDE_COUNT; end++)
			watch_want(&end->watch,
				   (end->has_ended || end->is_stalled ? 0 : EPOLLIN) |
					   (other_end(end)->is_stalled ? EPOLLOUT : 0));
		return;
	}
	for (size_t side = 0; !is_sound && side < SIDE_COUNT; side++)
		socket_abort(link->ends[side].watch.fd);
	link_close(link);
	link->done(link->context);
}

static void on_ready(void *context)
{
	struct link_end *end = context, *other = other_end(end);

	settle(end->link, (end->has_ended || end->is_stalled || carry(end, other)) &&
				  (!other->is_stalled || carry(other, end)));
}

void link_open(struct link *link, struct loop *loop, int runs, int worlds, loop_fn *done,
	       void *context)
{
	const int sockets[SIDE_COUNT] = { [SIDE_RUN] = runs, [SIDE_WORLD] = worlds };

	*link = (struct link){ .done = done, .context = context };
	timer_init(&link->giving_up_pipes, loop, give_up_pipes, link);
	/* Nothing is lost on that way, and a default such as BBR would pace it with timers. */
	setsockopt(runs, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		link->ends[side].link = link;
		fd_set_nonblocking(sockets[side]);
		setsockopt(sockets[side], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
		setsockopt(sockets[side], SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
		watch_open(&link->ends[side].watch, loop, sockets[side], on_ready,
			   &link->ends[side]);
	}
	settle(link, true);
}

bool link_awaits_answer(const struct link *link)
{
	return link->unanswered >= QUESTION_LEAST_BYTES && !link->ends[SIDE_WORLD].has_ended;
}

void link_wind_up(struct link *link)
{
	link->is_winding_up = true;
	settle(link, true);
}

void link_close(struct link *link)
{
	timer_stop(&link->giving_up_pipes);
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		watch_close(&link->ends[side].watch);
		close_pipe(&link->ends[side]);
	}
}
