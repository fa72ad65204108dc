/* A run's own certificate authority, and the authorities by which real servers are verified. */
#pragma once

#include <openssl/x509.h>

#include "paddock/base/json.h"

/* A key and its certificate in PEM's form, which it owns. All zeros is none. */
struct identity {
	char *key, *certificate;
};

#define scoped_identity SCOPED(identity_free)

int authority_make(struct identity *authority, const char *run, struct error *err);

/* For the server of that name or address. */
int authority_issue(const struct identity *authority, const char *host, struct identity *issued,
		    struct error *err);

/* It wipes the key. */
/* The SHA-256 of its public key, in base64. The caller owns it. */
char *authority_pin(const struct identity *authority);

void identity_free(struct identity *identity);

/* Appends a store as Java reads them, with all that `original` trusts and the authority. Says
 * whether it could. */
bool authority_join_java(const struct identity *authority, const struct buf *original,
			 struct buf *joined);

/* Reading hundreds of certificates takes longer than all else in a connection, so it is done once.
 */
struct trusted {
	int file;	    /* all of them, in memory */
	const char *folder; /* of more; or NULL. Borrowed. */
	X509_STORE *store;  /* the same, parsed */
};

/* `orders`, which must outlive it, has authorityFiles and authorityFolder. The system's count too.
 */
void trusted_load(struct trusted *trusted, json_object *orders);
