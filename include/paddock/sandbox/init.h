/*
 * Pid 1 of a run. It builds the walls from its keeper's messages, starts the command, passes on
 * signals, and ends everything when the command or the keeper ends. It stays outside the run's
 * cgroup and filter.
 */
#pragma once

#include <sys/types.h>

/* The descriptors of MSG_SPAWN. The cgroup's door follows them; a pty's run sends no stdio. */
enum { SPAWN_SPEC, SPAWN_FILTER, SPAWN_REPORT, SPAWN_STDIO };

/* Runs in the child of namespaces_fork(). */
_Noreturn void init_main(int keeper, uid_t uid, gid_t gid);
