/* The sockets of a run that has no network of its own. */
#pragma once

#include "duty.h"

duty_fn duty_make_socket, duty_make_pair, duty_listen, duty_connect;

/* Gives up the connects that are under way. */
void duty_end_connects(struct connecting **connecting);
