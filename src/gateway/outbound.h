/*
 * The server's side of the gateway: passes requests on, one at a time, with the key. Its calls wait
 * for the server, and give up once the run has left.
 */
#pragma once

#include <curl/curl.h>
#include <sys/types.h>

#include "answer.h"
#include "authority.h"
#include "vetting.h"

struct outbound;

/* The gateway makes no connection of its own. */
struct gateway_sockets {
	int keeper, run;
	int server; /* or -1, if the keeper is to be asked whenever one is needed */
};

/* `orders` are those of a MSG_SPAWN. The last two must outlive the result. */
struct outbound *outbound_open(struct gateway_sockets sockets, json_object *orders,
			       const struct trusted *trusted, struct error *err);
void outbound_close(struct outbound **slot);

/* Whether the connection to the server has ended, and there can be no other. */
bool outbound_is_spent(const struct outbound *out);

/* How one request is to be passed on. All is borrowed, for the call. */
struct passing {
	const struct http_request *request;
	bool has_tls;
	json_object *leave; /* the keeper's MSG_OK; NULL where requests are not judged */
};

/* Asks for a WebSocket, and writes the request. Returns a handle for curl_easy_recv() and the like,
 * the caller's; or NULL. */
CURL *outbound_upgrade(struct outbound *out, struct passing passing, struct error *err);

/* An exchange is the calls from here on, in their order. */
void outbound_begin(struct outbound *out, struct passing passing);

/* More of the request's body. What the server no longer wants is dropped. */
void outbound_send(struct outbound *out, const char *bytes, size_t length);

/*
 * Ends the request. `length` is that of the answer's body, or -1 if it is not known. Here and in
 * outbound_read(), an error's code is EPIPE if the run has left, EKEYREJECTED if the server
 * cannot be trusted, and EPERM if the keeper will not connect to it.
 */
const struct answer *outbound_await_head(struct outbound *out, int64_t *length, struct error *err);

/* Waits until the answer holds all of its body, or a good deal of it. */
void outbound_await_start(struct outbound *out);

/* Whether outbound_read() would return at once. */
bool outbound_has_more(struct outbound *out);

/* Returns 0 at the end of the answer's body, and -1 if that is cut short. */
ssize_t outbound_read(struct outbound *out, char *bytes, size_t size, struct error *err);

/* It may come at any point. */
void outbound_end(struct outbound *out, bool was_delivered);
