/* A key for an HTTP API, which the gateway holds in a run's place. */
#pragma once

#include "paddock/base/json.h"
#include "paddock/model/address.h"

#define CREDENTIALS_MAX 32

/* Borrowed from the object that a policy has for it. */
struct credential {
	const char *env;     /* the variable with the key */
	const char *url;     /* the only place that it is sent to */
	const char *url_env; /* tells the run where to go; the user's own value replaces `url` */
	const char *header;  /* that carries it, if none of the usual; or NULL */

	/* Only an adapter sets these. */
	const char *command; /* prints the key, in the variable's place; or NULL */
	const char *region;  /* for which requests are signed with it, as Bedrock wants; or NULL */
};

struct upstream {
	bool has_tls;
	char host[HOST_NAME_SIZE];
	int port;
	char path[256]; /* with no slash at its end */
};

struct credential credential_of(json_object *written);
int credential_check(json_object *written, struct error *err);

/* Only loopback may do without TLS. No error repeats the URL, which could hold a password. */
int upstream_parse(const char *url, struct upstream *upstream, struct error *err);
