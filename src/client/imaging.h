/* Works out which image a plan means. Nothing is fetched. */
#pragma once

#include "paddock/model/plan.h"

/* An archive's relative path starts at `base`. */
int plan_settle_image(struct plan *plan, const char *base, struct error *err);
