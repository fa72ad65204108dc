/* A run's namespaces, and the privileges that come with them. */
#pragma once

#include "paddock/base/error.h"

#include <stdbool.h>
#include <sys/types.h>

#define CONTAINER_CURE                                                                             \
	"start the container with --security-opt seccomp=unconfined --security-opt "               \
	"apparmor=unconfined "                                                                     \
	"--security-opt systempaths=unconfined (Podman: --security-opt unmask=ALL)"

#define LANDLOCK_OFFER "--isolation landlock needs no namespaces"

/* In init: maps the user, as seen outside, to itself, and makes the other namespaces. */
int namespaces_complete(uid_t uid, gid_t gid, bool shares_network, struct error *err);

/* Adds to the error why this machine withholds user namespaces, and the cure. */
int namespaces_explain(struct error *err);

/* Gives up every capability. After namespaces_complete(), no exec brings one back. */
int namespaces_drop_privileges(struct error *err);

/* For a chore that has entered the run's: puts its capabilities aside, or takes them up again. */
void namespaces_use_privileges(bool uses);

enum { NET_SOCKET_DNS, NET_SOCKET_LISTENER, NET_SOCKET_DIAG, NET_SOCKET_COUNT };

/* In init: makes the keeper's sockets in the run's network. A kernel may lack the last. */
int namespaces_open_sockets(int sockets[NET_SOCKET_COUNT], struct error *err);
