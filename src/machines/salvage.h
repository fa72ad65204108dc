/*
 * Fetches all that a machine's runs have left. The work of one whose repository was sent from here
 * goes to its copy. The rest goes to returned/MACHINE in the state folder:
 *
 *   ID.tar        its record, as `paddock export` makes it
 *   ID-files.tar  its outbox, and a scratch run's folder
 *   ID.patch      its changes to a workspace of the machine's own
 */
#pragma once

#include "paddock/client/client.h"

/* It fails if any is live, with EWOULDBLOCK for the error's code. */
int salvage(const struct client *far, struct error *err);
