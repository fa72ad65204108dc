/* What of a run's request goes on to the server, and where the key is put. No I/O is done here. */
#pragma once

#include "paddock/model/source.h"

/* The head of a request, as the run wrote it. It owns all its strings. */
struct http_request {
	char *method, *target;
	struct strv names, values;

	/* Set by settle_request(). */
	char *path;  /* as rules see it */
	char *query; /* or NULL */
	char *place; /* the host and port, as the run spells them */
};

void http_request_free(struct http_request *request);

/* Of its body; -1 if that comes in chunks. It holds for a request that has been vetted. */
int64_t http_request_length(const struct http_request *request);

/* The value of its first header of that name, or NULL. */
const char *http_request_header(const struct http_request *request, const char *name);

/* Whether it asks for a WebSocket. */
bool http_request_is_upgrade(const struct http_request *request);
enum login_shown http_request_login(const struct http_request *request);

/* Each is the status with which to answer. */
enum verdict {
	VERDICT_PASS = 0,
	VERDICT_UNSOUND = 400,
	VERDICT_FORBIDDEN = 403,
	VERDICT_UNSUPPORTED = 501,
};

/*
 * Refuses one that a server might read otherwise than we do, or that would be sent back whole. With
 * a key, `base` is the path that this is for, and must not be left; else it is NULL. `err` then
 * says why.
 */
enum verdict vet_request(const struct http_request *request, const char *base, struct error *err);

/*
 * Readies a vetted one for judging, and makes its target what is judged. Refuses it if it is
 * ambiguous, or names another place than the one that was connected to. With a NULL `host` it may
 * name any.
 */
enum verdict settle_request(struct http_request *request, const char *host, int port,
			    struct error *err);

/* Whether it can be the name of a header. */
bool is_http_token(const char *text);

/* Whether a header is about one connection, and so goes no further. */
bool header_is_local(const char *name);

/* Whether one of those lines sets a header of that name. */
bool headers_have(const struct strv *lines, const char *name);

/*
 * The line to send for a request's header, for the caller to own; or NULL. `keys` lists {standIn,
 * key, header}. A stand-in is exchanged only in a header that is meant for keys, since a server
 * may keep or publish any other.
 */
char *vet_header(const char *name, const char *value, json_object *keys);
