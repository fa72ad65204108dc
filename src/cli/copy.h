/* cp with --on. All the files cross in one stream, by way of a temporary folder on either side. */
#pragma once

#include "command.h"
#include "paddock/machines/machine.h"

bool copy_may_name_run(const char *operand);
int copy_elsewhere(struct call *call, const struct machine *machine, struct error *err);
