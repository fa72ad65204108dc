/* Brings the user's agent, from the host, into a run that has an image as its system. */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/sandbox/layout.h"

/* If the user has none, the run is left to the image's. */
void client_add_mounts(struct layout *layout, const struct plan *plan);
