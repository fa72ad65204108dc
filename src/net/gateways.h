/* A run's gateways: the program, the authority that they end TLS with, and the process from which
 * each is forked. */
#pragma once

#include "paddock/model/part.h"
#include "paddock/sandbox/interior.h"
#include "paddock/wire/peer.h"

/* Its owner sets `with`. Otherwise all zeros is one that cannot start any. */
struct gateways {
	const struct part_context *with;
	bool is_held;
	int program;
	json_object *authority; /* its key and certificate; or NULL */
	struct watch parent;
	struct watch errors; /* its stderr, for what comes before its main(), such as a missing
				library */
	char *complaint;
};

/* Keeps the program as it is at the launch. */
int gateways_hold(struct gateways *gateways, const struct layout *layout, struct error *err);

/* Makes the run's authority, and has its programs trust that. */
int gateways_add_authority(struct gateways *gateways, struct interior *interior, struct error *err);

/* Takes over `orders`, as gateway/main.c has them, and borrows the sockets. Returns the keeper's
 * end, for the caller to own. */
int gateways_start(struct gateways *gateways, json_object *orders, const int *sockets, size_t count,
		   struct error *err);

/* Why one that has said nothing may have ended, borrowed; or NULL. */
const char *gateways_complaint(struct gateways *gateways);
void gateways_close(struct gateways *gateways);
