/* Orders to a live run's keeper. Each waits for the answer, but never for long. */
#pragma once

#include "paddock/client/client.h"
#include "paddock/model/request.h"
#include "paddock/wire/message.h"

struct order {
	enum message_type
		type; /* MSG_STOP, MSG_KILL, MSG_PAUSE, MSG_RESUME, MSG_APPROVE or MSG_DENY */
	const char *request; /* NULL for the run itself */
	const char *reason;
	struct approval approval;
};

/* In all of these the error's code is ESRCH if the run has ended. */
int order_send(const struct client *client, const struct run *run, struct order order,
	       struct error *err);

/* Publishes [HOSTPORT:]PORT. */
int order_publish(const struct client *client, const struct run *run, const char *ports,
		  struct publication *made, struct error *err);

/* A socket to the keeper, for the caller to own. */
int order_connect(const struct client *client, const struct run *run, struct error *err);

/* Puts a failure on such a socket into a user's words, and returns -1. */
int order_explain(const struct run *run, struct error *err);
