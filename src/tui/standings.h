/* Keeps current what no keeper tells of: how ended runs' work stands, and all pull requests. */
#pragma once

#include "task.h"

struct standings {
	struct frame *frame;
	struct task surveying, following;
	int64_t surveyed_ms, followed_ms, deeds;
};

/* Is called every second or so, and starts what is due. */
void standings_look(struct standings *standings);
void standings_close(struct standings *standings);
