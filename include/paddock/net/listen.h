#pragma once

/* A non-blocking listener, the caller's, or -1 with errno set. With no `*port` it sets that. */
int listen_on_loopback(int *port);
