/* From what a user typed to a run. */
#pragma once

#include "paddock/client/client.h"

/* Takes an id, its last six characters, a name or "last". An error names the nearest matches. */
int client_find(const struct client *client, const char *word, struct run *run, struct error *err);

/* The run that a request belongs to. */
int client_find_requester(const struct client *client, const char *request_id, struct run *run,
			  struct error *err);
