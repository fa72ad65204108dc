/* What a run has for sudo, and for its system's package manager. */
#pragma once

#include "paddock/base/error.h"
#include "paddock/base/strv.h"

/* In the place of a command, for sudo: the names that follow are a policy's packages. */
#define SUDO_PROVIDE "--provide"

struct sudo_needs {
	int (*connect)(struct error *err); /* to the run's gate */
	void (*say)(void *context, const char *text);
};

bool sudo_stands_in_for(const char *program);

/* Does the command, whose first word is such a program. Returns its exit status, or -1. */
int sudo_run(const struct strv *argv, struct sudo_needs needs, struct error *err);
