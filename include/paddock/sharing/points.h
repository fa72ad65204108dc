/*
 * A path that is shared below the home needs a mount point in the private one, which outlasts the
 * run. A later run would take that for the host's folder, so the last to leave a home removes them.
 */
#pragma once

#include "paddock/model/part.h"

struct points;

extern const struct part_type points_part;

/* Before anything is mounted. `home` is the run's name for its private one, or NULL. */
struct points *points_open(const struct part_context *with, const char *home);
