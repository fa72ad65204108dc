#include "outbound.h"

#include <curl/curl.h>
#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/units.h"

#define HANDSHAKE_PATIENCE_S 30L
#define LOOK_AT_RUN_MS 1000
/* With this much of an answer waiting for the run, no more is read from the server. */
#define WAITING_MAX_BYTES (256 * KIB)
/* libcurl holds all that a read unpacks to, which with gzip is up to a thousand times as much. */
#define READ_BYTES 4096L
#define AUTHORITIES_MAX_BYTES (4 * MIB)

struct outbound {
	int server, run;
	json_object *orders;
	int authorities;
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
	} exchange;
	struct answer answer;
};

static curl_socket_t take_socket(void *context, curlsocktype purpose, struct curl_sockaddr *address)
{
	struct outbound *out = context;
	bool was_taken = out->is_taken;

	(void)purpose;
	(void)address;
	out->is_taken = true;
	return was_taken ? CURL_SOCKET_BAD : fd_dup(out->server);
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
	((struct outbound *)context)->is_spent = true;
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

static void append_file(int fd, const char *path)
{
	scoped_free char *text = path ? fs_read(AT_FDCWD, path, AUTHORITIES_MAX_BYTES) : NULL;

	if (text)
		dprintf(fd, "%s\n", text);
}

/* libcurl takes one file, so those that add to it are joined with it. */
static void set_authorities(struct outbound *out)
{
	const char *file = json_get_string(out->orders, "authorityFile",
					   curl_version_info(CURLVERSION_NOW)->cainfo);
	const char *folder = json_get_string(out->orders, "authorityFolder", NULL);
	scoped_strv struct strv more = { 0 };
	scoped_free char *joined = NULL;

	json_get_strv(out->orders, "moreAuthorities", &more);
	if (more.count > 0) {
		out->authorities = memfd_create("authorities", MFD_CLOEXEC);
		append_file(out->authorities, file);
		strv_each(path, &more)
			append_file(out->authorities, path);
		file = joined = xasprintf("/proc/self/fd/%d", out->authorities);
	}
	if (file)
		curl_easy_setopt(out->curl, CURLOPT_CAINFO, file);
	if (folder)
		curl_easy_setopt(out->curl, CURLOPT_CAPATH, folder);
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
	curl_easy_setopt(out->curl, CURLOPT_BUFFERSIZE, READ_BYTES);
	/* A key is masked only in plain text. An answer that comes packed anyway is unpacked. */
	curl_easy_setopt(out->curl, CURLOPT_ACCEPT_ENCODING, "identity");
}

struct outbound *outbound_open(int server, int run, json_object *orders, struct error *err)
{
	struct outbound *out = xcalloc(1, sizeof(*out));
	json_object *key;

	*out = (struct outbound){ server, run, orders, -1, .answer.redactor = &out->redactor };
	out->curl = curl_easy_init();
	out->multi = curl_multi_init();
	if (!out->curl || !out->multi) {
		outbound_close(&out);
		error_set(err, "libcurl does not start");
		return NULL;
	}
	json_each(key, json_get(orders, "keys", json_type_array))
		redactor_add(&out->redactor, json_get_string(key, "key", ""));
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
static struct curl_slist *list_headers(const struct outbound *out,
				       const struct http_request *request)
{
	struct curl_slist *list = curl_slist_append(NULL, "Expect:");
	scoped_strv struct strv own = { 0 };

	json_get_strv(out->orders, "headers", &own);
	strv_each(line, &own)
		list = curl_slist_append(list, line);
	for (size_t i = 0; i < request->names.count; i++) {
		scoped_free char *line = vet_header(request->names.items[i],
						    request->values.items[i],
						    json_get(out->orders, "keys", json_type_array));

		if (line && !headers_have(&own, request->names.items[i]))
			list = curl_slist_append(list, line);
	}
	return list;
}

void outbound_begin(struct outbound *out, const struct http_request *request)
{
	scoped_free char *url = xasprintf("%s%s", json_get_string(out->orders, "origin", ""),
					  request->target);
	int64_t length = http_request_length(request);

	out->exchange.headers = list_headers(out, request);
	curl_easy_setopt(out->curl, CURLOPT_URL, url);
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
	return poll(&(struct pollfd){ .fd = out->run }, 1, 0) > 0;
}

/* Waits until libcurl can do something, and lets it. Whatever must stay paused pauses again. */
static void advance(struct outbound *out)
{
	struct exchange *exchange = &out->exchange;
	bool can_send = exchange->unsent_length > 0 || exchange->is_whole;
	CURLcode resumed = CURLE_OK;
	int count;

	if (exchange->is_full || (exchange->is_starved && can_send)) {
		exchange->is_full = exchange->is_starved = false;
		resumed = curl_easy_pause(out->curl, CURLPAUSE_CONT);
		/* What it held has paused it again, and some versions would read on regardless. */
		if (resumed == CURLE_OK && exchange->is_full)
			return;
	} else {
		curl_multi_poll(out->multi, NULL, 0, LOOK_AT_RUN_MS, NULL);
	}
	if (resumed != CURLE_OK || curl_multi_perform(out->multi, &count) != CURLM_OK) {
		stop(out, resumed != CURLE_OK ? resumed : CURLE_OUT_OF_MEMORY);
		return;
	}

	const CURLMsg *end = curl_multi_info_read(out->multi, &count);
	if (end)
		stop(out, end->data.result);
	else if (has_run_left(out))
		stop(out, CURLE_ABORTED_BY_CALLBACK);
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
	error_set(err, "%s: %s", json_get_string(out->orders, "origin", ""), why);
	err->code = 0;
	if (exchange->result == CURLE_PEER_FAILED_VERIFICATION ||
	    exchange->result == CURLE_SSL_CACERT_BADFILE) {
		error_advise(
			err,
			"the key was not sent; SSL_CERT_FILE names other authorities to trust");
		err->code = EKEYREJECTED;
	}
	if (has_run_left(out))
		err->code = EPIPE;
	return -1;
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
	fd_close(&out->authorities);
	redactor_free(&out->redactor);
}
