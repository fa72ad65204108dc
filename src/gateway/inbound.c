/*
 * libmicrohttpd parses and frames, with no listener and no thread. There is one connection, so its
 * callbacks may wait for the server: that is what slows the faster side to the pace of the other.
 */
#include "inbound.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdio.h>
#include <strings.h>
#include <sys/un.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/units.h"
#include "paddock/wire/message.h"

/* It holds a request's head, and then pieces of the bodies. */
#define CONNECTION_BYTES (256 * KIB)
#define PIECE_BYTES (64 * KIB)
#define LINGER_MS 2000

struct inbound {
	struct gateway_sockets sockets;
	struct outbound *out;
	const char *base;
	struct http_request request;
	int64_t body_bytes; /* of that request */
	enum { IDLE, READING_HEAD, READING_BODY, ANSWERING } stage;
	bool is_closed, has_failed;
	struct error err;
};

static void describe_error(const struct error *err, struct buf *body)
{
	scoped_json json_object *answer = json_object_new_object();
	scoped_free char *message = xasprintf("paddock: %s", err->text);
	json_object *problem = json_object_new_object();

	json_set_string(problem, "type", "paddock_gateway");
	json_set_string(problem, "message", message);
	json_set(answer, "error", problem);
	json_append(body, answer);
}

/* Takes over `response`. */
static enum MHD_Result respond(struct inbound *in, struct MHD_Connection *connection,
			       unsigned status, struct MHD_Response *response)
{
	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	in->stage = ANSWERING;
	return result;
}

/*
 * Before the run is told, since the keeper reads this as soon as the run hangs up. A run that has
 * merely left is not complained of.
 */
static void complain(struct inbound *in)
{
	if (in->err.code == EPIPE || in->has_failed)
		return;
	in->has_failed = true;
	message_post(in->sockets.keeper, message_error(&in->err));
}

/* A client is told to try again after a failure, and not after a refusal. */
static enum MHD_Result refuse(struct inbound *in, struct MHD_Connection *connection,
			      unsigned status)
{
	bool may_pass = status == MHD_HTTP_BAD_GATEWAY && in->err.code != EKEYREJECTED;
	scoped_buf struct buf body = { 0 };

	complain(in);
	describe_error(&in->err, &body);

	struct MHD_Response *response = MHD_create_response_from_buffer(body.length, body.data,
									MHD_RESPMEM_MUST_COPY);
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, "Content-Type", "application/json");
	MHD_add_response_header(response, "X-Should-Retry", may_pass ? "true" : "false");
	MHD_add_response_header(response, "Connection", "close");
	return respond(in, connection, status, response);
}

static ssize_t give_answer(void *context, uint64_t position, char *bytes, size_t size)
{
	struct inbound *in = context;
	ssize_t got = outbound_read(in->out, bytes, size, &in->err);

	(void)position;
	if (got >= 0)
		return got > 0 ? got : MHD_CONTENT_READER_END_OF_STREAM;
	complain(in);
	return MHD_CONTENT_READER_END_WITH_ERROR;
}

/* By this the keeper learns of errors that an agent keeps to itself while it tries again. */
static void report_answer(const struct inbound *in, const struct answer *answer)
{
	json_object *report = message_new(MSG_ANSWERED);

	json_set_int(report, "status", answer->status);
	json_set_int(report, "requestBytes", in->body_bytes);
	for (size_t i = 0; i < answer->names.count; i++)
		if (strcasecmp(answer->names.items[i], "Retry-After") == 0)
			json_set_int(report, "retryAfter",
				     strtol(answer->values.items[i], NULL, 10));
	message_post(in->sockets.keeper, report);
}

static enum MHD_Result pass_answer(struct inbound *in, struct MHD_Connection *connection)
{
	int64_t length;
	const struct answer *answer = outbound_await_head(in->out, &length, &in->err);

	if (!answer)
		return refuse(in, connection, MHD_HTTP_BAD_GATEWAY);
	report_answer(in, answer);

	struct MHD_Response *response =
		MHD_create_response_from_callback(length < 0 ? MHD_SIZE_UNKNOWN : (uint64_t)length,
						  PIECE_BYTES, give_answer, in, NULL);
	if (!response)
		return MHD_NO;
	/* Some versions end even an unsent body with a last chunk, which reads as an answer. */
	if (length < 0 &&
	    (str_eq(in->request.method, "HEAD") || answer->status == MHD_HTTP_NOT_MODIFIED))
		MHD_set_response_options(response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
	/* The library takes no empty value, and a blank reads as one. */
	for (size_t i = 0; i < answer->names.count; i++)
		MHD_add_response_header(response, answer->names.items[i],
					*answer->values.items[i] ? answer->values.items[i] : " ");
	if (answer->is_last || outbound_is_spent(in->out))
		MHD_add_response_header(response, "Connection", "close");
	return respond(in, connection, answer->status, response);
}

static enum MHD_Result take_header(void *context, enum MHD_ValueKind kind, const char *name,
				   const char *value)
{
	struct http_request *request = context;

	(void)kind;
	strv_push(&request->names, name);
	strv_push(&request->values, value ? value : "");
	return MHD_YES;
}

/* Unless this refuses, the library goes on to send any "100 Continue" that the run expects. */
static enum MHD_Result take_head(struct inbound *in, struct MHD_Connection *connection,
				 const char *method)
{
	/* It was sent ahead, and the server has gone since. */
	if (outbound_is_spent(in->out)) {
		in->stage = IDLE;
		return MHD_NO;
	}
	in->request.method = xstrdup(method);
	MHD_get_connection_values(connection, MHD_HEADER_KIND, take_header, &in->request);

	enum verdict verdict = vet_request(&in->request, in->base, &in->err);
	if (verdict != VERDICT_PASS)
		return refuse(in, connection, verdict);
	outbound_begin(in->out, &in->request);
	in->stage = READING_BODY;
	return MHD_YES;
}

/* Called for the head, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *piece, size_t *length, void **state)
{
	struct inbound *in = context;

	(void)path, (void)version, (void)state;
	if (in->stage == READING_HEAD)
		return take_head(in, connection, method);
	if (in->stage != READING_BODY)
		return MHD_NO;
	if (*length == 0)
		return pass_answer(in, connection);
	outbound_send(in->out, piece, *length);
	in->body_bytes += (int64_t)*length;
	*length = 0;
	return MHD_YES;
}

/* Only here is the target seen as it was written, with its query and nothing decoded. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
	struct inbound *in = context;

	(void)connection;
	http_request_free(&in->request);
	in->body_bytes = 0;
	in->request.target = xstrdup(target ? target : "");
	in->stage = READING_HEAD;
	return NULL;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **state,
			   enum MHD_RequestTerminationCode code)
{
	struct inbound *in = context;
	bool has_run_left = code == MHD_REQUEST_TERMINATED_CLIENT_ABORT ||
			    code == MHD_REQUEST_TERMINATED_READ_ERROR;

	(void)connection, (void)state;
	/* The library has refused it by itself. */
	if ((in->stage == READING_HEAD || in->stage == READING_BODY) && !has_run_left) {
		error_set(&in->err, "the request is not sound HTTP, or its head is too long");
		complain(in);
	}
	outbound_end(in->out,
		     in->stage == ANSWERING && code == MHD_REQUEST_TERMINATED_COMPLETED_OK);
	in->stage = IDLE;
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
			  enum MHD_ConnectionNotificationCode code)
{
	(void)connection, (void)state;
	((struct inbound *)context)->is_closed = code == MHD_CONNECTION_NOTIFY_CLOSED;
}

/*
 * Waits for what the library wants of `socket`, and lets it work. Returns false if the server has
 * hung up between requests, which is passed on as just that.
 */
static bool take_turn(struct inbound *in, struct MHD_Daemon *daemon, int socket)
{
	fd_set to_read = { 0 }, to_write = { 0 }, troubled = { 0 };
	MHD_UNSIGNED_LONG_LONG due;

	MHD_get_fdset(daemon, &to_read, &to_write, &troubled, NULL);

	short wanted = (short)((FD_ISSET(socket, &to_read) ? POLLIN : 0) |
			       (FD_ISSET(socket, &to_write) ? POLLOUT : 0));
	struct pollfd sides[] = { { socket, .events = wanted },
				  { in->stage == IDLE ? in->sockets.server : -1,
				    .events = POLLRDHUP } };
	/* No timeout is set, so whatever is due is due now. */
	bool has_work = !wanted || MHD_get_timeout(daemon, &due) == MHD_YES;

	if ((in->stage == IDLE && outbound_is_spent(in->out)) ||
	    poll(sides, ARRAY_LEN(sides), has_work ? 0 : -1) < 0 || sides[1].revents)
		return false;
	if (!(sides[0].revents & ~POLLOUT))
		FD_ZERO(&to_read);
	if (!(sides[0].revents & ~POLLIN))
		FD_ZERO(&to_write);
	FD_ZERO(&troubled);
	return MHD_run_from_select(daemon, &to_read, &to_write, &troubled) == MHD_YES;
}

/* Drops what is left of a request, or the run would see a reset and not the answer. */
static void linger(int run)
{
	char unread[4096];

	shutdown(run, SHUT_WR);
	while (poll(&(struct pollfd){ run, .events = POLLIN }, 1, LINGER_MS) > 0 &&
	       read(run, unread, sizeof(unread)) > 0)
		;
}

int inbound_serve(struct gateway_sockets sockets, struct outbound *out, const char *base)
{
	struct inbound in = { sockets, out, base, .stage = IDLE };
	const struct sockaddr_un nameless = { .sun_family = AF_UNIX };
	/* clang-format off */
	struct MHD_Daemon *daemon = MHD_start_daemon(
		MHD_USE_NO_LISTEN_SOCKET | MHD_USE_SUPPRESS_DATE_NO_CLOCK, 0, NULL, NULL, on_request, &in,
		MHD_OPTION_URI_LOG_CALLBACK, on_target, &in,
		MHD_OPTION_NOTIFY_COMPLETED, on_request_end, &in,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, &in,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
		MHD_OPTION_STRICT_FOR_CLIENT, 1,
		MHD_OPTION_END);
	/* clang-format on */
	/* The library closes its own copy, and ours is left to linger. */
	int socket = daemon ? fd_dup(sockets.run) : -1;

	if (socket < 0 || MHD_add_connection(daemon, socket, (const struct sockaddr *)&nameless,
					     sizeof(nameless)) != MHD_YES) {
		error_set(&in.err, "libmicrohttpd does not start");
		MHD_stop_daemon(daemon);
		return inbound_turn_away(sockets, &in.err);
	}
	while (!in.is_closed && take_turn(&in, daemon, socket))
		;
	MHD_stop_daemon(daemon);
	http_request_free(&in.request);
	if (in.has_failed)
		linger(sockets.run);
	return in.has_failed ? -1 : 0;
}

int inbound_turn_away(struct gateway_sockets sockets, const struct error *err)
{
	scoped_buf struct buf body = { 0 };

	message_post(sockets.keeper, message_error(err));
	describe_error(err, &body);
	dprintf(sockets.run,
		"HTTP/1.1 502 Bad Gateway\r\nContent-Type: application/json\r\nContent-Length: "
		"%zu\r\nX-Should-Retry: false\r\nConnection: close\r\n\r\n%s",
		body.length, body.data);
	linger(sockets.run);
	return -1;
}
