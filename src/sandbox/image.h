/* An unpacked image as a run's system. */
#pragma once

#include "paddock/model/plan.h"
#include "paddock/sandbox/layout.h"

/* Comes last, and fills in round all else: nothing can be mounted within a read-only image. */
void image_add_mounts(struct layout *layout, const char *image, const char *home);
