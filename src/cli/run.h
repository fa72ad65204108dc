/* The options that describe a sandbox, which `run`, `open`, `mcp` and `policy` share. */
#pragma once

#include "command.h"

extern const struct option_spec sandbox_options[];

/* Sets in the plan those that the call has, and its --name and --rm. */
int plan_from_call(struct plan *plan, const struct call *call, struct error *err);

/* The same, for those that take a chooser. */
int plan_choose_from_call(const void *call, struct plan *plan, struct error *err);
