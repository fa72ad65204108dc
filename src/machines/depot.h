/* On the far side: the copies of the near side's repositories, in paddock/repositories below
 * XDG_DATA_HOME. */
#pragma once

#include "paddock/base/json.h"

/* Makes the one that `asked` names by its "key", if need be. Adds its "path" and the "tips" of its
 * refs to `result`. */
int depot_open(json_object *asked, json_object *result, struct error *err);

/* Takes in a pack from `input`, and moves the "branch" to the "tip". With "checksOut" it goes to
 * that branch. */
int depot_take(json_object *asked, int input, struct error *err);
