/* The sockets that carry messages. Each function's result belongs to the caller. */
#pragma once

#include "paddock/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Both name the socket by a folder's descriptor, so the folder's path may have any length. */
int socket_listen(int dir, const char *name, struct error *err);

/* Sending, receiving and connecting give up after `patience_ms`; with 0, never. */
int socket_connect(int dir, const char *name, int patience_ms, struct error *err);
void socket_set_patience(int socket, int patience_ms);

int socket_pair(int *one, int *other, struct error *err);

/* The process that connected, or 0 if it is in a pid namespace that we cannot see, or is a deputy.
 */
pid_t socket_peer_pid(int socket);

/* Whether a table of the sockets in that process's network, such as "tcp6", holds the text. */
bool socket_table_has(pid_t pid, const char *table, const char *text);

/* Of a process that connects in the place of a run with no namespaces. */
#define SOCKET_DEPUTY_NAME "paddock-deputy"
