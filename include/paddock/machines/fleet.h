/* The client of another machine's runs, and one of this machine's and all the others' together. */
#pragma once

#include "paddock/client/client.h"

/*
 * Makes an open client of this machine one of several: with a `name`, of that machine alone, once
 * it has answered; else of this and all the user's others, which join as they answer. With no
 * others it stays as it is.
 */
int fleet_open(struct client *client, const char *name, struct error *err);

/* For a client of one machine: sends it the repository at `workspace`, and appends the options that
 * start a task on that there. Returns a lock, the caller's, to hold until that has started. */
int fleet_send_work(const struct client *client, const char *workspace, struct progress progress,
		    struct strv *options, struct error *err);
