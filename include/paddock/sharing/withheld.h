/* Lists as blocked the paths at which a run says it has failed, if the host has them and the walls
 * are why. The run is told nothing. */
#pragma once

#include "paddock/model/part.h"

struct withheld;

extern const struct part_type withheld_part;

struct withheld *withheld_open(const struct part_context *with);

/* As part_mention() has them. */
void withheld_take(struct withheld *withheld, const char *path, bool writes);
