/* Something that a run wants done on the host. All is borrowed. */
#pragma once

#include "paddock/model/run.h"

enum errand_type {
	ERRAND_COMMAND,	  /* details: argv, forwarded */
	ERRAND_SIGNATURE, /* details: format, key, payload */
	ERRAND_EDIT,	  /* details: path, of a pinned git config with its new text in PATH.lock */
};

struct errand {
	enum errand_type type;
	const struct run *run;
	const char *cwd;
	json_object *details; /* the run's own words */
};
