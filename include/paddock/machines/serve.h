/* The far side of a link, on stdin and stdout. */
#pragma once

#include "paddock/client/client.h"

/* Serves this machine's client until the link closes. */
int serve_link(struct client *client, struct error *err);
