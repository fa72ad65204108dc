/* A keeper: the process outside a sandbox that sees one run from its launch to its end. */
#pragma once

#include "paddock/model/plan.h"

/*
 * Makes this process a keeper, and returns its exit status once the run has ended. It takes over
 * the plan, and `launcher`, a socket on which MSG_LAUNCH is waiting.
 */
int keeper_main(struct plan *plan, int launcher);
