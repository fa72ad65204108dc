/*
 * A warden: the process that stands between a keeper and one host command. Private to this module.
 *
 *   warden  MSG_CARD     program, flags
 *   keeper  MSG_CHECK    a person has approved
 *   warden  MSG_OK       it is still what the card showed
 *   keeper  MSG_SPAWN    v2, [journal, input, output, errors, the cgroup's door]
 *   keeper  MSG_SIGNAL   number, for the whole tree
 *   warden  MSG_EXITED   status
 *
 * At any step it may answer MSG_ERROR. When its socket closes, it kills its tree and exits.
 */
#pragma once

#include "paddock/model/run.h"

enum { WARDEN_JOURNAL, WARDEN_STDIO, WARDEN_DOOR = WARDEN_STDIO + 3 };

/* Runs in a child of the keeper. */
_Noreturn void warden_main(int keeper, const struct run *run, const struct strv *argv,
			   const char *cwd);
