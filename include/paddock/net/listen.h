#pragma once
#include <stdbool.h>

/* A non-blocking listener, the caller's, or -1 with errno set. With no `*port` it sets that. */
int listen_on_loopback(int *port);

/* Whether a connection that such a listener has accepted is from a program of this process's user.
 */
bool listen_is_own_visitor(int visitor);
