/* The kinds whose subject is a command: an exec in the run, a host command or a signature. */
#pragma once

#include "paddock/base/strv.h"
#include "paddock/kinds/pattern.h"

/* A pattern for a grant of that command, for the caller to own; or NULL. `asking` may be NULL. */
char *command_suggest(const struct strv *argv, const struct command_pattern *asking);

/* A pattern for that command alone, for the caller to own; or NULL if it is too long. */
char *command_spell_exactly(const struct strv *argv);
