/*
 * Under systemd a login's cgroup is not the user's to divide. So a keeper asks for a scope, a
 * cgroup that is, while the sandbox is being built.
 */
#pragma once

#include "paddock/wire/chore.h"

/* Whether limits here need one, and a manager is there to ask. */
bool scope_is_needed(void);

/* If so, asks that this process and `init` be moved into one for that run. */
void scope_ask(struct awaited_chore *asking, const char *run, pid_t init);

/* After a refusal they are where they were, and the run makes do with what it can have there. */
void scope_await(struct awaited_chore *asking);
