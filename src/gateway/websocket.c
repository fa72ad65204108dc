#include "websocket.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "answer.h"
#include "paddock/base/units.h"

#define PIECE_BYTES ((size_t)16384)
#define HEAD_MAX_BYTES (100 * KIB)
#define WOULD_WAIT (-1)

/* One end. It has a session, a handle or neither. */
struct side {
	int socket;
	gnutls_session_t session;
	CURL *curl;
	struct buf unsent;
};

/* Each returns how much it has moved, WOULD_WAIT, or 0 at the end. */
static ssize_t move(const struct side *side, bool sends, char *bytes, size_t length)
{
	if (side->curl) {
		size_t moved = 0;
		CURLcode result = sends ? curl_easy_send(side->curl, bytes, length, &moved) :
					  curl_easy_recv(side->curl, bytes, length, &moved);

		return result == CURLE_AGAIN ? WOULD_WAIT : (ssize_t)moved;
	}
	if (side->session) {
		ssize_t moved = sends ? gnutls_record_send(side->session, bytes, length) :
					gnutls_record_recv(side->session, bytes, length);

		return moved < 0 && !gnutls_error_is_fatal((int)moved) ? WOULD_WAIT : MAX(moved, 0);
	}

	ssize_t moved = sends ? write(side->socket, bytes, length) :
				read(side->socket, bytes, length);
	return moved < 0 && errno == EAGAIN ? WOULD_WAIT : MAX(moved, 0);
}

static ssize_t receive(const struct side *from, struct buf *into)
{
	ssize_t got = move(from, false, buf_reserve(into, PIECE_BYTES), PIECE_BYTES);

	buf_commit(into, (size_t)MAX(got, 0));
	return got;
}

/* Nothing is read while the last piece waits, so TLS is always handed the same bytes again. */
static ssize_t pass(const struct side *from, struct side *to)
{
	if (to->unsent.length == 0)
		return receive(from, &to->unsent);

	ssize_t sent = move(to, true, to->unsent.data, to->unsent.length);
	buf_consume(&to->unsent, (size_t)MAX(sent, 0));
	return sent;
}

static struct pollfd wanted_of(const struct side *side, const struct side *other)
{
	short events = (short)((side->unsent.length > 0 ? POLLOUT : 0) |
			       (other->unsent.length > 0 ? 0 : POLLIN));

	return (struct pollfd){ events ? side->socket : -1, .events = events };
}

/* Leaves all that it has read for the run. Returns the length of the head, or 0. */
static size_t await_head(const struct side *server, struct side *run)
{
	const char *end;

	while (!(end = memmem(buf_text(&run->unsent), run->unsent.length, "\r\n\r\n", 4))) {
		struct pollfd sides[] = { { server->socket, .events = POLLIN },
					  { run->socket, .events = POLLRDHUP } };
		ssize_t got = receive(server, &run->unsent);

		if (got == 0 || run->unsent.length > HEAD_MAX_BYTES ||
		    (got == WOULD_WAIT && (poll(sides, 2, -1) < 0 || sides[1].revents)))
			return 0;
	}
	return (size_t)(end - run->unsent.data) + 4;
}

static void pass_refusal(struct side *run, size_t head_length)
{
	static const struct redactor none;
	SCOPED(answer_clear) struct answer answer = { &none, .is_verbatim = true };
	const char *head = buf_text(&run->unsent);

	for (size_t at = 0, length; at < head_length; at += length) {
		length = strcspn(head + at, "\n") + 1;
		answer_add_line(&answer, head + at, length);
	}
	buf_truncate(&run->unsent, 0);
	buf_printf(&run->unsent, "HTTP/1.1 %u No WebSocket\r\n",
		   answer.has_head ? answer.status : 502);
	for (size_t i = 0; i < answer.names.count; i++)
		buf_printf(&run->unsent, "%s: %s\r\n", answer.names.items[i],
			   answer.values.items[i]);
	buf_puts(&run->unsent, "Content-Length: 0\r\nConnection: close\r\n\r\n");
	while (run->unsent.length > 0 && pass(NULL, run) != 0)
		poll(&(struct pollfd){ run->socket, .events = POLLOUT }, 1, -1);
}

static void pass_both_ways(struct side *run, struct side *server)
{
	for (ssize_t down, up; (down = pass(server, run)) != 0 && (up = pass(run, server)) != 0;) {
		struct pollfd sides[] = { wanted_of(run, server), wanted_of(server, run) };

		if (down == WOULD_WAIT && up == WOULD_WAIT && poll(sides, 2, -1) < 0)
			return;
	}
}

void websocket_carry(int run, gnutls_session_t session, CURL *server)
{
	struct side ours = { run, .session = session }, theirs = { .curl = server };

	curl_easy_getinfo(server, CURLINFO_ACTIVESOCKET, &theirs.socket);

	size_t head_length = await_head(&theirs, &ours);
	if (head_length > 0 && str_after(buf_text(&ours.unsent), "HTTP/1.1 101"))
		pass_both_ways(&ours, &theirs);
	else
		pass_refusal(&ours, head_length);
	buf_free(&ours.unsent);
	buf_free(&theirs.unsent);
}
