#include "outbound.h"
#include "signing.h"

#include <curl/curl.h>
#include <errno.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <strings.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/proc.h"
#include "paddock/base/units.h"
#include "paddock/wire/message.h"

#define HANDSHAKE_PATIENCE_S 30L
#define LOOK_AT_RUN_MS 1000
/* With this much of an answer waiting for the run, no more is read from the server. */
#define WAITING_MAX_BYTES (256 * KIB)
/* libcurl holds all that a read unpacks to, which with gzip is up to a thousand times as much. */
#define READ_BYTES 4096L
#define VERBATIM_READ_BYTES (256L * 1024)

struct outbound {
	struct gateway_sockets sockets;
	json_object *orders;
	const struct trusted *trusted;
	char *origin; /* of the latest request */
	struct redactor redactor;
	CURLM *multi;
	CURL *curl;
	bool is_taken, is_spent;

	struct exchange {
		struct curl_slist *headers;
		const char *unsent; /* the caller's, during outbound_send() */
		size_t unsent_length;
		bool is_whole;		  /* the request has no more to come */
		bool is_cut;		  /* some of it was dropped */
		bool is_starved, is_full; /* libcurl's sending, or its receiving, is paused */
		bool is_running;
		CURLcode result;
		char why[CURL_ERROR_SIZE];
		struct error undialled;
	} exchange;
	struct answer answer;
};

static int dial(struct outbound *out)
{
	scoped_message struct message answer = { 0 };
	struct error *err = &out->exchange.undialled;

	message_post(out->sockets.keeper, message_new(MSG_DIAL));
	if (message_expect(out->sockets.keeper, MSG_OK, &answer, err) == 0)
		return message_take_fd(&answer, 0);
	err->code = err->status == STATUS_DENIED ? EPERM : 0;
	return CURL_SOCKET_BAD;
}

static curl_socket_t take_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
	struct outbound *out = context;
	bool was_taken = out->is_taken;

	(void)purpose;
	(void)address;
	if (out->sockets.server < 0)
		return dial(out);
	out->is_taken = true;
	return was_taken ? CURL_SOCKET_BAD : fd_dup(out->sockets.server);
}

static int say_connected(void *context, curl_socket_t socket, curlsocktype purpose)
{
	(void)context;
	(void)socket;
	(void)purpose;
	return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static int drop_socket(void *context, curl_socket_t socket)
{
	struct outbound *out = context;

	out->is_spent = out->sockets.server >= 0;
	return close(socket);
}

static size_t give_body(char *bytes, size_t size, size_t count, void *context)
{
	struct exchange *exchange = &((struct outbound *)context)->exchange;
	size_t length = MIN(size * count, exchange->unsent_length);

	if (exchange->is_cut)
		return CURL_READFUNC_ABORT;
	if (length == 0) {
		exchange->is_starved = !exchange->is_whole;
		return exchange->is_whole ? 0 : CURL_READFUNC_PAUSE;
	}
	memcpy(bytes, exchange->unsent, length);
	exchange->unsent += length;
	exchange->unsent_length -= length;
	return length;
}

static size_t take_header(char *bytes, size_t size, size_t count, void *context)
{
	struct outbound *out = context;

	return answer_add_line(&out->answer, bytes, size * count) ? size * count : 0;
}

static size_t take_body(char *bytes, size_t size, size_t count, void *context)
{
	struct outbound *out = context;

	if (!out->answer.has_head)
		return 0;
	if (out->answer.body.length >= WAITING_MAX_BYTES) {
		out->exchange.is_full = true;
		return CURL_WRITEFUNC_PAUSE;
	}
	answer_add_body(&out->answer, bytes, size * count);
	return size * count;
}

static void set_callbacks(struct outbound *out)
{
	static const CURLoption contexts[] = { CURLOPT_OPENSOCKETDATA, CURLOPT_CLOSESOCKETDATA,
					       CURLOPT_READDATA, CURLOPT_HEADERDATA,
					       CURLOPT_WRITEDATA };

	curl_easy_setopt(out->curl, CURLOPT_OPENSOCKETFUNCTION, take_socket);
	curl_easy_setopt(out->curl, CURLOPT_SOCKOPTFUNCTION, say_connected);
	curl_easy_setopt(out->curl, CURLOPT_CLOSESOCKETFUNCTION, drop_socket);
	curl_easy_setopt(out->curl, CURLOPT_READFUNCTION, give_body);
	curl_easy_setopt(out->curl, CURLOPT_HEADERFUNCTION, take_header);
	curl_easy_setopt(out->curl, CURLOPT_WRITEFUNCTION, take_body);
	for (size_t i = 0; i < ARRAY_LEN(contexts); i++)
		curl_easy_setopt(out->curl, contexts[i], out);
}

static CURLcode use_store(CURL *curl, void *context, void *store)
{
	(void)curl;
	SSL_CTX_set1_cert_store(context, store);
	return CURLE_OK;
}

/* Only a libcurl on OpenSSL can take them as they have been parsed. */
static void set_authorities(const struct outbound *out)
{
	scoped_free char *file = xasprintf("/proc/self/fd/%d", out->trusted->file);
	bool shares = str_after(curl_version_info(CURLVERSION_NOW)->ssl_version, "OpenSSL/3");

	curl_easy_setopt(out->curl, CURLOPT_CAINFO, shares ? NULL : file);
	curl_easy_setopt(out->curl, CURLOPT_CAPATH, shares ? NULL : out->trusted->folder);
	curl_easy_setopt(out->curl, CURLOPT_SSL_CTX_FUNCTION, shares ? use_store : NULL);
	curl_easy_setopt(out->curl, CURLOPT_SSL_CTX_DATA, out->trusted->store);
}

static void set_options(struct outbound *out)
{
	/* Any address will do, as nothing is looked up or connected to. */
	static char anywhere[] = "::127.0.0.1:";
	static struct curl_slist connect_to = { anywhere, NULL };

	curl_easy_setopt(out->curl, CURLOPT_ERRORBUFFER, out->exchange.why);
	curl_easy_setopt(out->curl, CURLOPT_CONNECT_TO, &connect_to);
	curl_easy_setopt(out->curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	curl_easy_setopt(out->curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	curl_easy_setopt(out->curl, CURLOPT_CONNECTTIMEOUT, HANDSHAKE_PATIENCE_S);
	curl_easy_setopt(out->curl, CURLOPT_MAXAGE_CONN, (long)INT32_MAX);
	curl_easy_setopt(out->curl, CURLOPT_PATH_AS_IS, 1L);
	curl_easy_setopt(out->curl, CURLOPT_NOSIGNAL, 1L);
}

/* One for signing has several words. */
static void mask_key(struct outbound *out, json_object *key)
{
	scoped_strv struct strv words = { 0 };

	strv_split(&words, json_get_string(key, "key", ""),
		   json_get_string(key, "region", NULL) ? " " : "");
	strv_each(word, &words)
		redactor_add(&out->redactor, word);
}

struct outbound *outbound_open(struct gateway_sockets sockets, json_object *orders,
			       const struct trusted *trusted, struct error *err)
{
	struct outbound *out = xcalloc(1, sizeof(*out));
	json_object *key;

	*out = (struct outbound){ sockets, orders, trusted, .answer.redactor = &out->redactor };
	out->curl = curl_easy_init();
	out->multi = curl_multi_init();
	if (!out->curl || !out->multi) {
		outbound_close(&out);
		error_set(err, "libcurl does not start");
		return NULL;
	}
	json_each(key, json_get(orders, "keys", json_type_array))
		mask_key(out, key);
	json_each(key, json_get(orders, "masked", json_type_array))
		redactor_add(&out->redactor, json_object_get_string(key));
	set_callbacks(out);
	set_options(out);
	set_authorities(out);
	return out;
}

bool outbound_is_spent(const struct outbound *out)
{
	return out->is_spent;
}

/* The user's own come first, and the run cannot add another of their names. */
static void list_lines(const struct outbound *out, struct passing passing, struct strv *lines)
{
	const struct http_request *request = passing.request;
	const char *login = json_get_string(passing.leave, "login", NULL);
	scoped_strv struct strv own = { 0 };

	json_object *key;

	json_get_strv(out->orders, "headers", &own);
	json_each(key, json_get(out->orders, "keys", json_type_array))
		if (json_get_string(key, "region", NULL))
			signing_list_headers(request, key, out->origin, &own);
	if (login)
		strv_printf(&own, "Authorization: %s", login);
	strv_extend(lines, &own);
	if (passing.leave && http_request_login(request) == LOGIN_STAND_IN)
		strv_push(&own, "Authorization:");
	for (size_t i = 0; i < request->names.count; i++) {
		scoped_free char *line = vet_header(request->names.items[i],
						    request->values.items[i],
						    json_get(out->orders, "keys", json_type_array));

		if (line && !headers_have(&own, request->names.items[i]))
			strv_push(lines, line);
	}
}

/* A name with no value keeps libcurl from adding that header. */
static struct curl_slist *list_headers(const struct outbound *out, struct passing passing)
{
	const char *packings = http_request_header(passing.request, "accept-encoding");
	struct curl_slist *list = curl_slist_append(NULL, "Expect:");
	scoped_strv struct strv lines = { 0 };

	list_lines(out, passing, &lines);
	if (packings && out->answer.is_verbatim)
		strv_printf(&lines, "Accept-Encoding: %s", packings);
	if (!headers_have(&lines, "accept"))
		strv_push(&lines, "Accept:");
	strv_each(line, &lines)
		list = curl_slist_append(list, line);
	return list;
}

static void aim(struct outbound *out, struct passing passing)
{
	const char *fixed = json_get_string(out->orders, "origin", NULL);

	free(out->origin);
	out->origin = fixed ? xstrdup(fixed) :
			      xasprintf("%s://%s", passing.has_tls ? "https" : "http",
					passing.request->place);

	scoped_free char *url = xasprintf("%s%s", out->origin, passing.request->target);
	curl_easy_setopt(out->curl, CURLOPT_URL, url);
}

/* A key is masked, and a lead found, only in plain text. So there an answer that comes packed is
 * unpacked. */
static void set_packing(struct outbound *out, struct passing passing)
{
	const char *packings = http_request_header(passing.request, "accept-encoding");
	bool has_key = json_get_string(out->orders, "origin", NULL);
	bool may_pack = !has_key && packings && strstr(packings, "gzip") &&
			!http_request_header(passing.request, "range");
	json_object *secret;

	json_each(secret, json_get(passing.leave, "masked", json_type_array))
		if (!redactor_finds(&out->redactor, json_string(secret, "")))
			redactor_add(&out->redactor, json_string(secret, ""));
	out->answer.withholds_cookies = json_get_string(passing.leave, "login", NULL);
	out->answer.is_verbatim = !has_key && !out->answer.withholds_cookies &&
				  str_eq(json_get_string(passing.leave, "leads", LEADS_OF_ANY),
					 LEADS_OF_ANY);
	curl_easy_setopt(out->curl, CURLOPT_BUFFERSIZE,
			 out->answer.is_verbatim ? VERBATIM_READ_BYTES : READ_BYTES);
	/* One that nobody has asked to pack is a packed file, and must keep its hash. */
	out->answer.is_unpacked = !out->answer.is_verbatim && (has_key || may_pack);
	curl_easy_setopt(out->curl, CURLOPT_HTTP_CONTENT_DECODING, (long)out->answer.is_unpacked);
	if (out->answer.is_verbatim)
		curl_easy_setopt(out->curl, CURLOPT_ACCEPT_ENCODING, NULL);
	else
		curl_easy_setopt(out->curl, CURLOPT_ACCEPT_ENCODING,
				 may_pack ? "gzip" : "identity");
}

void outbound_begin(struct outbound *out, struct passing passing)
{
	const struct http_request *request = passing.request;
	int64_t length = http_request_length(request);

	aim(out, passing);
	set_packing(out, passing);
	out->exchange.headers = list_headers(out, passing);
	curl_easy_setopt(out->curl, CURLOPT_UPLOAD,
			 (long)(length != 0 || request->method[0] == 'P'));
	curl_easy_setopt(out->curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)length);
	curl_easy_setopt(out->curl, CURLOPT_NOBODY, (long)str_eq(request->method, "HEAD"));
	curl_easy_setopt(out->curl, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(out->curl, CURLOPT_HTTPHEADER, out->exchange.headers);
	out->exchange.is_running = curl_multi_add_handle(out->multi, out->curl) == CURLM_OK;
	out->exchange.result = CURLE_FAILED_INIT;
}

static void stop(struct outbound *out, CURLcode result)
{
	out->exchange.is_running = false;
	out->exchange.result = result;
	curl_multi_remove_handle(out->multi, out->curl);
	if (result == CURLE_OK)
		answer_end_body(&out->answer);
}

static bool has_run_left(const struct outbound *out)
{
	return poll(&(struct pollfd){ .fd = out->sockets.run,
				      .events = out->sockets.server < 0 ? POLLRDHUP : 0 },
		    1, 0) > 0;
}

/* Waits until libcurl can do something, and lets it. Whatever must stay paused pauses again. Says
 * whether there was anything to do. */
static bool advance_within(struct outbound *out, int patience_ms)
{
	struct exchange *exchange = &out->exchange;
	bool can_send = exchange->unsent_length > 0 || exchange->is_whole;
	CURLcode resumed = CURLE_OK;
	int count, ready = 1;

	if (exchange->is_full || (exchange->is_starved && can_send)) {
		exchange->is_full = exchange->is_starved = false;
		resumed = curl_easy_pause(out->curl, CURLPAUSE_CONT);
		/* What it held has paused it again, and some versions would read on regardless. */
		if (resumed == CURLE_OK && exchange->is_full)
			return false;
	} else {
		curl_multi_poll(out->multi, NULL, 0, patience_ms, &ready);
		if (ready == 0 && patience_ms == 0)
			return false;
	}
	if (resumed != CURLE_OK || curl_multi_perform(out->multi, &count) != CURLM_OK) {
		stop(out, resumed != CURLE_OK ? resumed : CURLE_OUT_OF_MEMORY);
		return false;
	}

	const CURLMsg *end = curl_multi_info_read(out->multi, &count);
	if (end)
		stop(out, end->data.result);
	else if (ready == 0 && has_run_left(out))
		stop(out, CURLE_ABORTED_BY_CALLBACK);
	return true;
}

static void advance(struct outbound *out)
{
	advance_within(out, LOOK_AT_RUN_MS);
}

static int explain_failure(const struct outbound *out, struct error *err)
{
	const struct exchange *exchange = &out->exchange;
	const char *why = *exchange->why ? exchange->why : curl_easy_strerror(exchange->result);

	if (exchange->is_cut)
		why = "it answered at length before it had read the request";
	else if (!out->answer.has_head &&
		 (exchange->result == CURLE_OK || exchange->result == CURLE_WRITE_ERROR))
		why = "its answer has no head that can be passed on";
	error_set(err, "%s: %s", out->origin, why);
	err->code = 0;
	if (*exchange->undialled.text)
		*err = exchange->undialled;
	if (exchange->result == CURLE_PEER_FAILED_VERIFICATION ||
	    exchange->result == CURLE_SSL_CACERT_BADFILE) {
		error_advise(err, "%s; SSL_CERT_FILE names other authorities to trust",
			     json_get_string(out->orders, "origin", NULL) ? "the key was not sent" :
									    "nothing was sent");
		err->code = EKEYREJECTED;
	}
	if (has_run_left(out))
		err->code = EPIPE;
	return -1;
}

static bool send_all(CURL *curl, const struct buf *bytes)
{
	curl_socket_t socket;
	CURLcode result = curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &socket);

	for (size_t at = 0, sent = 0;
	     at < bytes->length && (result == CURLE_OK || result == CURLE_AGAIN);
	     at += sent, sent = 0) {
		poll(&(struct pollfd){ socket, .events = POLLOUT }, 1, -1);
		result = curl_easy_send(curl, bytes->data + at, bytes->length - at, &sent);
	}
	return result == CURLE_OK;
}

CURL *outbound_upgrade(struct outbound *out, struct passing passing, struct error *err)
{
	scoped_strv struct strv lines = { 0 };
	scoped_buf struct buf head = { 0 };
	const char *host = http_request_header(passing.request, "host");

	aim(out, passing);
	list_lines(out, passing, &lines);
	buf_printf(&head,
		   "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n",
		   passing.request->target, host ? host : passing.request->place);
	strv_each(line, &lines)
		if (strchr(line, ':'))
			buf_printf(&head, "%s\r\n", line);
	buf_puts(&head, "\r\n");

	CURL *curl = curl_easy_duphandle(out->curl);
	curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
	out->exchange.result = curl_easy_perform(curl);
	if (out->exchange.result == CURLE_OK && send_all(curl, &head))
		return curl;
	curl_easy_cleanup(curl);
	explain_failure(out, err);
	return NULL;
}

void outbound_send(struct outbound *out, const char *bytes, size_t length)
{
	struct exchange *exchange = &out->exchange;

	exchange->unsent = bytes;
	exchange->unsent_length = length;
	while (exchange->unsent_length > 0 && exchange->is_running && !exchange->is_full)
		advance(out);
	exchange->is_cut |= exchange->unsent_length > 0 && exchange->is_running;
	exchange->unsent_length = 0;
}

const struct answer *outbound_await_head(struct outbound *out, int64_t *length, struct error *err)
{
	curl_off_t given = -1;

	out->exchange.is_whole = true;
	while (out->exchange.is_running && !out->answer.has_head)
		advance(out);
	if (!out->answer.has_head) {
		explain_failure(out, err);
		return NULL;
	}
	curl_easy_getinfo(out->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &given);
	*length = out->answer.is_packed ? -1 : given;
	return &out->answer;
}

void outbound_await_start(struct outbound *out)
{
	while (out->exchange.is_running && !out->exchange.is_full)
		advance(out);
}

bool outbound_has_more(struct outbound *out)
{
	while (out->exchange.is_running && out->answer.body.length == 0 && advance_within(out, 0))
		;
	return out->answer.body.length > 0 || !out->exchange.is_running;
}

ssize_t outbound_read(struct outbound *out, char *bytes, size_t size, struct error *err)
{
	struct buf *body = &out->answer.body;

	while (out->exchange.is_running && body->length == 0)
		advance(out);
	if (body->length == 0)
		return out->exchange.result == CURLE_OK ? 0 : explain_failure(out, err);
	size = MIN(size, body->length);
	memcpy(bytes, body->data, size);
	buf_consume(body, size);
	return (ssize_t)size;
}

void outbound_end(struct outbound *out, bool was_delivered)
{
	/* A server that answers early may still be reading the last of the request. */
	while (was_delivered && out->exchange.is_running && !out->exchange.is_full)
		advance(out);
	if (out->exchange.is_running)
		stop(out, CURLE_ABORTED_BY_CALLBACK);
	curl_slist_free_all(out->exchange.headers);
	out->exchange = (struct exchange){ 0 };
	answer_clear(&out->answer);
}

void outbound_close(struct outbound **slot)
{
	scoped_free struct outbound *out = TAKE(*slot);

	if (!out)
		return;
	outbound_end(out, false);
	curl_easy_cleanup(out->curl);
	curl_multi_cleanup(out->multi);
	free(out->origin);
	redactor_free(&out->redactor);
}
