/* Moves the user's branch, and their index with it, for a merge or its undoing. */
#pragma once

#include "paddock/workspace/ledger.h"

/* Each can be done twice. The first fails where the second would, and changes nothing. */
int branch_check(const char *top, const struct ledger_merge *merge, bool undoes, struct error *err);
int branch_move(const char *top, const struct ledger_merge *merge, bool undoes, struct error *err);
