#pragma once

#include "paddock/machines/machine.h"

/* How a machine stands: {version, live, loadPercent, cores, roundTripMs}, for the caller to own. */
json_object *machine_look(const struct machine *machine, struct error *err);
