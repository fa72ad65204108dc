/* A system's package manager, as a run uses it. Another is a file like apt.c, and a row in
 * managers.c. */
#pragma once

#include "paddock/base/json.h"

/* What a command of the manager's has to work with, inside the run. It owns none of it. */
struct package_session {
	const char *cache;    /* a folder that lasts as long as the run's home */
	const char *scratch;  /* one that goes with the session */
	const char *files;    /* in that, the folder into which packages are unpacked */
	const char *database; /* the text of the system's own */
	json_object *layers;  /* the packages that the layer has */

	/* The command fills these in. */
	json_object *packages; /* as a layer's list has them */
	struct strv *notices;
};

struct package_manager {
	const char *install;	     /* the command, up to the packages' names */
	const char *database;	     /* the file by which a system is known to use it */
	const char *const *programs; /* that `run` stands in for; the list ends in NULL */
	const char *with_sudo;	     /* one more, which is itself unless it follows sudo; or NULL */

	/* Does what that command would, and returns its exit status; or -1. */
	int (*run)(const struct package_session *session, const struct strv *argv,
		   struct error *err);
};

extern const struct package_manager apt_manager;
