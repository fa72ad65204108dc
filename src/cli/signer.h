/* What git has inside a run in place of gpg and ssh-keygen: it has the host sign, and no more. */
#pragma once

#include "paddock/base/error.h"

/* Returns an exit status, or -1. */
int signer_main(const char *format_name, char *const *arguments, struct error *err);
