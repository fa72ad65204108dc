/* The options of a run, by their long names, from text. */
#pragma once

#include "paddock/model/plan.h"

/* Sets one in the plan. An error does not name the option, so that callers can in their terms. */
int option_apply(struct plan *plan, const char *option, const char *value, struct error *err);

/* What a limit or a time comes to; 0 for any other option, and for a wrong value. */
int64_t option_amount(const char *option, const char *value);
