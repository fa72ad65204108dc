#include "paddock/net/refusal.h"

#include "paddock/base/units.h"
#include "paddock/net/link.h"

#include <errno.h>
#include <sys/socket.h>

#define PATIENCE_MS (2 * SECOND_MS)
#define READ_BYTES 65536

static void finish(struct refusal *refusal)
{
	if (!refusal->is_answered) {
		refusal->handlers->untold(refusal->context, refusal->rebuff.text);
		socket_abort(refusal->client.fd);
	}
	refusal_close(refusal);
	refusal->handlers->done(refusal->context);
}

static void on_impatience(void *context)
{
	finish(context);
}

/* Says whether the client is still worth listening to. */
static bool answer(struct refusal *refusal)
{
	scoped_buf struct buf reply = { 0 };
	enum dialect_result result = dialect_answer(&refusal->rebuff, &refusal->heard, &reply);

	if (result == DIALECT_WAITS || reply.length == 0)
		return result == DIALECT_WAITS;
	if (result == DIALECT_UNTOLD)
		refusal->handlers->untold(refusal->context, refusal->rebuff.text);
	send(refusal->client.fd, reply.data, reply.length, MSG_DONTWAIT | MSG_NOSIGNAL);
	refusal->is_answered = result != DIALECT_TURNS;
	if (refusal->is_answered)
		shutdown(refusal->client.fd, SHUT_WR);
	buf_truncate(&refusal->heard, 0);
	return true;
}

/* It is read to its end, since closing with bytes unread would be a reset and lose the answer. */
static void on_ready(void *context)
{
	struct refusal *refusal = context;
	ssize_t got = recv(refusal->client.fd, buf_reserve(&refusal->heard, READ_BYTES), READ_BYTES,
			   MSG_DONTWAIT);

	if (got < 0 && errno == EAGAIN)
		return;
	buf_commit(&refusal->heard, refusal->is_answered ? 0 : (size_t)MAX(got, 0));
	if (got <= 0 || (!refusal->is_answered && !answer(refusal)))
		finish(refusal);
}

void refusal_open(struct refusal *refusal, struct loop *loop, int socket, struct rebuff rebuff,
		  const struct refusal_handlers *handlers, void *context)
{
	*refusal = (struct refusal){ .rebuff = rebuff, .handlers = handlers, .context = context };
	refusal->rebuff.text = xstrdup(rebuff.text);
	timer_init(&refusal->patience, loop, on_impatience, refusal);
	timer_start(&refusal->patience, PATIENCE_MS);
	watch_open(&refusal->client, loop, socket, on_ready, refusal);
	watch_want(&refusal->client, EPOLLIN);
	if (recv(socket, &(char){ 0 }, 1, MSG_PEEK | MSG_DONTWAIT) < 0)
		answer(refusal);
}

void refusal_close(struct refusal *refusal)
{
	timer_stop(&refusal->patience);
	watch_close(&refusal->client);
	buf_free(&refusal->heard);
	free((char *)TAKE(refusal->rebuff.text));
}
