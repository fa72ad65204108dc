/* The waiting that init and wardens both do: for a command to end, and for a keeper's orders. */
#pragma once

#include "paddock/wire/message.h"

#include <sys/types.h>

/* Gets the body of each MSG_SIGNAL. */
typedef void subreaper_order_fn(pid_t command, json_object *order);

/*
 * Reaps children until `command` is among them, and sets its wait() status. SIGCHLD must be
 * blocked. Fails if the keeper goes first.
 */
int subreaper_await(int keeper, pid_t command, subreaper_order_fn *on_order, int *status,
		    struct error *err);
