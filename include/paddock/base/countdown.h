/* A timer that stands still while anything holds it. Its owner sets up `timer`. */
#pragma once

#include "paddock/base/loop.h"

struct countdown {
	struct timer timer;
	int64_t left_ms; /* while it is held; 0 if it is not counting */
	unsigned holds;
};

void countdown_start(struct countdown *countdown, int64_t delay_ms);

/* Each reason to hold it is a bit of its owner's choosing. */
void countdown_hold(struct countdown *countdown, unsigned reason, bool held);

void countdown_stop(struct countdown *countdown);
