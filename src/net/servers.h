/* Which of the host's listening sockets are those of a run that has no network of its own. */
#pragma once

#include "interceptor.h"

/* All zeros is an empty list. */
struct servers {
	ino_t *inodes;
	size_t count;
};

/* `socket` is any descriptor of one of the run's. */
void servers_note(struct servers *servers, int socket);

/* A port on which the user has a listener too, at any address, counts as the host's. */
enum listening servers_who_listens(const struct servers *servers, int port);

/* Returns how many it has stored, which is `most` at most. */
size_t servers_list_ports(const struct servers *servers, int *ports, size_t most);

/* `name` is what follows the first NUL. */
bool servers_have_abstract(const struct servers *servers, const char *name, size_t length);

void servers_free(struct servers *servers);
