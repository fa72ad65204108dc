/* Addresses on the web, and the one spelling in which rules see a path. */
#pragma once

#include "paddock/base/buf.h"
#include "paddock/model/address.h"

#define HTTP_PORT 80
#define HTTPS_PORT 443

/* The operations that a gateway finds in a request, as paddock-policy(5) lists them. */
#define OPERATION_DOWNLOAD "download"
#define OPERATION_PUSH "push "
#define OPERATION_FORCED_PUSH "forced push "
#define OPERATION_OPTION "option "
#define OPERATION_UNREADABLE "unreadable"
#define UNKNOWN_REPOSITORY "beyond a known repository" /* after "query " */

/* It owns its strings. All zeros is an empty one. */
struct url {
	bool has_tls;
	char host[HOST_NAME_SIZE]; /* as a request has it */
	int port;
	char *path;  /* as url_path_settle() leaves it, without a slash at its end */
	char *login; /* USER or USER:PASSWORD, decoded; or NULL */
};

#define scoped_url SCOPED(url_free)

/* Takes http:// and https://, and drops a query. */
bool url_parse(const char *text, struct url *url);

/* Reads HOST or HOST:PORT. With no port, `*port` stays as it is. */
bool url_parse_place(const char *text, char host[HOST_NAME_SIZE], int *port);

/* Without its login, for the caller to own. */
char *url_format(const struct url *url) ALLOCATES;

/* HOST:PORT, or HOST alone on the web's two ports. The caller owns it. */
char *url_place(const char *host, int port) ALLOCATES;
void url_free(struct url *url);

/*
 * Resolves a path's dots and doubled slashes. Appends to `sent`, which may be NULL, what remains as
 * it was written; and to `judged` the same with nothing escaped but "%", "?", "#", blanks and what
 * is not ASCII. Returns why servers could read it in different ways, or NULL.
 */
const char *url_path_settle(const char *path, struct buf *sent, struct buf *judged);

/* The caller owns the result. A "%" that starts no escape stays. */
char *url_decode(const char *text, size_t length) ALLOCATES;
