/*
 * The server's side of the gateway: passes requests on, one at a time, with the key. Its calls wait
 * for the server, and give up once the run has left.
 */
#pragma once

#include <sys/types.h>

#include "answer.h"
#include "vetting.h"

struct outbound;

/*
 * `server` is connected already; the gateway makes no connection of its own. `orders`, which must
 * outlive the result, has origin, keys, headers, masked, authorityFile and authorityFolder.
 */
struct outbound *outbound_open(int server, int run, json_object *orders, struct error *err);
void outbound_close(struct outbound **slot);

/* Whether the connection to the server has ended. */
bool outbound_is_spent(const struct outbound *out);

/* An exchange is the calls from here on, in their order. */
void outbound_begin(struct outbound *out, const struct http_request *request);

/* More of the request's body. What the server no longer wants is dropped. */
void outbound_send(struct outbound *out, const char *bytes, size_t length);

/*
 * Ends the request. `length` is that of the answer's body, or -1 if it is not known. Here and in
 * outbound_read(), an error's code is EPIPE if the run has left, and EKEYREJECTED if the server
 * cannot be trusted.
 */
const struct answer *outbound_await_head(struct outbound *out, int64_t *length, struct error *err);

/* Returns 0 at the end of the answer's body, and -1 if that is cut short. */
ssize_t outbound_read(struct outbound *out, char *bytes, size_t size, struct error *err);

/* It may come at any point. */
void outbound_end(struct outbound *out, bool was_delivered);
