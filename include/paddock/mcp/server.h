/* The Model Context Protocol, on stdin and stdout, for one sandbox. */
#pragma once

#include "paddock/client/jobs.h"
#include "paddock/mcp/offer.h"

/* Serves until stdin ends, or a signal says to. The box is named, and not yet opened. */
int mcp_serve(struct box *box, struct mcp_offer offer, struct error *err);
