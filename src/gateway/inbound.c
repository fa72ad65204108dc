/*
 * libmicrohttpd parses and frames, with no listener and no thread. There is one connection, so its
 * callbacks may wait for the server: that is what slows the faster side to the pace of the other.
 */
#include "inbound.h"
#include "description.h"
#include "websocket.h"

#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdio.h>
#include <strings.h>
#include <sys/un.h>
#include <unistd.h>

#include "paddock/base/clock.h"
#include "paddock/base/fd.h"
#include "paddock/base/units.h"
#include "paddock/wire/message.h"

/* It holds a request's head, and then pieces of the bodies. */
#define CONNECTION_BYTES (256 * KIB)
#define PIECE_BYTES (64 * KIB)
#define BATCH_BYTES ((size_t)256 << 10)
#define LINGER_MS 2000
#define CIPHERS "NORMAL:-CIPHER-ALL:+AES-128-GCM:+AES-256-GCM:+CHACHA20-POLY1305:%SERVER_PRECEDENCE"
#define TLS_HANDSHAKE 22 /* its first byte */
/* A client that has shut its side may still want its answer. It is not waited for any longer than
 * this. */
#define SHUT_PATIENCE_MS 1000
/* One that hangs up later, having asked nothing, has kept a spare connection. */
#define DISTRUST_WITHIN_MS 5000

struct inbound {
	struct gateway_sockets sockets;
	struct outbound *out;
	const char *base; /* the path that its key is for; NULL if it has none */
	const char *host; /* NULL unless requests are judged */
	int port;
	bool has_tls, has_had_request;

	struct http_request request;
	int64_t body_bytes; /* of that request */
	struct buf held;    /* of those, until it has been judged */
	struct message leave;
	enum { IDLE, READING_HEAD, HOLDING_BODY, READING_BODY, DROPPING_BODY, ANSWERING } stage;
	bool is_closed, has_failed;
	struct buf unsent; /* records of TLS, which go to the run together */
	struct error err;
};

/* The clients of models want an object, and npm a text. */
static void describe_error(const struct error *err, bool is_for_model, struct buf *body)
{
	scoped_json json_object *answer = json_object_new_object();
	scoped_free char *message = xasprintf("paddock: %s", err->text);
	json_object *problem = json_object_new_object();

	json_set_string(problem, "type", "paddock_gateway");
	json_set_string(problem, "message", message);
	json_set(answer, "error", problem);
	if (!is_for_model)
		json_set_string(answer, "error", message);
	json_set_string(answer, "message", message);
	json_append(body, answer);
}

static int flush(struct inbound *in)
{
	int result = fd_write_all(in->sockets.run, in->unsent.data, in->unsent.length);

	buf_truncate(&in->unsent, 0);
	return result;
}

/* A record has 16K at most, and a write for each would cost more than its encryption. */
static ssize_t push_records(gnutls_transport_ptr_t context, const giovec_t *pieces, int count)
{
	struct inbound *in = context;
	size_t before = in->unsent.length;

	for (int i = 0; i < count; i++)
		buf_append(&in->unsent, pieces[i].iov_base, pieces[i].iov_len);

	size_t taken = in->unsent.length - before;
	return (in->stage != ANSWERING || in->unsent.length >= BATCH_BYTES) && flush(in) < 0 ?
		       -1 :
		       (ssize_t)taken;
}

static void gather_records(struct inbound *in, struct MHD_Connection *connection)
{
	gnutls_session_t session = MHD_get_connection_info(connection,
							   MHD_CONNECTION_INFO_GNUTLS_SESSION)
					   ->tls_session;
	gnutls_transport_ptr_t reading, writing;

	gnutls_transport_get_ptr2(session, &reading, &writing);
	gnutls_transport_set_ptr2(session, reading, in);
	gnutls_transport_set_vec_push_function(session, push_records);
}

/* Takes over `response`. */
static enum MHD_Result respond(struct inbound *in, struct MHD_Connection *connection,
			       unsigned status, struct MHD_Response *response)
{
	enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	in->stage = ANSWERING;
	if (in->has_tls)
		gather_records(in, connection);
	return result;
}

/*
 * Before the run is told, since the keeper reads this as soon as the run hangs up. A run that has
 * merely left is not complained of.
 */
static void complain(struct inbound *in, bool is_refusal)
{
	if (in->err.code == EPIPE || in->has_failed)
		return;
	in->has_failed = true;
	if (in->err.code == EPERM) /* the keeper's own word */
		return;

	json_object *complaint = message_error(&in->err);
	scoped_free char *path = in->request.target ?
					 xstrndup(in->request.target,
						  MIN(strcspn(in->request.target, "?"), KIB)) :
					 NULL;

	json_set_bool(complaint, "isRefusal", is_refusal);
	json_set_string(complaint, "method",
			in->request.method && strlen(in->request.method) < 30 ? in->request.method :
										NULL);
	json_set_string(complaint, "path", path);
	message_post(in->sockets.keeper, complaint);
}

/* A client is told to try again after a failure, and not after a refusal. */
static enum MHD_Result refuse(struct inbound *in, struct MHD_Connection *connection,
			      unsigned status)
{
	bool may_pass = status == MHD_HTTP_BAD_GATEWAY && in->err.code != EKEYREJECTED;
	scoped_buf struct buf body = { 0 };

	complain(in, !may_pass);
	describe_error(&in->err, in->base != NULL, &body);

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

	(void)position;
	if (in->unsent.length > 0 && !outbound_has_more(in->out) && flush(in) < 0)
		return MHD_CONTENT_READER_END_WITH_ERROR;

	ssize_t got = outbound_read(in->out, bytes, size, &in->err);
	if (got >= 0)
		return got > 0 ? got : MHD_CONTENT_READER_END_OF_STREAM;
	complain(in, false);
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

static void report_leads(const struct inbound *in, const struct answer *answer)
{
	const char *sought = json_get_string(in->leave.body, "leads", NULL);
	scoped_json json_object *report = sought ? message_new(MSG_LEADS) : NULL;

	if (sought && !str_eq(sought, LEADS_OF_ANY))
		outbound_await_start(in->out);
	if (sought && answer_list_leads(answer, sought, report))
		message_post(in->sockets.keeper, TAKE(report));
}

static enum MHD_Result pass_answer(struct inbound *in, struct MHD_Connection *connection)
{
	int64_t length;
	const struct answer *answer = outbound_await_head(in->out, &length, &in->err);

	if (!answer)
		return refuse(in, connection,
			      in->err.code == EPERM ? MHD_HTTP_FORBIDDEN : MHD_HTTP_BAD_GATEWAY);
	if (in->base)
		report_answer(in, answer);
	report_leads(in, answer);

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
	/* The next connection may have a newer key. */
	if (answer->is_last || outbound_is_spent(in->out) ||
	    (in->base &&
	     (answer->status == MHD_HTTP_UNAUTHORIZED || answer->status == MHD_HTTP_FORBIDDEN)))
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
	if (verdict == VERDICT_PASS && in->host)
		verdict = settle_request(&in->request, in->base ? NULL : in->host, in->port,
					 &in->err);
	if (verdict != VERDICT_PASS)
		return refuse(in, connection, verdict);
	in->stage = in->host ? HOLDING_BODY : READING_BODY;
	if (!in->host)
		outbound_begin(in->out, (struct passing){ .request = &in->request });
	return MHD_YES;
}

/* The keeper withdraws the question when we hang up on it, as we do once the run has left. */
static int await_leave(struct inbound *in, bool is_whole)
{
	struct pollfd sides[] = { { in->sockets.keeper, .events = POLLIN },
				  { in->sockets.run, .events = POLLRDHUP } };
	json_object *question = message_new(MSG_ASK_HTTP);

	request_describe(&in->request, &in->held, is_whole, question);
	json_set_bool(question, "tls", in->has_tls);
	if (message_send(in->sockets.keeper, question, NULL, 0, &in->err) < 0)
		return -1;
	if (poll(sides, 1, SHUT_PATIENCE_MS) == 0 && (poll(sides, 2, -1) < 0 || sides[1].revents)) {
		in->err.code = EPIPE;
		return -1;
	}
	if (message_expect(in->sockets.keeper, MSG_OK, &in->leave, &in->err) == 0)
		return 0;
	in->err.code = EPERM;
	return -1;
}

static struct passing passing_of(const struct inbound *in)
{
	return (struct passing){ &in->request, in->has_tls, in->leave.body };
}

/* The library has no more part in the connection after this. */
static enum MHD_Result upgrade(struct inbound *in, struct MHD_Connection *connection)
{
	const union MHD_ConnectionInfo *tls =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
	CURL *server = outbound_upgrade(in->out, passing_of(in), &in->err);

	if (!server)
		return refuse(in, connection,
			      in->err.code == EPERM ? MHD_HTTP_FORBIDDEN : MHD_HTTP_BAD_GATEWAY);
	websocket_carry(in->sockets.run, in->has_tls ? tls->tls_session : NULL, server);
	curl_easy_cleanup(server);
	in->stage = IDLE;
	return MHD_NO;
}

static void judge(struct inbound *in, bool is_whole)
{
	in->stage = await_leave(in, is_whole) == 0 ? READING_BODY : DROPPING_BODY;
	if (in->stage == READING_BODY && !http_request_is_upgrade(&in->request)) {
		outbound_begin(in->out, passing_of(in));
		outbound_send(in->out, in->held.data, in->held.length);
	}
}

static void take_piece(struct inbound *in, const char *piece, size_t length)
{
	in->body_bytes += (int64_t)length;
	if (in->stage == READING_BODY)
		outbound_send(in->out, piece, length);
	if (in->stage != HOLDING_BODY)
		return;
	buf_append(&in->held, piece, length);
	if (in->body_bytes != http_request_length(&in->request) &&
	    request_is_told(&in->request, &in->held))
		judge(in, false);
}

/* Called for the head, for each piece of the body, and once more at its end. Only first and last
 * can it answer. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *piece, size_t *length, void **state)
{
	struct inbound *in = context;

	(void)path, (void)version, (void)state;
	if (in->stage == READING_HEAD)
		return take_head(in, connection, method);
	if (in->stage == IDLE || in->stage == ANSWERING)
		return MHD_NO;
	if (*length > 0) {
		take_piece(in, piece, *length);
		*length = 0;
		return in->err.code == EPIPE ? MHD_NO : MHD_YES;
	}
	if (in->stage == HOLDING_BODY)
		judge(in, true);
	if (in->stage == DROPPING_BODY)
		return refuse(in, connection, MHD_HTTP_FORBIDDEN);
	return http_request_is_upgrade(&in->request) ? upgrade(in, connection) :
						       pass_answer(in, connection);
}

/* Only here is the target seen as it was written, with its query and nothing decoded. */
static void *on_target(void *context, const char *target, struct MHD_Connection *connection)
{
	struct inbound *in = context;

	(void)connection;
	http_request_free(&in->request);
	in->body_bytes = 0;
	in->has_had_request = true;
	in->err = (struct error){ 0 };
	buf_free(&in->held);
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
	if ((in->stage == READING_HEAD || in->stage == HOLDING_BODY || in->stage == READING_BODY) &&
	    !has_run_left) {
		error_set(&in->err, "the request is not sound HTTP, or its head is too long");
		complain(in, true);
	}
	flush(in);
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

static bool starts_with_tls(int run)
{
	char first = 0;

	poll(&(struct pollfd){ run, .events = POLLIN }, 1, -1);
	return recv(run, &first, 1, MSG_PEEK) == 1 && first == TLS_HANDSHAKE;
}

static void report_distrust(const struct inbound *in)
{
	json_object *report = message_new(MSG_ERROR);

	json_set_bool(report, "isDistrust", true);
	message_post(in->sockets.keeper, report);
}

int inbound_serve(struct gateway_sockets sockets, struct outbound *out, json_object *orders,
		  const struct identity *identity)
{
	struct inbound in = { sockets,
			      out,
			      json_get_string(orders, "path", NULL),
			      json_get_string(orders, "host", NULL),
			      (int)json_get_int(orders, "port", 0),
			      .has_tls = identity && starts_with_tls(sockets.run) };
	struct MHD_OptionItem tls[] = { { in.has_tls ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0,
					  identity ? identity->key : NULL },
					{ MHD_OPTION_HTTPS_MEM_CERT, 0,
					  identity ? identity->certificate : NULL },
					{ MHD_OPTION_HTTPS_PRIORITIES, 0, CIPHERS },
					{ MHD_OPTION_END, 0, NULL } };
	int64_t started_ms = clock_awake_ms();
	const struct sockaddr_un nameless = { .sun_family = AF_UNIX };
	/* clang-format off */
	struct MHD_Daemon *daemon = MHD_start_daemon(
		MHD_USE_NO_LISTEN_SOCKET | MHD_USE_SUPPRESS_DATE_NO_CLOCK | (in.has_tls ? MHD_USE_TLS : 0),
		0, NULL, NULL, on_request, &in,
		MHD_OPTION_ARRAY, tls,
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
	buf_free(&in.held);
	buf_free(&in.unsent);
	message_free(&in.leave);
	if (in.has_tls && !in.has_had_request && clock_awake_ms() - started_ms < DISTRUST_WITHIN_MS)
		report_distrust(&in);
	if (in.has_failed)
		linger(sockets.run);
	return in.has_failed ? -1 : 0;
}

int inbound_turn_away(struct gateway_sockets sockets, const struct error *err)
{
	scoped_buf struct buf body = { 0 };

	message_post(sockets.keeper, message_error(err));
	describe_error(err, true, &body);
	dprintf(sockets.run,
		"HTTP/1.1 502 Bad Gateway\r\nContent-Type: application/json\r\nContent-Length: "
		"%zu\r\nX-Should-Retry: false\r\nConnection: close\r\n\r\n%s",
		body.length, body.data);
	linger(sockets.run);
	return -1;
}
