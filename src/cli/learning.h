/* The verbs of "policy" that go by the journals of past runs. */
#pragma once

#include "command.h"

int policy_suggest(const struct call *call, struct error *err);
int policy_test(const struct call *call, struct error *err);
