/* The dialog that shows what a merge or a pull request would hold, and then makes it. */
#pragma once

#include "frame.h"

void merging_open(struct frame *frame, const char *run);
void pull_request_open(struct frame *frame, const char *run);
