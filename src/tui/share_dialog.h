/* Offers a live run the path that one of its blocked calls was about. */
#pragma once

#include "frame.h"

/* Says whether the blocked call is one about a path. If it is not, nothing is opened. */
bool share_dialog_open(struct frame *frame, const char *run, json_object *event);
