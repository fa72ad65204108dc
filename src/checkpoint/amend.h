/* Makes a stored tree into one that has other things at some paths. */
#pragma once

#include "moments.h"
#include "paddock/checkpoint/amend.h"

/* Sorts the list. Returns the new tree. */
int64_t tree_amend(struct history *history, int64_t tree, struct amendments *list,
		   struct error *err);
